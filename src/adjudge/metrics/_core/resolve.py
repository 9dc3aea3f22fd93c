"""Turn whatever a user gives as a metric into one."""

from __future__ import annotations

from collections.abc import Iterable

from adjudge._internal.lazy import load
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.registry import create_metric


def defines(metric: object, method: str) -> bool:
    """Whether its class has its own version of this method of `BaseMetric`."""
    found = getattr(type(metric), method, None)
    abstract = getattr(found, "__isabstractmethod__", False)
    return not abstract and found not in (None, getattr(BaseMetric, method))


def is_stateful(metric: object) -> bool:
    """Whether it is written in DeepEval's style, with a `measure` that stores the score."""
    return defines(metric, "measure") or defines(metric, "a_measure")


def as_metric(metric: object) -> BaseMetric:
    """One of our metrics from a name, from one of ours, or from one in DeepEval's style."""
    if isinstance(metric, str):
        return create_metric(metric)
    if isinstance(metric, type):
        raise InputError(f"Pass a metric, not its class: {metric.__name__}().")
    if is_stateful(metric):
        metric = load("adjudge.compat.stateful:adapt")(metric)
    if not isinstance(metric, BaseMetric):
        hint = " Decorate a function with `@metric`." if callable(metric) else ""
        raise InputError(f"Expected a metric or its name, not {type(metric).__name__}.{hint}")
    return metric


def as_metrics(metrics: object) -> list[BaseMetric]:
    """One metric alone is a list of one."""
    if isinstance(metrics, Iterable) and not isinstance(metrics, str):
        return list(map(as_metric, metrics))
    return [as_metric(metrics)]
