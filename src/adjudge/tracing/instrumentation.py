"""Let the spans of any OpenTelemetry instrumentation join the case whose application is running.

A span processor would not do: an instrumentation may have a tracer provider that nothing else
can reach, or none, and a processor can't be taken off again. So three public methods are wrapped
while an application runs.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any

from adjudge._internal.threads import POOLS, Wrap, following
from adjudge.spans import MAX_SPANS, Recording, Span, awaiting_task, current_recording
from adjudge.tracing.capture import Capture
from adjudge.tracing.live_span import current_span
from adjudge.transcript import from_sdk_span
from adjudge.transcript.tree import JUDGING

GRACE = 0.5
"""Seconds to wait for spans that end after the reply, as LlamaIndex's do."""
_MAX_ATTRIBUTES = 10_000  # The SDK's 128 would cut a long list of messages.


def running(recording: Recording) -> AbstractContextManager[None]:
    """Mark a case's application as running, and record the spans that it starts meanwhile."""
    return following(recording, (POOLS, *_wraps()))


@cache
def _wraps() -> Sequence[Wrap]:
    try:
        from opentelemetry.sdk import trace as sdk
        from opentelemetry.trace import ProxyTracer
    except ImportError:
        return ()
    return (
        (sdk.Span, "start", _start),
        (ProxyTracer, "start_span", _without_provider),
        (ProxyTracer, "start_as_current_span", _without_provider),
    )


def _start(start: Callable[..., None], span: Any, /, *args: Any, **kwargs: Any) -> None:
    start(span, *args, **kwargs)
    observed, scope = current_span(), span.instrumentation_scope
    if (scope and scope.name == "adjudge") or (observed and observed.kind in JUDGING):
        return
    recording = current_recording()
    if recording is None and span.parent:  # On a thread that has only OpenTelemetry's context.
        owners = (one for one in tuple(awaiting_task) if span.parent.span_id in one.instrumented)
        recording = next(owners, None)
    if recording is not None and recording in awaiting_task:
        recording.opened += 1
        if recording.opened <= MAX_SPANS:
            recording.instrumented[span.context.span_id] = span, observed


def _without_provider(start: Callable[..., Any], tracer: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Where the program has set no tracer provider, a case's spans get one that exports nothing."""
    from opentelemetry import trace

    unset = isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    if unset and current_recording() in awaiting_task:
        return getattr(_own_tracer(), start.__name__)(*args, **kwargs)
    return start(tracer, *args, **kwargs)


@cache
def _own_tracer() -> Any:
    from opentelemetry.sdk.trace import SpanLimits, TracerProvider, sampling

    limits = SpanLimits(max_span_attributes=_MAX_ATTRIBUTES)
    provider = TracerProvider(sampling.ALWAYS_ON, shutdown_on_exit=False, span_limits=limits)
    return provider.get_tracer("application")


async def spans_ended(recording: Recording) -> None:
    """Wait until the instrumentation's spans have ended, for at most `GRACE`."""
    deadline = time.monotonic() + GRACE
    while time.monotonic() < deadline:
        if all(span.end_time for span, _ in tuple(recording.instrumented.values())):
            return
        await asyncio.sleep(0.01)


def take_spans(recording: Recording) -> list[Span]:
    """Take the instrumentation's spans from a recording: whole, but without keys."""
    started, recording.instrumented = dict(recording.instrumented), {}
    capture, taken = cache(Capture), []
    for span, observed in started.values():
        read = from_sdk_span(span)
        parent = started.get(span.parent.span_id) if span.parent else None
        # Of the observed call around it and its own parent, the one that began later is inside.
        if observed and (parent is None or parent[0].start_time / 1e9 < observed.start):
            read = replace(read, parent_id=observed.id)
        hidden = observed.capture if observed else capture()
        texts = {name: getattr(read, name) for name in ("input", "output", "error")}
        safe: dict[str, Any] = {n: hidden.text(t, whole=True) for n, t in texts.items() if t}
        taken.append(replace(read, **safe))
    return taken
