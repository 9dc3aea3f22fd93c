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
    """A passage and the verdict on it."""

    verdict: str = ""
    ok: bool | None = None
    """Whether the verdict is the good one; `None` if the passage is left out of the score."""
    probability: float | None = None
    """Of the good verdict, where the judge gives one."""
    reason: str = ""
    quote: str | None = None
    """The words of the context that the verdict rests on."""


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
    """One metric on one case. Only a scored result has a score: 0 to 1, and 1 is good."""

    name: str
    status: Status
    score: float | None = None
    threshold: float = 0.5
    strict_mode: bool = False
    success: bool | None = None
    """`None` when not applicable, and `False` for an error."""
    report_only: bool = False
    """The score is shown, but decides neither its case nor the gate."""
    reason: str | None = None
    error: str | None = None
    evidence: tuple[Evidence, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values particular to the metric, such as the path through a graph."""
    notes: tuple[str, ...] = ()
    repeats: Repeats | None = None
    evaluation_model: str | None = None
    evaluation_cost: float | None = 0.0
    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    latency: float = 0.0
    """In seconds."""

    @classmethod
    def failed(cls, name: str, threshold: float, error: str) -> MetricResult:
        """An error that came before the metric could start."""
        return cls(name=name, status=Status.ERROR, threshold=threshold, success=False, error=error)

    @property
    def usage(self) -> Usage:
        tokens = self.input_tokens, self.output_tokens
        return Usage(self.calls, *tokens, self.evaluation_cost, self.cached_calls)

    @property
    def offending(self) -> list[Evidence]:
        """The passages that count against the score."""
        return [item for item in self.evidence if item.ok is False]


@dataclass(frozen=True, slots=True, kw_only=True)
class TestResult:
    """Every metric on one case. The case's fields can be read here too: `result.input`."""

    __test__ = False

    index: int
    id: str | None
    name: str
    success: bool
    """There is no `failure` and no error, and no metric failed that decides the case."""
    failure: str | None = None
    """Why the case fails whatever its scores, such as a blank answer."""
    must_pass: bool = False
    """The gate fails unless this case passes."""
    test_case: Case
    metrics_data: list[MetricResult]
    latency: float | None = None
    """The application's own, in seconds, if the run called it."""
    spans: tuple[Span, ...] = ()
    user_usage: Usage | None = None
    """What playing the user took, in a conversation that the run played."""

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
        return isinstance(self.test_case, ConversationalTestCase)

    def result_of(self, metric: str) -> MetricResult | None:
        return next((result for result in self.metrics_data if result.name == metric), None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "test_case":
            raise AttributeError(name)
        if name in _CASE_FIELDS:  # Those of the other kind of case are `None`.
            return getattr(self.test_case, name, None)
        return getattr(self.test_case, name)
