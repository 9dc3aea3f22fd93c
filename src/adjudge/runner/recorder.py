"""The lifecycle of every run: open it, add results as they finish, and close it with a verdict."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from adjudge._internal.secrets import Secrets
from adjudge.analysis.summary import Tally
from adjudge.errors import OutputError, describe
from adjudge.gate import Gate, GateResult
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult, MetricDefinition, Sink, Variant
from adjudge.runner.schedule import InputOrder

if TYPE_CHECKING:
    from adjudge.report.terminal import TerminalReport
    from adjudge.store import RunWriter

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(eq=False)
class Recorder:
    """Records one run. As a context manager it opens and closes it, however the block ends.

    Secrets are hidden here, before anything else sees a result. The store and the terminal get
    each result at once. Files and `sinks` get them in input order.

    Args:
        definitions: Gives the run's metrics. It is asked again, as G-Eval writes its steps.
        identifier: The run's name.
        hyperparameters: Kept with the run.
        variant: Its place in an experiment.
        slice_by: Tags or metadata columns to summarise it by.
        decide: Gives the verdict on the finished run. By default, the default gate's.
        output: Files to write.
        save: Keep the run in the store.
        display: Show progress and the summary.
        total: The number of results to expect, if it is known.
        sinks: Other receivers of the results.
        keep_results: Whether the finished run holds its results.
        secrets: Those known beforehand. By default, the environment's.
    """

    definitions: Callable[[], list[MetricDefinition]]
    _: KW_ONLY
    identifier: str | None = None
    hyperparameters: Mapping[str, Any] = field(default_factory=dict)
    variant: Variant | None = None
    slice_by: Sequence[str] = ()
    decide: Callable[[EvaluationResult], GateResult] = field(default=Gate().decide)
    output: Paths = ()
    save: bool = False
    display: bool = False
    total: int | None = None
    sinks: Sequence[Sink] = ()
    keep_results: bool = True
    secrets: Secrets = field(default_factory=Secrets)

    def __post_init__(self) -> None:
        self.stopped: str | None = None
        """Set it to why the run ends early."""
        self.store: RunWriter | None = None
        self._terminal: TerminalReport | None = None
        self.drafts: dict[int, TestResult] = {}
        """By index, the results that may still be replaced."""
        self._ordered, self._immediate = list(self.sinks), list[Sink]()
        if self.output:
            from adjudge.report import writer_for

            paths = [self.output] if isinstance(self.output, str | os.PathLike) else self.output
            self._ordered += map(writer_for, paths)
        if self.save:
            from adjudge.store import RunWriter

            self.store = RunWriter()
            self._immediate.append(self.store)
        if self.display:
            from adjudge.report.terminal import TerminalReport, VariantReport

            self._terminal = (VariantReport if self.variant else TerminalReport)(self.total)
            self._immediate.append(self._terminal)
        self._opened: list[Sink] = []
        self._unwritten: list[OutputError] = []
        self._tally, self._order = Tally(self.slice_by), InputOrder[TestResult]()
        self.count = 0
        """Of the results so far."""

    def open(self, elapsed: float = 0) -> None:
        """Start the run, `elapsed` seconds ago. Raises if a file can't be written."""
        self._started = time.perf_counter() - elapsed
        self.run = EvaluationResult(
            identifier=self.identifier,
            hyperparameters=self.hyperparameters,
            variant=self.variant,
            metrics=self.definitions(),
            planned=self.total,
        )
        """The run's header, and after `close` the finished run."""
        self.run = self.secrets.data(self.run)
        try:
            for sink in (*self._ordered, *self._immediate):
                sink.open(self.run)
                self._opened.append(sink)
        except BaseException as error:
            self.stopped = describe(error)
            self.close()
            raise

    def add_draft(self, result: TestResult) -> None:
        """Store a result that `add` may yet replace. If it doesn't, the draft stands."""
        self.drafts[result.index] = result
        if self.store:
            self.store.add(Secrets(self.secrets).data(result))
        if self._terminal:
            self._terminal.advance(1)

    def add(self, result: TestResult) -> TestResult:
        """Record a result, and return it as recorded. Indexes count from 0, in any order."""
        result = Secrets(self.secrets).data(result)
        self.count += 1
        self._tally.add(result)
        # Now and then, so that what a killed run has written holds G-Eval's steps.
        if self._opened and self.count.bit_count() == 1:
            self.run.metrics[:] = self.secrets.data(self.definitions())
        drafted = self.drafts.pop(result.index, None) is not None
        if self.store:
            self.store.add(result, replaces=drafted)
        if self._terminal:
            self._terminal.advance(0 if drafted else 1)
            self._terminal.add(result)
        for ready in self._order.put(result.index, result):
            self._hand_on(ready)
        return result

    def close(self) -> EvaluationResult:
        """Finish every file and give the run. If a file failed, raise only after all the rest."""
        with ExitStack() as closing:
            closing.callback(self._close_sinks)
            closing.callback(self._conclude)
            for draft in tuple(self.drafts.values()):
                self.add(draft)
            for result in self._order.rest():
                self._hand_on(result)
        if self._unwritten:
            error = OutputError(" ".join(map(str, self._unwritten)))
            error.run = self.run
            raise error from self._unwritten[0].__cause__
        return self.run

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            interrupted = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
            self.stopped = "Interrupted." if interrupted else describe(error)
        self.close()

    def _hand_on(self, result: TestResult) -> None:
        if self.keep_results:
            self.run.test_results.append(result)
        for sink in tuple(self._ordered):
            try:
                sink.add(result)
            except OutputError as error:
                self._unwritten.append(error)
                self._ordered = [other for other in self._ordered if other is not sink]
                self._opened = [other for other in self._opened if other is not sink]

    def _conclude(self) -> None:
        self.run = replace(
            self._tally.onto(self.run),
            duration=time.perf_counter() - self._started,
            stopped=self.stopped and self.secrets.text(self.stopped),
            metrics=self.secrets.data(self.definitions()),
        )
        self.run = replace(self.run, gate=self.decide(self.run))

    def _close_sinks(self) -> None:
        """Each is closed even if another raises."""

        def close(sink: Sink) -> None:
            try:
                sink.close(self.run)
            except OutputError as error:
                self._unwritten.append(error)

        with ExitStack() as closing:
            for sink in reversed(self._opened):
                closing.callback(close, sink)
