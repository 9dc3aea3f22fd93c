"""Make one trace of what was recorded of a case, and derive the case's fields from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge.errors import AdjudgeError, InputError
from adjudge.spans import MAX_SPANS, OMITTED, Recording, ScoredSpan, Span
from adjudge.test_case import LLMTestCase, ToolCall
from adjudge.tracing.capture import cut
from adjudge.tracing.instrumentation import take_spans
from adjudge.tracing.updates import PendingSpan
from adjudge.transcript import trace_fields
from adjudge.transcript.tree import children_of

_DERIVED = ("tools_called", "retrieval_context", "retrieved_ids", "system_prompt", "history")
_KINDS_WITH_FIELDS = ("tool", "retriever", "reranker", "llm")
_CLOCK_ERROR = 1e-3


def assemble(recording: Recording) -> dict[str, Any]:
    """Join an instrumentation's spans to the observed ones, and give each scored span its steps.

    Returns the fields that the trace shows. Its input and answer are only guesses.
    """
    joined = take_spans(recording)
    spans = [_nested(span, joined) for span in tuple(recording.spans)]
    fields = _fields(spans + joined, bool(joined), recording.opened <= MAX_SPANS)
    if recording.traces_tools and recording.opened <= MAX_SPANS:
        fields.setdefault("tools_called", [])
    trace = fields.pop("trace", spans + joined)
    recording.spans[: len(spans)] = [
        replace(span, input=cut(span.input), output=cut(span.output), error=cut(span.error))
        for span in trace
    ]
    recording.parts[:] = _with_steps(recording, trace)
    return fields


def with_defaults(calls: list[ToolCall] | None, recording: Recording) -> list[ToolCall] | None:
    """The calls, each with its tool's default arguments if that tool is observed."""
    known = recording.tool_defaults
    return calls and [replace(one, defaults=known.get(one.name, one.defaults)) for one in calls]


def whole_trace(recording: Recording) -> list[Span] | None:
    """The spans that were kept, and then a count of any that were not."""
    spans = list(recording.spans)
    if spans and (lost := recording.opened - MAX_SPANS) > 0:
        end = max(span.start + span.duration for span in spans)
        spans.append(Span(id="", name=f"{lost:,} more steps", kind=OMITTED, start=end + 1))
    return spans or None


def _fields(spans: list[Span], instrumented: bool, complete: bool) -> dict[str, Any]:
    if not (instrumented or any(span.kind in _KINDS_WITH_FIELDS for span in spans)):
        return {}
    found = trace_fields(spans)
    # With spans lost, or with tools that nothing traces, a list of calls would be incomplete.
    if not complete or not (instrumented or found.get("tools_called")):
        found.pop("tools_called", None)
    return found


def _nested(observed: Span, joined: Sequence[Span]) -> Span:
    """An observed call goes inside the framework's span for the tool or retriever that made it.

    Most instrumentation never makes its spans current, so only the times tell.
    """
    end = observed.start + observed.duration - _CLOCK_ERROR
    around = [
        span
        for span in joined
        if span.kind in ("tool", "retriever")
        and span.name == observed.name
        and span.start <= observed.start
        and span.start + span.duration >= end
    ]
    inner = max(around, key=lambda span: span.start, default=None)
    return replace(observed, parent_id=inner.id) if inner else observed


def _with_steps(recording: Recording, trace: Sequence[Span]) -> list[ScoredSpan]:
    """The spans to score, each with what the steps within it show."""
    children = children_of(trace)
    places = {span.id: n for n, span in enumerate(trace)}
    parts = []
    for part in (one for given in tuple(recording.parts) for one in _resolved(given, trace)):
        if part.span in places and not isinstance(part.case, Exception):
            inside = [places[part.span]]
            for n in inside:
                inside += children.get(trace[n].id, ())
            case = _span_case(part.case, [trace[n] for n in inside], recording.opened <= MAX_SPANS)
            calls = with_defaults(case.tools_called, recording)
            steps = [recording.spans[n] for n in inside]
            part = part._replace(case=replace(case, tools_called=calls, trace=steps))
        parts.append(part)
    return parts


def _span_case(given: LLMTestCase | PendingSpan, spans: list[Span], complete: bool) -> LLMTestCase:
    """The case of the first of these spans."""
    found = _fields(spans, isinstance(given, PendingSpan), complete)
    if isinstance(given, PendingSpan):
        own = {"input": spans[0].input or "", "actual_output": spans[0].output}
        return LLMTestCase(**{**own, **found, **given.fields})
    lacking = (name for name in _DERIVED if name in found and getattr(given, name) is None)
    return replace(given, **{name: found[name] for name in lacking})


def _resolved(part: ScoredSpan, trace: Sequence[Span]) -> list[ScoredSpan]:
    """Metrics that were given for a block go to the spans that began in it."""
    if not isinstance(wanted := part.case, PendingSpan):
        return [part]
    spans = [span for span in trace if span.id in wanted.among and wanted.kind in (None, span.kind)]
    if not spans:
        cause = f"No {wanted.kind or 'traced'} span began in the block that has this metric."
        return [part._replace(case=InputError(cause))]
    parts = []
    for span in spans[:1] if wanted.once else spans:
        case = AdjudgeError(f"{span.name} failed: {span.error}") if span.error else wanted
        parts.append(ScoredSpan(span.name, part.metrics, case, span.id))
    return parts
