"""Score the queue's traces into the run store, each of them once."""

from __future__ import annotations

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from adjudge._internal.call_options import using
from adjudge._internal.loop import in_thread
from adjudge.errors import InputError, JudgeError, OutputError, describe
from adjudge.gate import Gate
from adjudge.metrics._core.base import BaseMetric
from adjudge.models.calling.limits import Limits, within
from adjudge.models.chat import BadReplyError, RejectedError
from adjudge.monitor.queue import MAX_TRACE_BYTES, Progress, Trace, TraceQueue
from adjudge.report.terminal import say
from adjudge.results import Status, TestResult
from adjudge.runner.recorder import Recorder
from adjudge.runner.run import DEFAULT_CONCURRENCY
from adjudge.runner.schedule import run_jobs, with_background
from adjudge.runner.scorer import Scorer
from adjudge.store import StoredRun, database
from adjudge.store.expiry import expire_runs
from adjudge.test_case import Case, LLMTestCase
from adjudge.transcript import case_from_trace

RUN_SECONDS = 3600
"""A run holds an hour's results: small enough to open quickly, and one point of a chart."""
PAUSE_SECONDS = 60
TRACE_SECONDS = 1800
"""A metric that hangs must not keep its run open for ever."""
OUTAGE_TRACES = 5
"""If the judge fails this many traces and answers none between, it is taken to be down."""
_POLL_SECONDS = 0.25
_YIELD_SECONDS = 2
"""Senders go first, but can't hold scoring up for longer than this at a time."""
_DAY = 86_400


