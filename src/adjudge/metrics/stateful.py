"""Run a metric written in DeepEval's style, which keeps its score on itself."""

from __future__ import annotations

import asyncio
import copy
from typing import Any

from adjudge.errors import InputError, JudgeError
from adjudge.loop import in_thread
from adjudge.metrics.base import BaseMetric
from adjudge.metrics.outcome import Outcome
from adjudge.metrics.registry import create_metric


class StatefulMetric(BaseMetric):
    """Each case gets its own copy of the metric, on a worker thread."""

    case_type = object

    def __init__(self, inner: Any) -> None:
        super().__init__(getattr(inner, "threshold", None))
        self.inner = inner
        self.name = getattr(inner, "__name__", type(inner).__name__)

    async def assess(self, case: Any) -> Outcome:
        return await in_thread(self._measure_copy, case)

    def _measure_copy(self, case: Any) -> Outcome:
        metric = copy.copy(self.inner)
        if _defines(metric, "measure"):
            returned = metric.measure(case)
        else:
            returned = asyncio.run(metric.a_measure(case))
        if error := getattr(metric, "error", None):
            raise JudgeError(str(error))
        score = getattr(metric, "score", None) if returned is None else returned
        return Outcome(score, getattr(metric, "reason", None))


def _defines(metric: object, method: str) -> bool:
    return getattr(type(metric), method, None) not in (None, getattr(BaseMetric, method))


def as_metric(metric: object) -> BaseMetric:
    """One of our metrics from a name, from one of ours, or from one in DeepEval's style."""
    if isinstance(metric, str):
        return create_metric(metric)
    if isinstance(metric, type):
        raise InputError(f"Pass a metric, not its class: {metric.__name__}().")
    if _defines(metric, "measure") or _defines(metric, "a_measure"):
        return StatefulMetric(metric)
    if not isinstance(metric, BaseMetric):
        raise InputError(f"Expected a metric or a metric's name, not {type(metric).__name__}.")
    return metric
