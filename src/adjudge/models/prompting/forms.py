"""The forms that a check's reply may take: for each, the words that ask for it and its schema.

    keyed     {"1":{"supported":3},"2":{"line":0,"reason":"…","verdict":"unsupported"}}
    rows      {"rows":[[1,3,"supported"],[2,0,"unsupported","…"]]}
    groups    {"relevant":[1,4],"no_claim":[],"irrelevant":[2,"…",3,"…"]}

Only the keyed schema makes a judge give each item one verdict. The two short forms leave that to
the parser. Their schemas are far smaller, and a provider can compile or cache them once.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from adjudge.models.chat import Json
from adjudge.models.prompting.schemas import REASON, Schema, closed_object
from adjudge.questions import Check, Task

_UNEXPLAINED = (Task.TOPICALITY, Task.USEFULNESS)
"""Most retrieved text is plainly beside the point, and a reason would only say so again."""
_GROUPED = (Task.RELEVANCE, *_UNEXPLAINED)
_INTEGER, _STRING = {"type": "integer"}, {"type": "string"}
_NUMBERS = {"type": "array", "items": _INTEGER}
_MIXED = {"type": "array", "items": {"anyOf": [_INTEGER, _STRING]}}
_ROWS = Schema(closed_object({"rows": {"type": "array", "items": _MIXED}}))
_MOST_LISTED_LINES = 500
_GROUPED_TOKENS, _ENTRY_TOKENS, _REASON_TOKENS = 3, 6, 20
"""The usual size of an item in a group, of one in another form, and of a reason."""
_ITEMS_A_REASON = 5
"""About one verdict in this many is bad."""
_REPLY = "Reply in compact JSON"


class Form(NamedTuple):
    """The words that end a prompt, and the schema of the reply that they ask for."""

    wording: str
    schema: Schema


class CheckSchema(Schema):
    """The keyed form's schema, with its wording and the other forms of the same check.

    Args:
        count: How many items there are.
        labels: The verdicts, the good one first.
        plain: The good and neutral labels, if they may come without a reason.
        lines: How many lines the context has, if each verdict names one. Else 0.
        task: The check's task.
        language: The language of reasons.
    """

    def __init__(
        self,
        count: int,
        labels: tuple[str, ...],
        plain: tuple[str, ...],
        lines: int,
        task: Task | None,
        language: str | None,
    ) -> None:
        self.count, self.labels, self._plain, self._lines = count, labels, plain, lines
        self._bad = [label for label in labels if label not in plain]
        self._unexplained = bool(plain) and task in _UNEXPLAINED
        self._grouped = bool(plain) and task in _GROUPED
        self.prefers_short = self._grouped or lines > 0
        """Whether agreement with people was checked in this check's short form."""
        length = "one sentence" if count == 1 else "up to 10 words"
        self._reason = f"{length}, in {language}" if language else length
        super().__init__(self._keyed(self._entries(_INTEGER, _STRING)))
        self.wording = (
            f'{_REPLY}: {{"1":{self._entry}}}'
            if count == 1
            else f'{_REPLY} with keys "1" to "{count}", each {self._entry}'
        )

    @cached_property
    def bounded(self) -> Schema:
        """The keyed schema, with bounds that stop a small model looping or inventing a line.

        It is for self-hosted servers. A provider would bill it, and compile it anew for each case.
        """
        few = self._lines <= _MOST_LISTED_LINES
        line = _INTEGER | {"enum": list(range(self._lines + 1))} if few else _INTEGER
        entries = self._entries(line, REASON)
        if self._lines:  # So that a model which begins a brief entry is never forced to pass it.
            entries += [closed_object({label: line}) for label in self._bad]
        return Schema(self._keyed(entries))

    @cached_property
    def short(self) -> Form:
        """Groups if the task has them, and otherwise rows."""
        bad, why = self._bad, f"a reason of {self._reason}"
        if self._grouped:  # The bad label is last, since a judge gives it all the rest.
            groups = dict.fromkeys(self._plain, _NUMBERS)
            groups |= dict.fromkeys(bad, _NUMBERS if self._unexplained else _MIXED)
            rest = "[]" if self._unexplained else f'[<number>,"<{why}>",…]'
            shape = ",".join(f'"{label}":{rest if label in bad else "[]"}' for label in groups)
            wording = f"{_REPLY}, listing each number from 1 to {self.count} once: {{{shape}}}"
            return Form(wording, Schema(closed_object(groups)))
        line = "<nearest context line, or 0>," if self._lines else ""
        shape = f'{{"rows":[[1,{line}"<verdict>"],…]}}'
        wording = f"{_REPLY}, a row for each item from 1 to {self.count}: {shape}"
        if bad:
            wording += f"\nIf {' or '.join(bad)}, end the row with {why}."
        return Form(wording, _ROWS)

    def usual_tokens(self, short: bool) -> int:
        """About how long a reply is, in the short form or the keyed one."""
        reasons = self.count / _ITEMS_A_REASON if self._plain and self.count > 1 else self.count
        each = _GROUPED_TOKENS if short and self._grouped else _ENTRY_TOKENS
        return each * (self.count + 1) + round(0 if self._unexplained else _REASON_TOKENS * reasons)

    @property
    def _entry(self) -> str:
        """What an item's entry is, in words."""
        line = '"line":<nearest context line, or 0>,' if self._lines else ""
        full = f'{{{line}"reason":"<{self._reason}>","verdict":"<verdict>"}}'
        if self.count == 1 or not self._plain:
            return full
        if self._unexplained:
            return "its verdict."
        brief = [f'"{label}"' for label in self._plain]
        if self._lines:
            brief[0] = f"{{{brief[0]}:<context line>}}"
        return f"{', '.join(brief)} or else {full}"

    def _entries(self, line: Json, reason: Json) -> list[Json]:
        """The schemas that an entry may fit, the fullest first.

        No two objects begin with the same key, which OpenAI rejects in an `anyOf`.
        """
        verdict = _STRING | {"enum": list(self.labels)}
        if not self._lines:
            full = closed_object({"reason": reason, "verdict": verdict})
            return [full, verdict] if self._plain else [full]
        good, *others = self.labels
        full = closed_object({"line": line, "reason": reason, "verdict": verdict})
        backing = line | {"enum": line["enum"][1:]} if "enum" in line else line
        return [full, closed_object({good: backing}), _STRING | {"enum": others}]

    def _keyed(self, entries: list[Json]) -> Json:
        """A required property for each item. A lone item's entry is always the full one."""
        if self.count == 1:
            return closed_object({"1": entries[0]})
        items = {str(number): {"$ref": "#/$defs/v"} for number in range(1, self.count + 1)}
        entry = {"anyOf": entries} if len(entries) > 1 else entries[0]
        return {"$defs": {"v": entry}, **closed_object(items)}

    def as_class(self) -> Any:
        return _reply_class(self.count, self.labels, bool(self._lines))


