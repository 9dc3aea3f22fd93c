"""`compare`: who wins how many of these arenas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from adjudge.errors import InputError, JudgeError
from adjudge.metrics.arena import ArenaGEval
from adjudge.runner.evaluation import evaluate


def compare(
    test_cases: Iterable[Any], metric: ArenaGEval, name: str | None = None, **options: Any
) -> dict[str, int]:
    """Judge each arena, and count each contestant's wins, with ties under "tie".

    Args:
        test_cases: `ArenaTestCase` objects.
        metric: The `ArenaGEval` that picks a winner.
        name: The run's name.
        options: Others of `evaluate`.
    """
    if not isinstance(metric, ArenaGEval):
        raise InputError("`compare` takes one ArenaGEval. For other metrics, use `evaluate`.")
    run = evaluate(test_cases, [metric], identifier=name, keep_results=True, **options)
    results = [case.metrics_data[0] for case in run.test_results]
    if errors := [result.error for result in results if result.error]:
        raise JudgeError(f"{len(errors)} of {len(results)} comparisons failed: {errors[0]}")
    return dict(Counter(result.details["winner"] for result in results if result.details))
