"""A run through providers' batch APIs. Its calls are parked, so many cases are open at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.models.batch.batcher import Batcher, can_batch, check_judges, refuse_spend_limit
from adjudge.report.terminal import say
from adjudge.results import TestResult
from adjudge.runner.schedule import run_jobs, with_background
from adjudge.runner.scorer import Scorer
from adjudge.test_case import Case

OPEN_CASES = 50_000


def check_batch(metrics: Sequence[BaseMetric], max_cost: float | None) -> None:
    refuse_spend_limit(max_cost)
    for metric in metrics:
        if getattr(metric, "judge_name", None):
            raise InputError(f"{metric.__name__} calls its judge itself, so it can't be batched.")
    check_judges(judge for metric in metrics for judge, _ in metric.needs())


async def in_batches(
    scorer: Scorer,
    cases: Iterable[Case],
    emit: Callable[[TestResult], object],
    *,
    pause: float,
    shown: bool,
) -> None:
    def batch_for(metric: BaseMetric) -> Batcher | None:
        return batcher if can_batch(judge for judge, _ in metric.needs()) else None

    batcher = Batcher(say if shown else lambda text: None, lambda: scorer.unanswered > 0)
    scorer.batch_for, finished = batch_for, False
    try:
        scoring = run_jobs(cases, scorer.score, emit, width=OPEN_CASES, pause=pause)
        await with_background(scoring, batcher.serve())
        finished = True
    finally:
        batcher.close(finished)
    if shown:
        say("Costs are at batch prices: 50% off.")
