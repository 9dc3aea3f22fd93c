"""Keeps each caller's latest result, which `metric.score` and `metric.reason` show."""

from __future__ import annotations

import asyncio
import threading
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, finalize

from adjudge.results import MetricResult

T = TypeVar("T")

_results: dict[int, WeakKeyDictionary[object, MetricResult]] = {}
"""By the metric's id, since a user's subclass may not be hashable."""


def _callers(metric: object) -> list[object]:
    """The calling task, then the calling thread, then anyone."""
    task = asyncio.current_task() if asyncio._get_running_loop() else None
    return [*([task] if task else []), threading.current_thread(), type(metric)]


def remember(metric: object, result: MetricResult) -> None:
    if id(metric) not in _results:
        finalize(metric, _results.pop, id(metric), None)
    by_caller = _results.setdefault(id(metric), WeakKeyDictionary())
    for caller in _callers(metric):
        by_caller[caller] = result


def recall(metric: object) -> MetricResult | None:
    by_caller = _results.get(id(metric)) or WeakKeyDictionary()
    return next((by_caller[caller] for caller in _callers(metric) if caller in by_caller), None)


class Latest(Generic[T]):
    """One field of that result. A metric written in DeepEval's style may assign over it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, metric: Any, owner: type | None = None) -> T | None:
        return None if metric is None else getattr(recall(metric), self.name, None)
