"""Score one case with every metric of a run."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from adjudge.errors import JudgeError, MissingFieldError
from adjudge.metrics.base import BaseMetric
from adjudge.results import MetricResult, Status, TestResult
from adjudge.test_case import Case


def distinct_names(metrics: Sequence[BaseMetric]) -> list[str]:
    """Two metrics of one name must not share a summary, so the second becomes "name (2)"."""
    seen = Counter[str]()
    names = []
    for name in (metric.__name__ for metric in metrics):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


class Scorer:
    """Never raises for a case. After a fatal error, every later result is an error at no cost."""

    def __init__(
        self, metrics: Sequence[BaseMetric], *, width: int, repeats: int | None, skip_missing: bool
    ) -> None:
        self.metrics = dict(zip(distinct_names(metrics), metrics, strict=True))
        self.repeats = repeats
        self.skip_missing = skip_missing
        self.stopped: str | None = None
        self.first_error: Exception | None = None
        self._slots = asyncio.Semaphore(width)

    async def score(self, index: int, case: Case) -> TestResult:
        jobs = [self._measure(name, metric, case) for name, metric in self.metrics.items()]
        results = [await jobs[0]] if len(jobs) == 1 else await asyncio.gather(*jobs)
        return TestResult(
            index=index,
            id=case.id,
            name=case.name or case.id or f"test_case_{index}",
            success=all(result.success is not False for result in results),
            test_case=case,
            metrics_data=results,
        )

    async def _measure(self, name: str, metric: BaseMetric, case: Case) -> MetricResult:
        async with self._slots:
            if self.stopped:
                return MetricResult.failed(name, metric.threshold, f"Not run: {self.stopped}")
            result, error = await metric.attempt(case, self.repeats)
        if self.skip_missing and isinstance(error, MissingFieldError):
            status = Status.NOT_APPLICABLE
            return MetricResult(
                name=name, status=status, threshold=metric.threshold, reason=str(error)
            )
        self.first_error = self.first_error or error
        if isinstance(error, JudgeError) and error.fatal:
            self.stopped = self.stopped or str(error)
        return result if result.name == name else replace(result, name=name)
