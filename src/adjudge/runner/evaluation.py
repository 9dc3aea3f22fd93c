"""`evaluate` and `a_evaluate`. Both take the arguments of `Run`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec

from adjudge._internal.loop import run_sync
from adjudge.run_record import EvaluationResult
from adjudge.runner.run import Run

P = ParamSpec("P")


def _doors(
    start: Callable[P, Run],
) -> tuple[Callable[P, EvaluationResult], Callable[P, Coroutine[Any, Any, EvaluationResult]]]:
    def evaluate(*args: P.args, **kwargs: P.kwargs) -> EvaluationResult:
        """Score every case with every metric. One case's error never stops the others."""
        return run_sync(start(*args, **kwargs).execute())

    async def a_evaluate(*args: P.args, **kwargs: P.kwargs) -> EvaluationResult:
        """`evaluate`, on the caller's event loop."""
        return await start(*args, **kwargs).execute()

    for door in (evaluate, a_evaluate):
        vars(door)["__signature__"] = inspect.signature(start).replace(
            return_annotation=EvaluationResult
        )
    return evaluate, a_evaluate


evaluate, a_evaluate = _doors(Run)
