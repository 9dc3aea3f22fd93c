"""Trace data, and the hook through which `adjudge.tracing` sees our own work."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MAX_SPANS = 1000
"""Kept for one case."""
OMITTED = "omitted"
"""The kind of the span that stands for those past the limit."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """One finished step of a trace."""

    id: str
    parent_id: str | None = None
    name: str
    kind: str = "function"
    """Such as `agent`, `tool`, `retriever`, `llm`, `metric`, `judge` or `refinement`."""
    start: float = 0.0
    """In seconds since the epoch."""
    duration: float = 0.0
    input: str | None = None
    output: str | None = None
    error: str | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)


class ScoredSpan(NamedTuple):
    """A span that is to be scored by itself."""

    name: str
    metrics: Sequence[Any]
    case: Any
    """A test case, or the exception that left the span without one."""
    span: str | None = None
    """Its id."""


class Recording:
    """Collects what tracing sees of one case. Outside a recording, no span is kept."""

    _token: Token[Recording | None]

    def __init__(self) -> None:
        self.opened = 0
        self.spans: list[Span] = []
        self.instrumented: dict[int, tuple[Any, Any]] = {}
        """By id, the spans of OpenTelemetry's SDK, each with the observed call around it."""
        self.parts: list[ScoredSpan] = []
        self.fields: dict[str, Any] = {}
        """Case fields that the application set through `update_current_trace`."""
        self.traces_tools = False
        """Whether every tool is known to be observed."""
        self.tool_defaults: dict[str, Any] = {}
        """By name, the default arguments of each observed tool that was called and has any."""
        self.retrieved = False
        """Whether the application gave a context, in its reply or its trace."""
        self.stray: str | None = None
        """A call that should have been scored, and may be this case's, but had no recording."""
        self.metrics: list[Any] = []
        """For the whole case, given through `update_current_trace`."""
        self.answer: str | None = None
        """Outside a run, what the last outermost observed call returned."""
        self.latency: float | None = None
        """The application's time, if it ran before the run did."""

    def take_over(self, other: Recording) -> None:
        """Move what the other has collected here, and leave it empty."""
        for name, empty in vars(Recording()).items():
            setattr(self, name, getattr(other, name))
            setattr(other, name, empty)

    def __enter__(self) -> Recording:
        self._token = _recording.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _recording.reset(self._token)


_recording: ContextVar[Recording | None] = ContextVar("adjudge_recording", default=None)
current_recording = _recording.get
awaiting_task: set[Recording] = set()
"""Of the cases whose application is running now."""


def report_stray(name: str) -> None:
    """Nothing tells whose call this was, so no case that is under way may pass without it."""
    for recording in tuple(awaiting_task):
        recording.stray = name


OpenSpan = AbstractContextManager[dict[str, Any]]
opener: Callable[[str, str], OpenSpan] | None = None
open_facts: ContextVar[dict[str, Any] | None] = ContextVar("adjudge_span_facts", default=None)
"""The dict of the innermost such block."""


def span(name: str, kind: str) -> OpenSpan:
    """Trace a block, if tracing is on. What is put in the dict becomes the span's attributes."""
    return nullcontext({}) if opener is None else opener(name, kind)


def note_model(provider: str | None, model: str) -> None:
    """Say which model the judge's span that is open now is calling."""
    if (facts := open_facts.get()) is not None and "question" in facts:
        facts["called"] = provider, model
