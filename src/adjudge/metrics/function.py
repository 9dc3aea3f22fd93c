"""A metric from a plain function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Unpack, overload

from adjudge._internal.loop import call
from adjudge.metrics._core.base import BaseMetric, MetricOptions
from adjudge.metrics._core.registry import offer

Scorer = Callable[[Any], Any]


class FunctionMetric(BaseMetric):
    """Scores a case with a function."""

    def __init__(
        self, function: Scorer, name: str, fields: Sequence[str], **options: Unpack[MetricOptions]
    ) -> None:
        super().__init__(**options)
        self.function = function
        self.name = name
        self.fields = fields
        self.__doc__ = function.__doc__

    async def assess(self, case: Any) -> Any:
        return await call(self.function, case)


@overload
def metric(function: Scorer, /) -> FunctionMetric: ...
@overload
def metric(
    *, name: str | None = None, fields: Sequence[str] = (), **options: Unpack[MetricOptions]
) -> Callable[[Scorer], FunctionMetric]: ...
def metric(
    function: Scorer | None = None,
    /,
    *,
    name: str | None = None,
    fields: Sequence[str] = (),
    **options: Unpack[MetricOptions],
) -> Any:
    """Make a metric of a sync or async function from a case to a score, bool or `Outcome`."""

    def decorate(function: Scorer) -> FunctionMetric:
        made = FunctionMetric(function, name or function.__name__, fields, **options)
        # The metric takes the function's name, so this is where pickle will find the function.
        function.__qualname__ += ".function"
        offer(made.name, made)
        return made

    return decorate if function is None else decorate(function)
