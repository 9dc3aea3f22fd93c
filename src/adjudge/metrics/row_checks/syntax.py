"""Read one check, such as `not-icontains: sorry` or `latency(800)`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from adjudge.errors import InputError
from adjudge.metrics._core.registry import find_metric
from adjudge.metrics.row_checks.rules import RULES

_SHAPE = re.compile(
    r"(?P<no>not[-_ ])?(?P<kind>[a-z][\w-]{0,60})(?:\((?P<limit>[0-9]*\.?[0-9]+)\))?"
    r"(?: ?:(?P<value>.*))?",
    re.IGNORECASE | re.DOTALL,
)
RUBRIC = "rubric"
_PROMPTFOO_NAMES = {
    "llm-rubric": RUBRIC,
    "grade": RUBRIC,
    "g-eval": RUBRIC,
    "factuality": "correctness",
    "is-refusal": "refusal",
    "answer-relevance": "answer-relevancy",
    "context-faithfulness": "faithfulness",
    "context-recall": "contextual-recall",
    "context-relevance": "contextual-relevancy",
}
_CODE = {"javascript", "python", "ruby", "fn", "eval", "file", "webhook"}


@dataclass(frozen=True)
class RowCheck:
    text: str
    kind: str
    """The name of a rule, `RUBRIC`, or a metric's name."""
    value: str = ""
    limit: float | None = None
    negated: bool = False


def parse_check(text: str) -> RowCheck:
    """Text that names no check is the expected answer, as in promptfoo's files."""
    text = text.strip()
    if not (found := _SHAPE.fullmatch(text)):
        return RowCheck(text, "equals", text)
    written, value, limit = found["kind"], found["value"], found["limit"]
    kind = written.lower().replace("_", "-")
    kind = _PROMPTFOO_NAMES.get(kind, kind)
    alone = value is None and limit is None
    # `Toxicity` or `cost`, with nothing after it, is more likely a label than a check.
    is_word = alone and "-" not in text and (not text.islower() or kind in (*RULES, RUBRIC))
    if not is_word and (kind in RULES or kind == RUBRIC or _is_metric(kind)):
        number = None if limit is None else float(limit)
        return RowCheck(text, kind, (value or "").strip(), number, bool(found["no"]))
    if kind in _CODE and not alone:
        raise InputError(f"The check {text!r:.80} would run code, which a file of cases can't.")
    is_address = (value or "").startswith("//")
    if re.match("is-|contains-", kind) or (written.islower() and not alone and not is_address):
        raise InputError(
            f"There is no check named {written!r}. Use {', '.join(RULES)}, {RUBRIC} or a metric's "
            "name; if it is the expected answer, put `equals:` before it."
        )
    return RowCheck(text, "equals", text)


def _is_metric(name: str) -> bool:
    try:
        return name != "checks" and bool(find_metric(name))
    except InputError:
        return False
