"""One run, from its arguments to its result."""

from __future__ import annotations

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from adjudge._internal.call_options import using
from adjudge._internal.loop import in_thread
from adjudge.analysis.summary import Tally
from adjudge.errors import InputError, describe, require
from adjudge.gate import Gate, GateResult
from adjudge.metrics._core.base import prepare
from adjudge.metrics._core.judged import check_repeats
from adjudge.metrics._core.resolve import as_metrics
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult, Sink
from adjudge.runner.collector import patient_collector
from adjudge.runner.live import as_if_answered
from adjudge.runner.preflight import check_cases, located
from adjudge.runner.schedule import in_order
from adjudge.runner.scorer import Scorer
from adjudge.runner.sources import Converted, WithBlanks, frame_cases

if TYPE_CHECKING:
    from adjudge.analysis.table import ScoreTable
    from adjudge.compat.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig

DEFAULT_CONCURRENCY = 32


@dataclass
class Run:
    """The arguments of `evaluate`. They are checked here, in the caller's own thread."""

    test_cases: Iterable[Any]
    metrics: Sequence[Any] = ()
    """Metric objects, or their names."""
    _: KW_ONLY
    task: Callable[[str], Any] | None = None
    """The application, sync or async. It is called with each input, and its reply is scored."""
    max_concurrent: int | None = None
    """How many measurements, and so judge calls, are under way at once."""
    async_config: AsyncConfig | None = None
    display_config: DisplayConfig | None = None
    cache_config: CacheConfig | None = None
    error_config: ErrorConfig | None = None
    cache: bool = True
    repeats: int | None = None
    requests_per_minute: float | None = None
    max_cost: float | None = None
    """In US dollars. The run stops once it has spent this."""
    batch: bool = False
    """Send judge calls through OpenAI's or Anthropic's batch API: half price, within a day."""
    ray_address: str | None = None
    """Score on this Ray cluster. `local` starts one on this machine for the run."""
    skip_missing: bool = False
    """Count a case that lacks a metric's field as not applicable, instead of refusing the run."""
    gate: Gate = field(default_factory=Gate)
    """What the run must meet to pass."""
    baseline: str | os.PathLike[str] | EvaluationResult | None = None
    """A run to hold this one against: its id, a JSON export, or `latest`."""
    output: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = ()
    """Files to write as results arrive. Each one's extension names its format."""
    save: bool = False
    """Keep the run in the project's store."""
    keep_results: bool = True
    """With `False`, cases stream and only the summary is returned, so memory stays flat."""
    sinks: Sequence[Sink] = ()
    display: bool | None = None
    """Show progress and a summary. By default, only on a terminal."""
    identifier: str | None = None
    hyperparameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.display_config and self.display is None:
            self.display = self.display_config.display
        if self.cache_config:
            self.cache = self.cache and self.cache_config.cache
        if self.error_config:
            self.skip_missing |= self.error_config.skip_on_missing_params
        if isinstance(self.test_cases, str | os.PathLike):
            from adjudge.dataset import CaseFile

            self.test_cases = CaseFile(self.test_cases)
        elif hasattr(self.test_cases, "iterrows"):  # A pandas frame iterates over its column names.
            self.test_cases = frame_cases(self.test_cases)
        if not isinstance(self.test_cases, Iterable) or isinstance(self.test_cases, Mapping):
            raise InputError("`test_cases` is a list of cases, or any other iterable of them.")
        self.metrics = as_metrics(self.metrics)
        if self.task is not None and not callable(self.task):
            raise InputError("`task` is a function that takes a case's input.")
        if not self.metrics and self.task is None:
            raise InputError("Give at least one metric.")
        if self.repeats is not None:
            check_repeats(self.repeats)
        if self.ray_address is not None:
            require("ray", "ray")
            if self.batch or not (isinstance(self.ray_address, str) and self.ray_address):
                raise InputError("Give Ray's address, or `local`. A batch run can't use Ray.")
        if self.batch:
            from adjudge.runner.batched import check_batch

            check_batch(self.metrics, self.max_cost)
        if self.gate.fail_on_new_failure and self.baseline is None:
            raise InputError("To fail on a new failure, give a baseline.")
        if hasattr(self.test_cases, "located"):
            self.test_cases = WithBlanks(self.test_cases)
        else:
            self.test_cases = Converted(self.test_cases)
            if self.keep_results:
                self.test_cases = list(self.test_cases)
        self.scorer = Scorer(
            self.metrics,
            width=self.width,
            repeats=self.repeats,
            skip_missing=self.skip_missing,
            task=self.task,
        )

    @property
    def width(self) -> int:
        width, config = self.max_concurrent, self.async_config
        if width is None and config:
            width = config.max_concurrent if config.run_async else 1
        if width is not None and (not isinstance(width, int) or width < 1):
            raise InputError(f"`max_concurrent` is a whole number, at least 1, not {width!r}.")
        return width or DEFAULT_CONCURRENCY

    async def execute(self) -> EvaluationResult:
        baseline = None if self.baseline is None else await in_thread(self.load_baseline)
        total = await self._preflight()
        started = time.perf_counter()
        run = EvaluationResult(
            identifier=self.identifier,
            hyperparameters=self.hyperparameters,
            metrics=self.scorer.definitions(),
        )
        tally, sinks = Tally(), self._sinks(total)
        kept = run.test_results if self.keep_results else []

        def emit(result: TestResult) -> None:
            tally.add(result)
            if result.index.bit_count() <= 1:  # Now and then, so a killed run has G-Eval's steps.
                run.metrics[:] = self.scorer.definitions()
            if self.keep_results or baseline is not None:
                kept.append(result)
            for sink in sinks:
                sink.add(result)

        def close(sink: Sink) -> None:
            sink.close(run)

        with ExitStack() as opened:
            try:
                for sink in sinks:
                    sink.open(run)
                    opened.callback(close, sink)
                await self._score(emit)
            except BaseException as error:
                interrupted = isinstance(error, asyncio.CancelledError)
                self.scorer.stopped = "Interrupted." if interrupted else describe(error)
                raise
            finally:
                duration = time.perf_counter() - started
                metrics = self.scorer.definitions()  # By now G-Eval has written its steps.
                run = replace(run, duration=duration, stopped=self.scorer.stopped, metrics=metrics)
                run = tally.onto(run)
                run = replace(run, gate=self._decide(replace(run, test_results=kept), baseline))
        return run

    def load_baseline(self) -> ScoreTable:
        """Raise if the baseline can't be used. G-Eval takes its steps from it."""
        from adjudge.runner.baseline import lend_steps, load_baseline

        assert self.baseline is not None
        header = EvaluationResult(identifier=self.identifier, metrics=self.scorer.definitions())
        cases = () if getattr(self.test_cases, "once", False) else self.test_cases
        baseline = load_baseline(self.baseline, header, cases, self.gate.force)
        lend_steps(baseline.run.metrics, self.scorer.metrics)
        return baseline

    def _decide(self, run: EvaluationResult, baseline: ScoreTable | None) -> GateResult:
        if baseline is None or run.stopped:
            return self.gate.decide(run)
        from adjudge.analysis.compare import PairedRuns

        return PairedRuns(baseline, run, self.gate.force).verdict(self.gate)

    async def _preflight(self) -> int | None:
        """Raise for bad input. Return the number of cases, unless they can be read only once."""
        total = None
        if not getattr(self.test_cases, "once", False):
            cases = located(self.test_cases)
            cases = cases if self.task is None else as_if_answered(cases)
            check = partial(check_cases, cases, self.metrics, self.skip_missing)
            total = check() if isinstance(self.test_cases, list) else await in_thread(check)
        await prepare(self.metrics)
        return total

    async def _score(self, emit: Callable[[TestResult], None]) -> None:
        allowance = None
        if self.requests_per_minute is not None or self.max_cost is not None:
            from adjudge.models.calling.limits import Limits

            allowance = Limits(requests_per_minute=self.requests_per_minute, max_cost=self.max_cost)
        pause = self.async_config.throttle_value if self.async_config else 0
        with using(cache=self.cache, allowance=allowance), patient_collector():
            cases, width = self.test_cases, self.width
            if self.ray_address:
                from adjudge.runner.cluster.driver import Driver

                driver = Driver(self.scorer)
                await driver.run(self.ray_address, cases, emit, width=width, pause=pause)
            elif self.batch:
                from adjudge.runner.batched import in_batches

                await in_batches(self.scorer, cases, emit, pause=pause, shown=self._shown)
            else:
                await in_order(cases, self.scorer.score, emit, width=width, pause=pause)

    @property
    def _shown(self) -> bool:
        return bool(self.display or (self.display is None and sys.stderr and sys.stderr.isatty()))

    def _sinks(self, total: int | None) -> list[Sink]:
        sinks = list(self.sinks)
        if self._shown:
            from adjudge.report.terminal import TerminalReport

            sinks.append(TerminalReport(total))
        if self.output:
            from adjudge.report import writer_for

            paths = [self.output] if isinstance(self.output, str | os.PathLike) else self.output
            sinks.extend(map(writer_for, paths))
        if self.save:
            from adjudge.store import RunWriter

            sinks.append(RunWriter())
        return sinks
