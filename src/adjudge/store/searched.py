"""The words by which a stored case can be found."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator

from adjudge._internal.values import as_text
from adjudge.results import TestResult
from adjudge.test_case import LLMTestCase


def fold(text: str) -> bytes:
    """Text as it is searched: letter case, spacing and the style of an apostrophe don't count."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return " ".join(plain.split()).encode(errors="replace")


def searched(result: TestResult) -> bytes:
    """Each distinct text on a line, the name first. Contexts and steps' results are too long."""
    return b"".join(fold(text) + b"\n" for text in dict.fromkeys(_texts(result)) if text)


def _texts(result: TestResult) -> Iterator[str | None]:
    case, spans = result.test_case, list(result.spans)
    yield from (result.name, result.id, result.failure, *(case.tags or ()))
    calls = list(case.expected_tools or ())
    if isinstance(case, LLMTestCase):
        yield from (case.input, case.actual_output, case.expected_output)
        yield from (*(case.expected_outputs or ()), *(case.interim_outputs or ()))
        turns = case.history or []
        calls += case.tools_called or ()
        spans += case.trace or ()
    else:
        yield from (case.scenario, case.expected_outcome)
        turns = case.turns
    for turn in turns:
        yield turn.content
        calls += turn.tools_called or ()
    for call in calls:
        yield from (call.name, as_text("input_parameters", call.input_parameters), call.error)
    for span in spans:
        yield from (span.name, span.error, span.input if span.kind == "tool" else None)
    for data in result.metrics_data:
        yield from (data.error, data.reason, *data.notes)
        yield from (item.reason for item in data.evidence)