@dataclass(kw_only=True)
class Monitor:
    """Scores traces as they finish. A trace that can't be scored just now stays in the queue.

    Args:
        queue: The traces.
        metrics: Ready to use.
        name: Of the stored runs.
        hyperparameters: Kept with them.
        gate: Gives each run its verdict.
        max_concurrent: How many measurements are under way at once.
        requests_per_minute: The most requests to send to the judges.
        max_cost: The most to spend in a UTC day, in US dollars, however often it is restarted.
        repeats: How many times each trace is judged.
        cache: Use the reply cache.
        keep_days: Delete this monitor's runs once they are this old.
        on_result: Called with each result as it is recorded.
    """

    queue: TraceQueue
    metrics: Sequence[BaseMetric]
    name: str
    hyperparameters: Mapping[str, Any] = field(default_factory=dict)
    gate: Gate = field(default_factory=Gate)
    max_concurrent: int = DEFAULT_CONCURRENCY
    requests_per_minute: float | None = None
    max_cost: float | None = None
    repeats: int | None = None
    cache: bool = True
    keep_days: float | None = None
    on_result: Callable[[TestResult], object] = lambda result: None

    def __post_init__(self) -> None:
        self.limits()  # Refuses bad ones before any trace is accepted.
        self.paused: str | None = None
        self.counts = dict.fromkeys(("scored", "errors", "ignored"), 0)
        """Of the traces since the start. One with no model or tool call is ignored."""

    def limits(self) -> Limits:
        return Limits(self.max_concurrent, self.requests_per_minute, self.max_cost)

    def health(self) -> dict[str, Any]:
        status = "paused" if self.paused else "ok"
        return {"status": status, "waiting": self.queue.waiting, **self.counts}

    async def run(self) -> None:
        """Score until cancelled."""
        while True:
            try:
                await in_thread(self._recover)
                stopped = await _Hour(self).score()
            except (OutputError, sqlite3.Error) as error:
                stopped = describe(error)
            if stopped:
                if stopped != self.paused:
                    say(f"Scoring is paused, and traces wait in the queue. {stopped}", "yellow")
                self.paused = stopped
                await asyncio.sleep(PAUSE_SECONDS)

    def _recover(self) -> None:
        """A kill may come after a result is stored and before its trace leaves the queue."""
        progress, results = self.queue.progress(), []
        with suppress(InputError):  # There is no such run, or no longer.
            stored = StoredRun(database.runs_dir() / f"{progress.run_id}{database.SUFFIX}")
            results = stored.pick(range(progress.results, stored.last_index + 1))
        today = int(time.time() // _DAY)
        spent = sum(data.evaluation_cost or 0 for one in results for data in one.metrics_data)
        spent = spent + progress.spent if progress.day == today else 0
        self.queue.finish((str(result.id) for result in results), Progress("", 0, today, spent))
        self.queue.give_back()
        if self.keep_days is not None:
            expire_runs(self.name, self.keep_days)


class _TraceScorer(Scorer):
    """Notes the traces whose error may be the judge's own trouble, and so may pass."""

    @cached_property
    def unreached(self) -> dict[str | None, str]:
        """The error, by trace id."""
        return {}

    def note_error(self, case: Case, error: Exception) -> None:
        super().note_error(case, error)
        if isinstance(error, JudgeError) and not isinstance(error, BadReplyError | RejectedError):
            self.unreached[case.id] = describe(error)


class _Hour:
    """Scoring until the hour ends or a judge can't go on. Its run opens with its first result."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.queue = monitor, monitor.queue
        self.ends = (time.time() // RUN_SECONDS + 1) * RUN_SECONDS
        self.scorer = _TraceScorer(
            monitor.metrics,
            width=monitor.max_concurrent,
            repeats=monitor.repeats,
            skip_missing=True,
        )
        self.recorder = Recorder(
            self.scorer.definitions,
            identifier=monitor.name,
            hyperparameters={"monitor": True, **monitor.hyperparameters},
            decide=monitor.gate.decide,
            save=True,
            keep_results=False,
            secrets=self.scorer.secrets(),
        )
        self.progress, self.limits = self.queue.progress(), monitor.limits()
        if self.limits.budget:
            self.limits.budget.spent = self.progress.spent
        self.finished: list[str] = []
        self.held: dict[str, TestResult] = {}
        """Errors that wait to learn whether the judge is down."""
        self.retried: set[str] = set()
        self.closing = ExitStack()

    async def score(self) -> str | None:
        """Returns why it stopped early, if it did."""
        width = self.monitor.max_concurrent
        with using(cache=self.monitor.cache), within(self.limits), self.closing:
            try:
                work = run_jobs(
                    self._due(), self._score, self._receive, width=width, ahead=math.inf
                )
                await with_background(work, self._keep_settling())
            finally:
                self._settle()
        if self.limits.budget and self.limits.budget.spent is None:
            raise InputError(self.scorer.stopped or "--max-cost needs a model with known prices.")
        return self.scorer.stopped

    async def _due(self) -> AsyncIterator[str]:
        while time.time() < self.ends and not self.scorer.stopped:
            patience = time.monotonic() + _YIELD_SECONDS
            while self.queue.receiving.locked() and time.monotonic() < patience:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            for id in (ids := self.queue.take(self.monitor.max_concurrent)):
                yield id
            await asyncio.sleep(0 if ids else _POLL_SECONDS)

    async def _score(self, index: int, id: str) -> tuple[str, TestResult | None]:
        trace = self.queue.read(id)
        metadata = _metadata(trace)
        try:
            if trace.too_large:
                raise InputError(f"A trace may be at most {MAX_TRACE_BYTES // 2**20} MiB.")
            if (case := case_from_trace(trace.spans, metadata=metadata)) is None:
                return id, None
        except Exception as error:
            unread = LLMTestCase("", metadata=metadata, trace=trace.spans)
            return id, self.scorer.failed(index, unread, describe(error))
        try:
            return id, await asyncio.wait_for(self.scorer.score(index, case), TRACE_SECONDS)
        except TimeoutError:
            return id, self.scorer.failed(index, case, f"No score in {TRACE_SECONDS:,} seconds.")

    def _receive(self, scored: tuple[str, TestResult | None]) -> None:
        id, result = scored
        if result is None:
            self.monitor.counts["ignored"] += 1
            self.finished.append(id)
        elif result.status is Status.ERROR and self.scorer.stopped:
            pass  # No fault of the trace's, which stays in the queue.
        elif why := self.scorer.unreached.pop(id, None):
            self.held[id] = result
            if len(self.held) >= OUTAGE_TRACES:
                self.scorer.stopped = why
        else:
            self._record(id, result)
            if any(data.evaluation_model for data in result.metrics_data):
                self._release_held()

    def _release_held(self) -> None:
        """The judge answers, so each is tried once more, and then its error stands."""
        for id, result in self.held.items():
            if id in self.retried:
                self._record(id, result)
            else:
                self.retried.add(id)
                self.queue.give_back(id)
        self.held.clear()

    def _record(self, id: str, result: TestResult) -> None:
        if not self.recorder.count:
            self._open()
        self.monitor.on_result(self.recorder.add(replace(result, index=self.recorder.count)))
        self.monitor.counts["errors" if result.status is Status.ERROR else "scored"] += 1
        self.monitor.paused = None
        self.finished.append(id)

    def _open(self) -> None:
        self.recorder.open()
        self.closing.callback(self.recorder.close)
        self.progress = self.progress._replace(run_id=self.recorder.run.run_id)
        self.queue.finish([], self.progress)

    async def _keep_settling(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._settle()

    def _settle(self) -> None:
        """Commit the results, and only then take their traces out of the queue."""
        budget, store = self.limits.budget, self.recorder.store
        progress = self.progress._replace(spent=(budget and budget.spent) or self.progress.spent)
        if self.recorder.count and not (store and store.flush()):
            self.queue.finish([], progress)
            raise OutputError("The results can't be saved.")
        progress = progress._replace(results=self.recorder.count)
        if self.finished or progress != self.progress:
            self.queue.finish(self.finished, progress)
        self.finished, self.progress = [], progress


def _metadata(trace: Trace) -> dict[str, Any]:
    root = min(trace.spans, key=lambda span: (span.parent_id is not None, span.start))
    metadata: dict[str, Any] = {"id": trace.id, "span_id": root.id}
    with suppress(ValueError, OverflowError, OSError):
        started = datetime.fromtimestamp(root.start, UTC)
        metadata["started_at"] = started.isoformat(timespec="milliseconds")
    if root.parent_id is not None:
        metadata["root_missing"] = True
    return metadata
