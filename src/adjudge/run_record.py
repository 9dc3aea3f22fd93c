"""A whole run: what was measured, its results and their summary."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Protocol

from adjudge._internal.lazy import load
from adjudge.gate import Gate, GateResult
from adjudge.results import TestResult
from adjudge.usage import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricDefinition:
    """Enough to tell whether two runs measured the same thing. It never holds a key."""

    name: str
    kind: str
    """The metric's class."""
    judge: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The constructor's arguments as JSON values, G-Eval's steps among them."""
    scoring_version: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    """How results ended. `scored`, `not_applicable` and `errors` add up to `total`."""

    total: int = 0
    scored: int = 0
    passed: int = 0
    not_applicable: int = 0
    errors: int = 0
    pass_rate: float | None = None
    """Among those scored."""

    def __str__(self) -> str:
        parts = [f"{self.scored:,} of {self.total:,} scored"]
        if self.not_applicable:
            parts.append(f"{self.not_applicable:,} not applicable")
        if self.errors:
            parts.append(f"{self.errors:,} error{'s' * (self.errors != 1)}")
        return ", ".join(parts)


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricSummary(Counts):
    mean: float | None = None
    interval: tuple[float, float] | None = None
    """A 95% interval for the mean."""
    unstable: int = 0
    """Cases whose verdict changed between repeats."""
    report_only: bool = False
    judges: dict[str, int] = field(default_factory=dict)
    """How many results each model answered. A fallback shows here, unlike in the definition."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice:
    """The cases of a run that have one tag, or one value in a metadata column."""

    column: str
    value: str
    cases: int
    pass_rate: float | None
    means: dict[str, float]
    """By metric name."""
    worse: list[str]
    """The metrics, or `pass rate`, in which it is significantly worse than the other cases."""

    @property
    def name(self) -> str:
        return f"{self.column}: {self.value}"


@dataclass(frozen=True, slots=True)
class Variant:
    """A run's place in an experiment."""

    experiment: str
    """The experiment's id."""
    number: int
    """From 1 to `count`."""
    count: int
    settings: Mapping[str, Any]
    """Its prompt and model, or its task and parameters."""
    by: str | None = None
    """The metric that the experiment is ranked by, if one was named."""


def new_id() -> str:
    """For a run or an experiment. It starts with the time, so ids sort by it."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


@dataclass(frozen=True, slots=True, kw_only=True)
class EvaluationResult:
    """A run: its results, summary and verdict. Its JSON export has the same shape.

    Attributes:
        format: The version of the export's format.
        run_id: The id that finds it in the store.
        started_at: In UTC, as ISO 8601.
        duration: In seconds.
        identifier: The name that it was given.
        hyperparameters: The settings that it was given to record.
        variant: Its place in an experiment, if it was part of one.
        metrics: Each metric's definition, with its judge and options.
        summary: Each metric's mean, interval and counts, by its name.
        cases: The cases, counted by outcome.
        planned: How many cases the run set out to score, if that was known.
        blank_answers: How many cases failed for a blank answer.
        must_pass_failed: How many must-pass cases did not pass.
        slices: The summary for each group that `slice_by` makes.
        usage: The judges' calls, tokens and cost.
        known_cost: The part of the cost that is known: all of it, unless `usage.cost` is `None`.
        application_cost: What the answers cost, in US dollars, if every case without an error says.
        mean_latency: Of the application, in seconds.
        stopped: Why the run ended early, if it did.
        gate: The verdict that the run ended with. Read `verdict`, which every run has.
        test_results: A result for each case, in input order.
    """

    format: int = 1
    run_id: str = field(default_factory=new_id)
    started_at: str = field(
        default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds")
    )
    duration: float = 0.0
    identifier: str | None = None
    hyperparameters: Mapping[str, Any] = field(default_factory=dict)
    variant: Variant | None = None
    metrics: list[MetricDefinition] = field(default_factory=list)
    summary: dict[str, MetricSummary] = field(default_factory=dict)
    cases: Counts = field(default_factory=Counts)
    planned: int | None = None
    blank_answers: int = 0
    must_pass_failed: int = 0
    slices: list[Slice] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    known_cost: float = 0.0
    application_cost: float | None = None
    mean_latency: float | None = None
    stopped: str | None = None
    gate: GateResult | None = None
    test_results: list[TestResult] = field(default_factory=list, repr=False)

    @property
    def verdict(self) -> GateResult:
        """The stored verdict. A run that has none, or never ended, gets the default gate's."""
        if self.gate and not (self.stopped and self.gate.passed):
            return self.gate
        return Gate().decide(self)

    @property
    def monitored(self) -> bool:
        """Whether it holds traces that `adjudge monitor` scored."""
        return self.hyperparameters.get("monitor") is True

    @property
    def success(self) -> bool:
        """Whether the run passed its gate."""
        return self.verdict.passed

    def passes(self, min_pass_rate: float = 1.0) -> bool:
        """Whether the run would pass its gate with this pass rate needed.

        Args:
            min_pass_rate: The share of the scored cases that must pass.
        """
        verdict = self.verdict
        gate = replace(verdict.gate, min_pass_rate=min_pass_rate)
        return gate.decide(self, verdict.comparison, verdict.refusal).passed

    def judges(self, metric: str | None = None) -> list[str]:
        """The models that answered one metric or any, most used first; else those named for it."""
        used = Counter[str]()
        for name, row in self.summary.items():
            used.update(row.judges if metric in (None, name) else ())
        named = (one.judge for one in self.metrics if one.judge and metric in (None, one.name))
        found = [judge for judge, _ in used.most_common()] or named
        return list(dict.fromkeys(name for judge in found for name in judge.split(", ")))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the run in the format that the extension names.

        Args:
            path: The file. Its extension chooses the format.
        """
        load("adjudge.report:export")(self, path)


class Sink(Protocol):
    """Takes a run's results in input order, each once those before it have finished."""

    def open(self, run: EvaluationResult) -> None:
        """Start, before any work is spent. The run has no results or summary yet."""
        return

    def add(self, result: TestResult) -> None: ...

    def close(self, run: EvaluationResult) -> None:
        """Finish. Called for an interrupted run too, with `run.stopped` set."""
        return
