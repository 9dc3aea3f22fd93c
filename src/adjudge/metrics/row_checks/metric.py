"""The checks that a case carries for itself."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from adjudge._internal.loop import in_thread
from adjudge.errors import DeclinedError, InputError
from adjudge.metrics._core.base import BaseMetric, prepare
from adjudge.metrics._core.outcome import Outcome, mean_weight, ruling
from adjudge.metrics._core.registry import create_metric
from adjudge.metrics.row_checks.rules import RULES, Test
from adjudge.metrics.row_checks.syntax import RUBRIC, RowCheck, parse_check
from adjudge.models.spec import resolve_judge
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase
from adjudge.text import shorten

MAX_CHECKS = 50
_IN_A_PROCESS = ("regex", "is-json", "contains-json")


@dataclass
class ChecksMetric(BaseMetric):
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
        if len(case.checks) > MAX_CHECKS:
            raise InputError(f"A case has at most {MAX_CHECKS} checks.")
        for check, test in map(_compiled, case.checks):
            if test is None:
                metric = self._metric(check)
                metric.check_case(_with_reference(case, check))
                for judge, task in metric.needs():
                    if why := judge.declines(task):
                        raise DeclinedError(f"The check {check.kind}: {why}")

    async def assess(self, case: LLMTestCase) -> Outcome:
        evidence = []
        for check, test in map(_compiled, case.checks or ()):
            holds: bool | None
            if test is None:
                holds, found = await self._by_metric(check, case)
            else:
                slow = check.kind in _IN_A_PROCESS
                holds, found = await in_thread(test, case) if slow else test(case)
            ok = None if holds is None else holds != check.negated
            verdict = {None: "not applicable", True: "passes", False: "fails"}[ok]
            evidence.append(ruling(Passage(check.text), verdict, ok, found))
        failed = [
            f'"{shorten(e.text)}" fails. {e.reason}'.strip() for e in evidence if e.ok is False
        ]
        score = mean_weight(evidence)
        passed = "No check applies." if score is None else "Every check passes."
        return Outcome(score, " ".join(failed[:5]) or passed, evidence)

    async def _by_metric(self, check: RowCheck, case: LLMTestCase) -> tuple[bool | None, str]:
        metric = self._metric(check)
        await prepare([metric])
        result, error = await metric.attempt(_with_reference(case, check))
        if error:
            raise error
        score = "" if result.score is None else f"It scored {result.score:.2f}. "
        return result.success, score + (result.reason or "")

    def _metric(self, check: RowCheck) -> BaseMetric:
        self.model = resolve_judge(self.model)  # Only now, since most checks need no judge.
        spec: dict[str, Any] = {"metric": check.kind}
        if check.kind == RUBRIC:
            spec = {"name": "Rubric", "evaluation_steps": [check.value]}
        if check.limit is not None:
            spec["threshold"] = check.limit
        return create_metric(spec, model=self.model)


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


def _with_reference(case: LLMTestCase, check: RowCheck) -> LLMTestCase:
    """The value of a metric's check is the expected output, as in `correctness: Paris`."""
    if check.kind == RUBRIC or not check.value:
        return case
    return replace(case, expected_output=check.value, expected_outputs=None)
