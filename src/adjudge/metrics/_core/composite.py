"""One metric inside another: a leaf of a graph, or a juror."""

from __future__ import annotations

import copy
from collections.abc import Mapping

from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.registry import create_metric
from adjudge.metrics._core.resolve import as_metric
from adjudge.questions import Judge


def inner_metric(given: object) -> BaseMetric:
    """Return the metric to nest, given a metric, its name or its options."""
    metric = create_metric(given) if isinstance(given, Mapping) else as_metric(given)
    if metric.repeats != 1:
        raise InputError(f"Set `repeats` on the outer metric, not on {metric.__name__} inside it.")
    return metric


def nested_copy(inner: BaseMetric, outer: BaseMetric, judge: Judge | None) -> BaseMetric:
    """Copy `inner` with the outer threshold and the given judge. Copies share G-Eval's steps."""
    metric = copy.copy(inner)
    metric.strict_mode = inner.strict_mode or outer.strict_mode
    metric.threshold = 1.0 if metric.strict_mode else outer.threshold
    if judge and isinstance(metric, JudgedMetric):
        metric.model = judge
    return metric
