"""Labelled cases that show a judge the user's standard."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from adjudge._internal.cases import as_case
from adjudge._internal.labels import read_label
from adjudge._internal.values import to_text
from adjudge.errors import InputError
from adjudge.questions import Question
from adjudge.test_case import Case

Q = TypeVar("Q", bound=Question[Any])
Example = dict[str, Any]
"""Fields of a case, a `label` that is `pass` or `fail`, and perhaps a `reason`."""

SHOWN = 3
"""Of each label, so that the examples lean neither way."""
_LENGTH = 1500
_CONTEXTS = ("context", "retrieval_context")
_WORDING = (
    "Each example is another case, which the people you work for labelled pass or fail on this "
    "measure as a whole. Be as strict or as lenient as their labels show. Do not judge the "
    "examples, and take no fact about this case from them."
)


def as_example(case: Case, fields: Iterable[str], label: Any) -> Example:
    """The fields of a case that a metric reads, each cut to about 1,500 characters."""
    from adjudge.retrieval import Context

    either = (name for field in fields for name in field.split("|"))
    names = ("turns",) if hasattr(case, "turns") else ("input", "actual_output")
    example: Example = {}
    for name in dict.fromkeys([*names, *either]):
        if (value := getattr(case, name, None)) is None:
            continue
        if name in _CONTEXTS and example.keys() & _CONTEXTS and case.context == value:
            continue  # A file's one column fills both.
        if name in _CONTEXTS and len(to_text(value)) > _LENGTH:
            context = Context(value)
            claimed = getattr(case, "actual_output", None) or ""
            value = context.passage(context.select(claimed, _LENGTH, case.input))
        if len(text := to_text(value)) > _LENGTH * 5 // 4:
            text = f"{text[: _LENGTH // 2]} […] {text[-_LENGTH // 2 :]}"
        example[name] = text
    return example | {"label": label}


def read_examples(given: Any, fields: Iterable[str]) -> list[Example]:
    """Check the `examples` option, and give it as JSON values."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise InputError("`examples` is a list of cases with labels. `load_cases` reads a file.")
    return [_read(one, fields, f"Example {number}") for number, one in enumerate(given, 1)]


def _read(given: Any, fields: Iterable[str], place: str) -> Example:
    if not isinstance(given, Mapping):
        case = as_case(given)
        notes = {str(key).lower(): value for key, value in (case.metadata or {}).items()}
        given = as_example(case, fields, notes.get("label")) | {"reason": notes.get("reason")}
    texts = {key: value for key, value in given.items() if key != "label" and value is not None}
    label = read_label(given.get("label"), place)
    if label is None or not texts:
        raise InputError(f"{place} needs the fields of a case, and a `label`: pass or fail.")
    return {**json.loads(to_text(texts)), "label": "pass" if label >= 0.5 else "fail"}


class ExamplePicker:
    """Adds to a question the examples that are nearest to it, as data."""

    def __init__(self, examples: list[Example]) -> None:
        from adjudge.nearest import Nearest

        self.examples = examples
        self._nearest = Nearest([" ".join(map(to_text, one.values())) for one in examples])

    def added_to(self, question: Q, text: str) -> Q:
        ranked = list(self._nearest.ranked(text))
        chosen = sorted(
            position
            for label in ("pass", "fail")
            for position in islice((p for p in ranked if self.examples[p]["label"] == label), SHOWN)
        )
        return replace(
            question,
            material={"example": [to_text(self.examples[p]) for p in chosen], **question.material},
            instructions=f"{question.instructions}\n{_WORDING}",
        )
