"""A metric from a plain function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from adjudge._internal.loop import call
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.registry import add_metric
from adjudge.test_case import ConversationalTestCase

ScoreFunction = Callable[[Any], Any]


@dataclass
class FunctionMetric(BaseMetric):
    """Scores a case with a function."""

    function: ScoreFunction
    name: str = field()
    fields: Sequence[str] = field()

    def __post_init__(self) -> None:
        self.__doc__ = self.function.__doc__

    async def assess(self, case: Any) -> Any:
        return await call(self.function, case)


class ConversationFunctionMetric(FunctionMetric):
    """Scores a conversation with a function."""

    case_type = ConversationalTestCase


@overload
def metric(function: ScoreFunction, /) -> FunctionMetric: ...
@overload
def metric(
    *, name: str | None = None, fields: Sequence[str] = (), **options: Any
) -> Callable[[ScoreFunction], FunctionMetric]: ...
def metric(
    function: ScoreFunction | None = None,
    /,
    *,
    name: str | None = None,
    fields: Sequence[str] = (),
    **options: Any,
) -> Any:
    """Make a metric of a function, and register it under its name.

    Args:
        function: Sync or async. From a case to a score, a bool, `None` or an `Outcome`.
        name: The metric's name. By default, the function's.
        fields: What a case must have. With `turns`, the metric scores conversations.
        options: The options of every metric, such as `threshold`.
    """

    def decorate(function: ScoreFunction) -> FunctionMetric:
        kind = ConversationFunctionMetric if "turns" in fields else FunctionMetric
        made = kind(function, name or function.__name__, fields, **options)
        # The metric takes the function's name, so this is where pickle will find the function.
        function.__qualname__ += ".function"
        add_metric(made.name, made)
        return made

    return decorate if function is None else decorate(function)
