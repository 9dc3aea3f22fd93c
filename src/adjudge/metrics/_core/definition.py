"""What a stored run records about a metric: its class, judge and options."""

from __future__ import annotations

import json
from functools import cache
from typing import Any

from adjudge._internal.secrets import is_secret
from adjudge._internal.values import plain
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.options import options_of
from adjudge.questions import Judge
from adjudge.run_record import MetricDefinition

_NO_EFFECT_ON_SCORES = {"model", "async_mode", "verbose_mode", "include_reason", "report_only"}
_CONNECTION = {"url", "urls", "header", "headers"}
"""Words in the names of options that say where a service is, and not what is measured."""


def definition(metric: BaseMetric, name: str | None = None) -> MetricDefinition:
    judges = dict.fromkeys(judge.get_model_name() for judge, _ in metric.needs())
    return MetricDefinition(
        name=name or metric.__name__,
        kind=str(type(metric).__name__),
        judge=", ".join(judges) or getattr(metric, "judge_name", None),
        options=json.loads(json.dumps(_options(metric), default=_describe, skipkeys=True)),
        scoring_version=metric.scoring_version,
    )


def _options(metric: object) -> dict[str, Any]:
    names = filter(_is_recorded, options_of(type(metric)))
    return {name: value for name in names if (value := getattr(metric, name, None)) is not None}


@cache
def _is_recorded(option: str) -> bool:
    if is_secret(option) or option in _NO_EFFECT_ON_SCORES:
        return False
    return _CONNECTION.isdisjoint(option.lower().split("_"))


def _describe(value: Any) -> Any:
    """Never an object's repr or attributes: they may hold a key or an address in memory."""
    if isinstance(value, Judge):
        return value.get_model_name()
    if hasattr(value, "measure") and not isinstance(value, type):
        judge = getattr(value, "_judge", None) or getattr(value, "judge_name", None)
        own = {"judge": judge} if judge else {}
        if (version := getattr(value, "scoring_version", 1)) != 1:
            own["scoring_version"] = version
        return {"kind": type(value).__name__, **own, **_options(value)}
    if isinstance(value, type):
        return plain(value)
    if type(value).__module__.startswith("adjudge."):
        return value.to_dict() if hasattr(value, "to_dict") else plain(value)
    return getattr(value, "__qualname__", type(value).__name__)
