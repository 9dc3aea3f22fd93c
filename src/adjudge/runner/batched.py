"""A run through providers' batch APIs. Its calls wait for a job, so many cases are open at once."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from typing import Any

from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.models.batch.batcher import Batcher
from adjudge.models.embedded.model import EmbeddedModel
from adjudge.models.fallback import FallbackModel
from adjudge.models.llm import LLM
from adjudge.questions import Judge
from adjudge.report.terminal import say
from adjudge.runner.schedule import with_background
from adjudge.runner.scorer import Scorer

OPEN_CASES = 50_000


def check_batch(metrics: Sequence[BaseMetric], max_cost: float | None) -> None:
    """Refuse a run that would pay full price, or that counts on a spend limit."""
    _refuse_spend_limit(max_cost)
    for metric in metrics:
        if getattr(metric, "judge_name", None):
            raise InputError(f"{metric.__name__} calls its judge itself, so it can't be batched.")
    judges = _members(judge for metric in metrics for judge, _ in metric.needs())
    paid = [judge for judge in judges if not isinstance(judge, EmbeddedModel)]
    for judge in paid:
        if not (isinstance(judge, LLM) and judge.provider.batch_api):
            raise InputError(
                f"{judge.get_model_name()} has no batch API that adjudge can use, so it would be "
                "billed in full. Batch runs need an OpenAI or Anthropic judge."
            )
        _refuse_spend_limit(judge.limits.max_cost if judge.limits else None)
    if not paid:
        raise InputError("There is nothing to batch: no metric has an OpenAI or Anthropic judge.")


def _refuse_spend_limit(max_cost: float | None) -> None:
    if max_cost is not None:
        raise InputError(
            "A batch run can't keep `max_cost`: a job is paid for before its cost is known. "
            "See what it would cost with `adjudge run --dry-run --batch`."
        )


def _members(judges: Iterable[Judge]) -> Iterator[Judge]:
    """The judges, with each fallback chain's members in its place."""
    for judge in judges:
        yield from _members(judge.judges) if isinstance(judge, FallbackModel) else [judge]


def _can_batch(judges: Iterable[Judge]) -> bool:
    return any(isinstance(judge, LLM) and judge.provider.batch_api for judge in _members(judges))


async def in_batches(
    scorer: Scorer,
    work: Callable[[int], Coroutine[Any, Any, None]],
    shown: bool,
) -> None:
    """Do the scorer's `work`, which is given the number of cases that may be open at once."""

    def batch_for(metric: BaseMetric) -> Batcher | None:
        return batcher if _can_batch(judge for judge, _ in metric.needs()) else None

    batcher = Batcher(say if shown else lambda text: None, lambda: scorer.unanswered > 0)
    scorer.batch_for, finished = batch_for, False
    try:
        await with_background(work(OPEN_CASES), batcher.serve())
        finished = True
    finally:
        batcher.close(finished)
    if shown:
        say("Costs are at batch prices: 50% off.")
