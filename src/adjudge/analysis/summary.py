"""Summarise a run as its results arrive, in constant memory."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge.analysis.slices import SliceTally
from adjudge.results import BLANK_ANSWER, Status, TestResult
from adjudge.run_record import Counts, EvaluationResult, MetricSummary
from adjudge.test_case import measured
from adjudge.usage import Usage

Z_95 = 1.959964


def mean_interval(count: int, total: float, squares: float) -> tuple[float, float]:
    """A 95% interval for a mean of scores, given their sum and the sum of their squares.

    This is Agresti and Coull's interval, extended to scores between 0 and 1: about two 0s and two
    1s join the sample, so a few equal scores never look like certainty.
    """
    extra = Z_95**2 / 2
    size = count + 2 * extra
    centre = (total + extra) / size
    margin = Z_95 * math.sqrt(max(0.0, (squares + extra) / size - centre**2) / size)
    return max(0.0, centre - margin), min(1.0, centre + margin)


class _Column:
    def __init__(self) -> None:
        self.states = Counter[Status]()
        self.passed = self.unstable = 0
        self.total = self.squares = 0.0
        self.report_only = True
        self.judges = Counter[str]()

    def add(self, status: Status, success: bool | None, score: float | None = None) -> None:
        self.states[status] += 1
        self.passed += status is Status.SCORED and bool(success)
        if score is not None:
            self.total += score
            self.squares += score * score

    def counts(self) -> dict[str, Any]:
        scored = self.states[Status.SCORED]
        return {
            "total": self.states.total(),
            "scored": scored,
            "passed": self.passed,
            "not_applicable": self.states[Status.NOT_APPLICABLE],
            "errors": self.states[Status.ERROR],
            "pass_rate": self.passed / scored if scored else None,
        }

    def summary(self) -> MetricSummary:
        scored = self.states[Status.SCORED]
        return MetricSummary(
            mean=round(self.total / scored, 12) if scored else None,
            interval=mean_interval(scored, self.total, self.squares) if scored else None,
            unstable=self.unstable,
            report_only=self.report_only,
            judges=dict(self.judges),
            **self.counts(),
        )


class Tally:
    """The summary of the results so far. `slice_by` names tags or metadata columns."""

    def __init__(self, slice_by: Sequence[str] = ()) -> None:
        self._slices = SliceTally(slice_by)
        self._application_cost: float | None = 0.0
        self._timed, self._seconds = 0, 0.0
        self._cases = _Column()
        self._metrics = defaultdict[str, _Column](_Column)
        self._usage = Usage()
        self._known_cost = 0.0
        self._blank = self._must_pass_failed = 0

    def add(self, case: TestResult) -> None:
        self._cases.add(case.status, case.success)
        self._blank += case.failure == BLANK_ANSWER
        self._must_pass_failed += case.must_pass and not case.success
        self._slices.add(case)
        self._add_application(case)
        if case.user_usage:
            self._usage += case.user_usage
            self._known_cost += case.user_usage.cost or 0
        for result in case.metrics_data:
            column = self._metrics[result.name]
            column.add(result.status, result.success, result.score)
            column.unstable += bool(result.repeats and result.repeats.unstable)
            column.report_only &= result.report_only
            if result.evaluation_model:
                column.judges[result.evaluation_model] += 1
            self._usage += result.usage
            self._known_cost += result.evaluation_cost or 0

    def _add_application(self, case: TestResult) -> None:
        cost = measured(case.test_case, "token_cost")
        if cost is not None and self._application_cost is not None:
            self._application_cost += cost
        elif case.status is not Status.ERROR:
            self._application_cost = None
        # A task that gives its own time knows better, as when its answer came from a cache.
        seconds = measured(case.test_case, "completion_time") or case.latency
        if seconds is not None and case.status is not Status.ERROR:
            self._timed, self._seconds = self._timed + 1, self._seconds + seconds

    def onto(self, run: EvaluationResult) -> EvaluationResult:
        """The run with the summary so far."""
        return replace(
            run,
            summary={name: column.summary() for name, column in self._metrics.items()},
            cases=Counts(**self._cases.counts()),
            blank_answers=self._blank,
            must_pass_failed=self._must_pass_failed,
            usage=self._usage,
            known_cost=self._known_cost,
            slices=self._slices.slices(),
            application_cost=self._application_cost if self._cases.states[Status.SCORED] else None,
            mean_latency=self._seconds / self._timed if self._timed else None,
        )
