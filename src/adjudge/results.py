"""What scoring gives back. Every record is frozen, and a failure is never a number."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from adjudge.spans import Span
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase
from adjudge.usage import Usage

BLANK_ANSWER = "The answer is blank."

_CASE_FIELDS = {*LLMTestCase.__dataclass_fields__, *ConversationalTestCase.__dataclass_fields__}


class Status(StrEnum):
    SCORED = "scored"
    NOT_APPLICABLE = "not_applicable"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a case: `case.<field>[index][start:end]`, with no index for a text field."""

    text: str
    field: str | None = None
    index: int | None = None
    start: int | None = None
    end: int | None = None

    @property
    def id(self) -> str | None:
        """Of the turn or step that holds it, such as `turns.3`. See `adjudge.transcript`."""
        return self.field if self.index is None else f"{self.field}.{self.index}"


@dataclass(frozen=True, slots=True)
class Evidence(Passage):
    """A passage and the verdict on it.

    Attributes:
        text: The passage.
        field: The case's field that it stands in.
        index: The position in that field, if that is a list.
        start: The offset of its first character there.
        end: The offset just past its last.
        verdict: The judge's label, such as "unsupported".
        ok: Whether the verdict is the good one; `None` if the passage is left out of the score.
        probability: Of the good verdict, where the judge gives one.
        reason: Why, where the judge says.
        quote: The words of the context that the verdict rests on.
    """

    verdict: str = ""
    ok: bool | None = None
    probability: float | None = None
    reason: str = ""
    quote: str | None = None


@dataclass(frozen=True, slots=True)
class Repeats:
    """The separate scores behind a repeated measurement."""

    scores: tuple[float, ...]
    spread: float
    """Their standard deviation."""
    passed: int
    unstable: bool
    """The verdict was not the same every time."""


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricResult:
    """The result of one metric on one case.

    Attributes:
        name: The metric's name.
        status: Scored, not applicable, or an error.
        score: From 0 to 1, and 1 is good. `None` unless it was scored.
        threshold: The lowest score that passes.
        strict_mode: Whether the score could only be 0 or 1.
        success: `None` when not applicable, and `False` for an error.
        report_only: The score is shown, but decides neither its case nor the gate.
        reason: Why it got this score, or none.
        error: What went wrong, for an error.
        evidence: The verdict on each passage. `offending` has the bad ones.
        details: JSON values particular to the metric, such as the path through a graph.
        notes: Anything unusual in how it was judged, such as a fallback.
        repeats: Each score and their spread, if it was judged several times.
        evaluation_model: The judge that answered.
        evaluation_cost: In US dollars. `None` is unknown, not free.
        calls: The requests sent to the judge.
        cached_calls: The replies taken from the cache.
        input_tokens: The tokens that the judge read.
        output_tokens: The tokens that it wrote.
        latency: In seconds.
    """

    name: str
    status: Status
    score: float | None = None
    threshold: float = 0.5
    strict_mode: bool = False
    success: bool | None = None
    report_only: bool = False
    reason: str | None = None
    error: str | None = None
    evidence: tuple[Evidence, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    repeats: Repeats | None = None
    evaluation_model: str | None = None
    evaluation_cost: float | None = 0.0
    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    latency: float = 0.0

    @classmethod
    def failed(cls, name: str, threshold: float, error: str) -> MetricResult:
        """Make the result of an error that came before the metric could start.

        Args:
            name: The metric's name.
            threshold: Its threshold.
            error: What went wrong.
        """
        return cls(name=name, status=Status.ERROR, threshold=threshold, success=False, error=error)

    @property
    def usage(self) -> Usage:
        """Its calls, tokens and cost, as one record."""
        tokens = self.input_tokens, self.output_tokens
        return Usage(self.calls, *tokens, self.evaluation_cost, self.cached_calls)

    @property
    def offending(self) -> list[Evidence]:
        """The passages that count against the score."""
        return [item for item in self.evidence if item.ok is False]


def usage_fields(usage: Usage) -> dict[str, Any]:
    """The arguments of `MetricResult` that hold this usage."""
    counts = ("calls", "cached_calls", "input_tokens", "output_tokens")
    return {name: getattr(usage, name) for name in counts} | {"evaluation_cost": usage.cost}


@dataclass(frozen=True, slots=True, kw_only=True)
class TestResult:
    """The result of every metric on one case. It has the case's fields too: `result.input`.

    Attributes:
        index: The case's position in the run, from 0.
        id: The case's id, if it has one.
        name: Its name in reports.
        success: There is no `failure` and no error, and no metric failed that decides the case.
        failure: Why the case fails whatever its scores, such as a blank answer.
        must_pass: The gate fails unless this case passes.
        test_case: The case, with any answer that the run got for it.
        metrics_data: A result for each metric.
        latency: The application's own, in seconds, if the run called it.
        spans: The case's trace, with the spans of its metrics and judges.
        user_usage: What playing the user took, in a conversation that the run played.
    """

    __test__ = False

    index: int
    id: str | None
    name: str
    success: bool
    failure: str | None = None
    must_pass: bool = False
    test_case: Case
    metrics_data: list[MetricResult]
    latency: float | None = None
    spans: tuple[Span, ...] = ()
    user_usage: Usage | None = None

    @property
    def status(self) -> Status:
        """An error if any metric had one; not applicable if nothing decided the case."""
        states = {data.status for data in self.metrics_data if data.error or not data.report_only}
        if self.failure:
            states.add(Status.SCORED)
        worst = (state for state in (Status.ERROR, Status.SCORED) if state in states)
        return next(worst, Status.NOT_APPLICABLE)

    @property
    def conversational(self) -> bool:
        """Whether the case is a conversation."""
        return isinstance(self.test_case, ConversationalTestCase)

    def result_of(self, metric: str) -> MetricResult | None:
        """Return one metric's result.

        Args:
            metric: Its name in the results, such as "Faithfulness".
        """
        return next((result for result in self.metrics_data if result.name == metric), None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "test_case":
            raise AttributeError(name)
        if name in _CASE_FIELDS:  # Those of the other kind of case are `None`.
            return getattr(self.test_case, name, None)
        return getattr(self.test_case, name)
