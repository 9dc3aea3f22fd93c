"""The checks that a case carries for itself."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from adjudge._internal.loop import in_thread
from adjudge.errors import DeclinedError, InputError
from adjudge.metrics._core.base import BaseMetric, prepare
from adjudge.metrics._core.exchange import exchange_at
from adjudge.metrics._core.outcome import Outcome, evidence_of, mean_weight
from adjudge.metrics._core.registry import create_metric
from adjudge.metrics._core.transcripts import TranscriptMetric
from adjudge.metrics.row_checks.rules import RULES, Test
from adjudge.metrics.row_checks.syntax import RUBRIC, RowCheck, parse_check, split_checks
from adjudge.models.spec import resolve_judge
from adjudge.results import Passage
from adjudge.test_case import Case, LLMTestCase
from adjudge.text import shorten

MAX_CHECKS = 50
_IN_A_PROCESS = ("regex", "is-json", "contains-json")


@dataclass
class ChecksMetric(TranscriptMetric):
    """The share of a case's own `checks` that hold. It runs unasked on any case that has some.

    Args:
        model: The judge of the checks that name a judged metric or a rubric.
    """

    name = "Checks"
    fields = ("actual_output", "checks")
    threshold = 1.0
    skippable = False

    model: Any = None

    def check_case(self, case: Any) -> None:
        super().check_case(case)
        if len(checks := _checks_of(case)) > MAX_CHECKS:
            raise InputError(f"A case has at most {MAX_CHECKS} checks.")
        for check, test in map(_compiled, checks):
            if test is None:
                metric = self._metric(check)
                for subject in _subjects(case, check, metric):
                    metric.check_case(subject)
                for judge, task in metric.needs():
                    if why := judge.declines(task):
                        raise DeclinedError(f"The check {check.kind}: {why}")

    async def assess(self, case: Case) -> Outcome:
        evidence = []
        for check, test in map(_compiled, _checks_of(case)):
            ok, found = await self._verdict(check, test, case)
            verdict = {None: "not applicable", True: "passes", False: "fails"}[ok]
            evidence.append(evidence_of(Passage(check.text), verdict, ok, found))
        failed = [
            f'"{shorten(e.text)}" fails. {e.reason}'.strip() for e in evidence if e.ok is False
        ]
        score = mean_weight(evidence)
        passed = "No check applies." if score is None else "Every check passes."
        return Outcome(score, " ".join(failed[:5]) or passed, evidence)

    async def _verdict(
        self, check: RowCheck, test: Test | None, case: Case
    ) -> tuple[bool | None, str]:
        """Whether a check passes on all that it applies to, and what was found."""
        metric = None if test else self._metric(check)
        ok, reason = None, ""
        for subject in _subjects(case, check, metric):
            holds: bool | None
            if test:
                slow = check.kind in _IN_A_PROCESS
                holds, reason = await in_thread(test, subject) if slow else test(subject)
            elif metric:
                holds, reason = await _by_metric(metric, subject)
            if holds == check.negated:
                return False, reason
            ok = ok if holds is None else True
        return ok, reason

    def _metric(self, check: RowCheck) -> BaseMetric:
        self.model = resolve_judge(self.model)  # Only now, since most checks need no judge.
        spec: dict[str, Any] = {"metric": check.kind}
        if check.kind == RUBRIC:
            spec = {"name": "Rubric", "evaluation_steps": [check.value]}
        if check.limit is not None:
            spec["threshold"] = check.limit
        return create_metric(spec, model=self.model)


def _checks_of(case: Case) -> list[str]:
    return [check for text in case.checks or () for check in split_checks(text)]


@lru_cache(4096)
def _compiled(text: str) -> tuple[RowCheck, Test | None]:
    """A check, and its test unless a metric makes it."""
    check = parse_check(text)
    try:
        if check.kind == RUBRIC and not check.value:
            raise InputError("it needs criteria after a colon")
        return check, RULES[check.kind](check.value, check.limit) if check.kind in RULES else None
    except InputError as error:
        raise InputError(f"The check {text!r:.80} can't be used: {error}.") from None


async def _by_metric(metric: BaseMetric, case: Case) -> tuple[bool | None, str]:
    await prepare([metric])
    result, error = await metric.attempt(case)
    if error:
        raise error
    score = "" if result.score is None else f"It scored {result.score:.2f}. "
    return result.success, score + (result.reason or "")


def _subjects(case: Case, check: RowCheck, metric: BaseMetric | None) -> list[Any]:
    """The cases that a check is tried on.

    Of a conversation, that is the last reply, or every reply for a `not-` check. A metric that
    takes conversations gets the whole. A `not-` check on text also covers `interim_outputs`.
    """
    if isinstance(case, LLMTestCase):
        earlier = case.interim_outputs if check.negated and not metric else None
        answers = [*(replace(case, actual_output=text) for text in earlier or ()), case]
    elif metric and isinstance(case, metric.case_type) and not check.value:
        return [case]
    else:
        replies = [n for n, turn in enumerate(case.turns) if turn.role == "assistant"]
        answers = [exchange_at(case, n) for n in (replies if check.negated else replies[-1:])]
    if metric and check.value and check.kind != RUBRIC:  # As in `correctness: Paris`.
        return [replace(one, expected_output=check.value, expected_outputs=None) for one in answers]
    return answers
