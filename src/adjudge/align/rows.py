"""Labelled cases, with what a metric made of them."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.layer import pooled
from adjudge.metrics._core.ledger import Ledger
from adjudge.results import MetricResult
from adjudge.runner.run import DEFAULT_CONCURRENCY
from adjudge.runner.schedule import in_order
from adjudge.test_case import Case


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    good: bool
    """The label."""
    result: MetricResult
    features: Mapping[str, Any]
    """The embedded judge's, if the metric has a layer."""


def changed(metric: JudgedMetric, options: Mapping[str, Any]) -> JudgedMetric:
    """A copy of the metric with these options."""
    other = copy.copy(metric)
    for name, value in options.items():
        setattr(other, name, value)
    other.check()
    return other


async def judged(metric: JudgedMetric, labelled: Sequence[tuple[Case, bool]]) -> list[LabelledCase]:
    """Score each case. An error that would stop a run, such as a spent budget, is raised."""
    rows: list[LabelledCase] = []

    async def judge(_: int, pair: tuple[Case, bool]) -> LabelledCase:
        case, good = pair
        with Ledger(case) as ledger:
            result, error = await metric.attempt(replace(case))
        if error and getattr(error, "fatal", False):
            raise error
        return LabelledCase(case, good, result, pooled(ledger.features))

    await in_order(labelled, judge, rows.append, width=DEFAULT_CONCURRENCY)
    return rows
