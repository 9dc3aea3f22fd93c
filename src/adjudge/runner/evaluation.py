"""`evaluate` and `a_evaluate`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from adjudge._internal.loop import run_sync
from adjudge.gate import Gate
from adjudge.run_record import EvaluationResult, Sink
from adjudge.runner.recorder import Paths
from adjudge.runner.run import Run
from adjudge.runner.simulation import MAX_TURNS

if TYPE_CHECKING:
    from adjudge.compat.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig


def evaluate(
    test_cases: Iterable[Any] | str | os.PathLike[str],
    metrics: Sequence[Any] = (),
    *,
    task: Callable[..., Any] | str | None = None,
    user_model: Any = None,
    max_turns: int = MAX_TURNS,
    max_concurrent: int | None = None,
    cache: bool = True,
    repeats: int | None = None,
    requests_per_minute: float | None = None,
    max_cost: float | None = None,
    batch: bool = False,
    ray_address: str | None = None,
    skip_missing: bool = False,
    gate: Gate | None = None,
    baseline: str | os.PathLike[str] | EvaluationResult | None = None,
    slice_by: str | Sequence[str] = (),
    output: Paths = (),
    save: bool = False,
    keep_results: bool = True,
    sinks: Sequence[Sink] = (),
    display: bool | None = None,
    identifier: str | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    async_config: AsyncConfig | None = None,
    display_config: DisplayConfig | None = None,
    cache_config: CacheConfig | None = None,
    error_config: ErrorConfig | None = None,
) -> EvaluationResult:
    """Score every case with every metric. One case's error never stops the others.

    Args:
        test_cases: Cases or dicts, a pandas frame, or a file's path.
        metrics: Metric objects, or their names.
        task: The application: a function, sync or async, or a URL. It answers each input or
            plays each conversation, and its replies are scored.
        user_model: The LLM that plays the user of each scenario. By default, the first judge.
        max_turns: The most that a simulated user says.
        max_concurrent: How many measurements are under way at once. By default, 32.
        cache: Use the reply cache.
        repeats: Judge each case this many times, and take the mean.
        requests_per_minute: The most requests that the run sends to its judges.
        max_cost: The most that the run spends, in US dollars.
        batch: Send judge calls through OpenAI's or Anthropic's batch API: half price, within a day.
        ray_address: Score on this Ray cluster. `local` starts one on this machine for the run.
        skip_missing: Count a case that lacks a metric's field as not applicable.
        gate: What the run must meet to pass.
        baseline: A run to hold this one against: its id, a JSON export, or `latest`.
        slice_by: `tags` or metadata columns, by which to summarise the run too.
        output: Files to write. Each one's extension names its format.
        save: Keep the run in the project's store.
        keep_results: With `False`, cases stream and only the summary is returned.
        sinks: Objects with `open(run)`, `add(result)` and `close(run)`.
        display: Show progress and a summary. By default, only on a terminal.
        identifier: The run's name.
        hyperparameters: Anything to keep with the run.
        async_config: DeepEval's spelling of `max_concurrent`.
        display_config: DeepEval's spelling of `display`.
        cache_config: DeepEval's spelling of `cache`.
        error_config: DeepEval's spelling of `skip_missing`.
    """
    return run_sync(Run(**locals()).execute())


async def a_evaluate(
    test_cases: Iterable[Any] | str | os.PathLike[str], metrics: Sequence[Any] = (), **options: Any
) -> EvaluationResult:
    """`evaluate`, on the caller's event loop.

    Args:
        test_cases: Cases or dicts, a pandas frame, or a file's path.
        metrics: Metric objects, or their names.
        options: Those of `evaluate`.
    """
    return await Run(test_cases, metrics, **options).execute()
