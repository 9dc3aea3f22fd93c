"""Read checks, such as `not-icontains: sorry` or `latency(800)`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from adjudge._internal.literals import QUOTED, unquote
from adjudge.errors import InputError
from adjudge.metrics._core.registry import find_metric, metric_names
from adjudge.metrics.row_checks.rules import RULES

_HEAD = r"(?P<no>not[-_ ])?(?P<kind>[a-z][\w-]{0,60})(?:\((?P<limit>[0-9]*\.?[0-9]+)\))?"
_SHAPE = re.compile(rf"{_HEAD}(?: ?:(?P<value>.*))?", re.IGNORECASE | re.DOTALL)
_NEXT = re.compile(
    rf"[:,]\s*+(?:{QUOTED})|(?P<mark>\A|[;,|&\n]|\b(?:and|or) "
    rf"|(?<!not) (?=not-|i?contains-))\s{{0,9}}(?={_HEAD}(?P<end> ?:|\s*+(?:;|$)))",
    re.IGNORECASE | re.MULTILINE,
)
"""Where a check may begin. Quoted values match too, so that the search passes over them."""
_FINDS_TEXT = re.compile(r"i?contains(?:-any|-all)?|starts-with")
"""These rules read their own quotes, which may be around each of several texts."""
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


@lru_cache(4096)
def split_checks(text: str) -> list[str]:
    """The checks in a text, which has a semicolon or a line break between them."""
    text, known = text.strip(), {*RULES, RUBRIC, *metric_names()}
    starts = [
        found
        for found in _NEXT.finditer(text)
        if _kind(found["kind"] or "") in known
        # After a comma or the like, a name with no colon is only a word.
        and (":" in found["end"] or found["mark"] in ("", ";", "\n"))
    ]
    if not starts or starts[0].start():  # An expected answer.
        return [text]
    for found in starts[1:]:
        if found["mark"] not in (";", "\n"):
            raise InputError(
                f"The check {text!r:.80} seems to be two. Put a semicolon between them, or if it "
                "is one, put its text in quotes."
            )
    cuts = [*(found.start() for found in starts), len(text)]
    return [text[a:b].strip().removeprefix(";").strip() for a, b in pairwise(cuts)]


def parse_check(text: str) -> RowCheck:
    """Text that names no check is the expected answer, as in promptfoo's files."""
    text = text.strip()
    if not (found := _SHAPE.fullmatch(text)):
        return RowCheck(text, "equals", text)
    written, value, limit = found["kind"], found["value"], found["limit"]
    kind = _kind(written)
    alone = value is None and limit is None
    # `Toxicity` or `cost`, with nothing after it, is more likely a label than a check.
    is_word = alone and "-" not in text and (not text.islower() or kind in (*RULES, RUBRIC))
    if not is_word and (kind in RULES or kind == RUBRIC or _is_metric(kind)):
        number = None if limit is None else float(limit)
        value = (value or "").strip()
        value = value if _FINDS_TEXT.fullmatch(kind) else unquote(value)
        return RowCheck(text, kind, value, number, bool(found["no"]))
    if kind in _CODE and not alone:
        raise InputError(f"The check {text!r:.80} would run code, which a file of cases can't.")
    is_address = (value or "").startswith("//")
    if re.match("is-|contains-", kind) or (written.islower() and not alone and not is_address):
        raise InputError(
            f"There is no check named {written!r}. Use {', '.join(RULES)}, {RUBRIC} or a metric's "
            "name; if it is the expected answer, put `equals:` before it."
        )
    return RowCheck(text, "equals", text)


def _kind(written: str) -> str:
    kind = written.lower().replace("_", "-")
    return _PROMPTFOO_NAMES.get(kind, kind)


def _is_metric(name: str) -> bool:
    try:
        return name != "checks" and bool(find_metric(name))
    except InputError:
        return False
