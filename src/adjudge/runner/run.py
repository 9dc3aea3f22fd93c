"""One run, from its arguments to its result."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from adjudge._internal.call_options import using
from adjudge._internal.loop import in_thread
from adjudge.analysis.slices import as_columns, check_columns
from adjudge.errors import InputError, require
from adjudge.gate import Gate, GateResult
from adjudge.metrics._core.base import prepare
from adjudge.metrics._core.judged import check_repeats
from adjudge.metrics._core.resolve import as_metrics
from adjudge.models.calling.limits import Limits, within
from adjudge.run_record import EvaluationResult, Sink, Variant
from adjudge.runner.chatbot import as_task
from adjudge.runner.collector import less_garbage_collection
from adjudge.runner.contexts import MissingContexts
from adjudge.runner.preflight import check_cases, located
from adjudge.runner.recorder import Paths, Recorder
from adjudge.runner.schedule import run_jobs
from adjudge.runner.scorer import Scorer
from adjudge.runner.simulation import MAX_TURNS, Users
from adjudge.runner.sources import Converted, WithBlanks, frame_cases
from adjudge.test_case import Case

if TYPE_CHECKING:
    from adjudge.analysis.table import ScoreTable
    from adjudge.compat.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig

DEFAULT_CONCURRENCY = 32


@dataclass
class Run:
    """The arguments of `evaluate`, which says what they mean. They are checked on construction."""

    test_cases: Any
    metrics: Sequence[Any] = ()
    _: KW_ONLY
    task: Any = None
    user_model: Any = None
    max_turns: int = MAX_TURNS
    max_concurrent: int | None = None
    async_config: AsyncConfig | None = None
    display_config: DisplayConfig | None = None
    cache_config: CacheConfig | None = None
    error_config: ErrorConfig | None = None
    cache: bool = True
    repeats: int | None = None
    requests_per_minute: float | None = None
    max_cost: float | None = None
    batch: bool = False
    ray_address: str | None = None
    skip_missing: bool = False
    gate: Gate | None = None
    baseline: str | os.PathLike[str] | EvaluationResult | None = None
    slice_by: str | Sequence[str] = ()
    variant: Variant | None = None
    output: Paths = ()
    save: bool = False
    keep_results: bool = True
    sinks: Sequence[Sink] = ()
    display: bool | None = None
    identifier: str | None = None
    hyperparameters: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.display_config and self.display is None:
            self.display = self.display_config.display
        if self.display_config:
            given = [self.output] if isinstance(self.output, str | os.PathLike) else self.output
            self.output = [*(given or ()), *self.display_config.outputs()]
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
        self.task = as_task(self.task)
        self.users = Users(self.user_model, self.max_turns, self.metrics)
        if self.repeats is not None:
            check_repeats(self.repeats)
        if self.ray_address is not None:
            require("ray", "ray")
            if self.batch or not (isinstance(self.ray_address, str) and self.ray_address):
                raise InputError("Give Ray's address, or `local`. A batch run can't use Ray.")
        if self.batch:
            from adjudge.runner.batched import check_batch

            check_batch(self.metrics, self.max_cost)
        self._gate = self.gate or Gate()
        if self._gate.fail_on_new_failure and self.baseline is None:
            raise InputError("To fail on a new failure, give a baseline.")
        if hasattr(self.test_cases, "located"):
            self.test_cases = WithBlanks(self.test_cases)
        else:
            self.test_cases = Converted(self.test_cases)
            if self.keep_results:
                self.test_cases = list(self.test_cases)
        if not (self.metrics or self.task) and not any(case.checks for case in self._rereadable()):
            raise InputError("Give at least one metric, or cases that have `checks`.")
        self.slice_by = as_columns(self.slice_by)
        self.scorer = Scorer(
            self.metrics,
            width=self.width,
            repeats=self.repeats,
            skip_missing=self.skip_missing,
            task=self.task,
            users=self.users,
        )
        self.secrets = self.scorer.secrets()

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
        recorder = Recorder(
            self.scorer.definitions,
            identifier=self.identifier,
            hyperparameters=self.hyperparameters or {},
            variant=self.variant,
            slice_by=self.slice_by,
            decide=partial(self._decide, baseline),
            output=self.output,
            save=self.save,
            display=self.shown,
            total=await self._preflight(),
            sinks=self.sinks,
            keep_results=self.keep_results or baseline is not None,
            secrets=self.secrets,
        )
        with recorder:
            await self._score(recorder)
            recorder.stopped = self.scorer.stopped
        return recorder.run if self.keep_results else replace(recorder.run, test_results=[])

    def load_baseline(self) -> ScoreTable:
        """Raise if the baseline can't be used. G-Eval takes its steps from it."""
        from adjudge.runner.baseline import lend_steps, load_baseline

        assert self.baseline is not None
        header = EvaluationResult(identifier=self.identifier, metrics=self.scorer.definitions())
        baseline = load_baseline(self.baseline, header, self._rereadable(), self._gate.force)
        lend_steps(baseline.run.metrics, self.scorer.metrics)
        return baseline

    def _rereadable(self) -> Iterable[Case]:
        """The cases, or none if they can be read only once."""
        return () if getattr(self.test_cases, "once", False) else self.test_cases

    def _decide(self, baseline: ScoreTable | None, run: EvaluationResult) -> GateResult:
        if baseline is None or run.stopped:
            return self._gate.decide(run)
        from adjudge.analysis.compare import PairedRuns

        return PairedRuns(baseline, run, self._gate.force).verdict(self._gate)

    async def _preflight(self) -> int | None:
        """Raise for bad input. Return the number of cases, unless they can be read only once."""
        total = None
        if not getattr(self.test_cases, "once", False):
            cases = located(self.test_cases)
            cases = cases if self.task is None else self.users.with_placeholders(cases)
            check = partial(check_cases, cases, self.metrics, self.skip_missing)
            total = check() if isinstance(self.test_cases, list) else await in_thread(check)
            check_columns(self.test_cases, self.slice_by)
        if self.users.needs_llm:
            await self.users.llm().prepare()
        await prepare(self.metrics)
        return total

    async def _score(self, recorder: Recorder) -> None:
        limits = Limits(self.width, self.requests_per_minute, self.max_cost)
        pause = self.async_config.throttle_value if self.async_config else 0
        cases, contexts = self.test_cases, MissingContexts(self.scorer, recorder)

        async def score_all(width: int) -> None:
            if self.ray_address:
                from adjudge.runner.cluster.driver import Driver

                driver = Driver(self.scorer)
                await driver.run(self.ray_address, cases, contexts.record, width=width, pause=pause)
            else:
                await run_jobs(cases, self.scorer.score, contexts.record, width=width, pause=pause)
            await run_jobs(contexts.to_rescore(), contexts.rescore, recorder.add, width=width)

        with using(cache=self.cache), within(limits), less_garbage_collection():
            if self.batch:
                from adjudge.runner.batched import in_batches

                await in_batches(self.scorer, score_all, self.shown)
            else:
                await score_all(self.width)

    @property
    def shown(self) -> bool:
        return bool(self.display or (self.display is None and sys.stderr and sys.stderr.isatty()))