_check_schema = lru_cache(maxsize=1024)(CheckSchema)


def check_schema(check: Check, lines: int) -> CheckSchema:
    """The schema of a check whose context has so many numbered lines.

    A reason is most of what a reply costs, so good and neutral verdicts mostly have none.
    A lone verdict keeps its reason, which is the metric's, and so does one whose probability could
    not be read from a bare label. Checks that name lines are all alike, for a prompt cache.
    """
    count, labels = len(check.items), tuple(check.verdicts)
    brief = lines or (count > 1 and not check.graded)
    plain = (labels[0], *filter(check.neutral.__contains__, labels[1:])) if brief else ()
    return _check_schema(count, labels, plain, lines, check.task, check.language)


def in_full(entry: Mapping[str, Any], labels: Collection[str]) -> Mapping[str, Any]:
    """An entry in its full form, or a `ValueError` if it could mean two things."""
    if not (named := [label for label in labels if label in entry]):
        return entry
    [label, *others] = named
    if others or "verdict" in entry or "line" in entry:
        raise ValueError("gives an item two verdicts or two lines")
    if label == next(iter(labels)) and entry[label] in (0, "0"):  # It reads as a "no".
        raise ValueError(f"calls an item {label} by no line")
    return {**entry, "verdict": label, "line": entry[label]}


@lru_cache(maxsize=256)
def _reply_class(count: int, labels: tuple[str, ...], cited: bool) -> Any:
    """It shows the full entry alone, since some libraries refuse unions, but reads any entry."""
    from pydantic import StrictInt, create_model, model_validator
    from pydantic.json_schema import SkipJsonSchema

    fields: dict[str, Any] = {"reason": (str, ...), "verdict": (Literal[labels], ...)}
    if cited:
        fields = {"line": (StrictInt, ...), **fields, "quote": (SkipJsonSchema[str], "")}

    def filled(entry: Any) -> Any:
        entry = {"verdict": entry} if isinstance(entry, str) else entry
        readable = isinstance(entry, dict)
        return {"line": 0, "reason": "", **in_full(entry, labels)} if readable else entry

    validators: dict[str, Any] = {"filled": model_validator(mode="before")(filled)}
    item: Any = (create_model("Item", __validators__=validators, **fields), ...)
    return create_model("Reply", **{str(number): item for number in range(1, count + 1)})
