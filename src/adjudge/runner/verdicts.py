"""Whether one case passes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from adjudge.metrics._core.base import BaseMetric
from adjudge.results import BLANK_ANSWER, MetricResult, Status, TestResult
from adjudge.test_case import Case, ConversationalTestCase, Turn

_NO = {"", "0", "0.0", "no", "n", "false", "f", "none", "nan", "-", "off", "optional"}
_MUST_PASS = re.compile(r"\W*must[\W_]*pass\W*", re.IGNORECASE)


def conclude(
    index: int,
    case: Case,
    results: list[MetricResult],
    metrics: Iterable[BaseMetric],
    latency: float | None = None,
) -> TestResult:
    """A case's result. It fails on a low score, an error or a blank answer."""
    deciding = [data for data in results if data.error or not data.report_only]
    required, failure = must_pass(case), None
    if _unanswered(case, metrics):
        failure = BLANK_ANSWER
    elif required and all(data.status is Status.NOT_APPLICABLE for data in deciding):
        failure = "It must pass, but nothing was scored."
    return TestResult(
        index=index,
        id=case.id,
        name=case.name or case.id or f"test_case_{index}",
        success=not failure and all(data.success is not False for data in deciding),
        failure=failure,
        must_pass=required,
        test_case=case,
        metrics_data=results,
        latency=latency,
    )


def must_pass(case: Case) -> bool:
    """It has the tag `must-pass`, or a `must_pass` column that doesn't say no."""
    return any(_MUST_PASS.fullmatch(tag) for tag in case.tags or ()) or any(
        _MUST_PASS.fullmatch(str(key)) and str(value).strip().lower() not in _NO
        for key, value in (case.metadata or {}).items()
    )


def _unanswered(case: Case, metrics: Iterable[BaseMetric]) -> bool:
    """The answer is blank, and some metric is about the answer."""
    if isinstance(case, ConversationalTestCase):
        if is_script(case):
            return any(metric.fields for metric in metrics)
        return _has_blank_reply(case.turns)
    if not is_blank(case.actual_output) or case.expected_output == "":
        return False
    # A metric that declares no fields may read anything.
    maybe = case.actual_output is not None and not case.tools_called
    return any("actual_output" in metric.fields if metric.fields else maybe for metric in metrics)


def is_script(case: Case) -> bool:
    """A conversation in which the assistant never replies to the user."""
    if not isinstance(case, ConversationalTestCase):
        return False
    roles = [turn.role for turn in case.turns]
    return "user" in roles and "assistant" not in roles[roles.index("user") :]


def _has_blank_reply(turns: Sequence[Turn]) -> bool:
    """The last reply is blank, or so is all that the assistant said between two user turns."""
    replies = [
        [is_blank(turn.content) and not turn.tools_called for turn in said]
        for role, said in groupby(turns, lambda turn: turn.role)
        if role == "assistant"
    ]
    greeted = bool(replies) and turns[0].role == "assistant"
    return bool(replies) and (replies[-1][-1] or any(map(all, replies[greeted:])))


def is_blank(text: Any) -> bool:
    """White space and invisible characters, or nothing."""
    return all(unicodedata.category(letter)[0] in "CZ" for letter in text or "")
