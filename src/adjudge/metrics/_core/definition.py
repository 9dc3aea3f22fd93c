"""A metric's options: its constructors' arguments, kept on it under the same names."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from adjudge._internal.values import plain
from adjudge.metrics._core.base import BaseMetric
from adjudge.questions import Judge
from adjudge.run_record import MetricDefinition

_NO_EFFECT_ON_SCORES = {"model", "async_mode", "verbose_mode", "include_reason"}
_MAY_BE_SECRET = ("key", "token", "secret", "password", "credential", "auth", "header", "url")


def _options_of(kind: type) -> Mapping[str, Callable[..., None]]:
    """Each argument that a metric's class takes, and the constructor that declares it."""
    found: dict[str, Callable[..., None]] = {}
    for base in kind.__mro__[:-1]:
        if constructor := vars(base).get("__init__"):
            _, *parameters = inspect.signature(constructor).parameters.values()
            inherited = bool(found)  # What a parent requires, its child supplies.
            for parameter in parameters:
                named = parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
                if named and not (inherited and parameter.default is parameter.empty):
                    found.setdefault(parameter.name, constructor)
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
                break
    return found


options_of: Callable[[type], Mapping[str, Callable[..., None]]] = cache(_options_of)


def definition(metric: BaseMetric, name: str | None = None) -> MetricDefinition:
    judges = dict.fromkeys(judge.get_model_name() for judge, _ in metric.needs())
    return MetricDefinition(
        name=name or metric.__name__,
        kind=str(type(metric).__name__),
        judge=", ".join(judges) or getattr(metric, "judge_name", None),
        options=json.loads(json.dumps(_options(metric), default=_describe, skipkeys=True)),
    )


def _options(metric: object) -> dict[str, Any]:
    names = filter(_is_recorded, options_of(type(metric)))
    return {name: value for name in names if (value := getattr(metric, name, None)) is not None}


@cache
def _is_recorded(option: str) -> bool:
    secret = any(part.removesuffix("s") in _MAY_BE_SECRET for part in option.lower().split("_"))
    return not secret and option not in _NO_EFFECT_ON_SCORES


def _describe(value: Any) -> Any:
    """Never an object's repr or attributes: they may hold a key or an address in memory."""
    if isinstance(value, Judge):
        return value.get_model_name()
    if hasattr(value, "measure") and not isinstance(value, type):
        judge = getattr(value, "_judge", None) or getattr(value, "judge_name", None)
        own = {"judge": judge} if judge else {}
        return {"kind": type(value).__name__, **own, **_options(value)}
    if isinstance(value, type):
        return plain(value)
    if type(value).__module__.startswith("adjudge."):
        return value.to_dict() if hasattr(value, "to_dict") else plain(value)
    return getattr(value, "__qualname__", type(value).__name__)
