"""A span while it is open. It ends up in the run's recording, with OpenTelemetry, or both."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from adjudge import spans
from adjudge.errors import describe
from adjudge.results import MetricResult
from adjudge.tracing import export
from adjudge.tracing.capture import Capture
from adjudge.tracing.events import EVENT, evaluation_attributes

_current: ContextVar[LiveSpan | None] = ContextVar("adjudge_span", default=None)
current_span = _current.get


def configure(
    *,
    tracer_provider: Any = None,
    endpoint: str | None = None,
    headers: Mapping[str, str] | None = None,
    export_text: bool | None = None,
) -> None:
    """Turn tracing on, as `observe` does, and say where spans go.

    By default that is the global tracer provider, else the OTLP endpoint that the environment
    names, else nowhere.

    Args:
        tracer_provider: An OpenTelemetry provider to send spans to.
        endpoint: An OTLP/HTTP address to send them to.
        headers: Headers for that address.
        export_text: Also export inputs, outputs, prompts and error messages. By default,
            `ADJUDGE_TRACE_TEXT` decides.
    """
    export.destination = export.Destination(tracer_provider, endpoint, headers, export_text)
    spans.opener = _evaluation_span


class LiveSpan:
    """As a context manager, it is the current span. `lasting` ends it."""

    def __init__(
        self, name: str, kind: str, metrics: Sequence[Any] = (), sample_rate: float = 1
    ) -> None:
        assert export.destination
        self.name, self.kind, self.metrics = name, kind, metrics
        self.fields: dict[str, Any] = {}
        """Of the test case that this span supplies."""
        self.metadata: dict[str, Any] = {}
        """The user's. Its numbers are exported, and its text only on request."""
        self.facts: dict[str, Any] = {}
        """Ours, and free of users' text."""
        self.failure: str | None = None
        self.arguments: str | None = None
        """A tool's, by name. They are its span's input, whatever its case's is."""
        self.recording = spans.current_recording()
        self._destination = export.destination
        self._parent = _current.get()
        self._sampled: bool = (self._parent is None or self._parent._sampled) and (
            sample_rate == 1 or self.recording in spans.awaiting_task or _random() < sample_rate
        )
        self._exported = self._destination.start(name, self._sampled)
        sampled = self._exported and self._exported.is_recording()
        self.exports_text = bool(sampled and self._destination.text)
        self.id = f"{self._exported.get_span_context().span_id:016x}" if sampled else _new_id()
        self._kept = False
        if self.recording:
            self.recording.opened += 1
            self._kept = self.recording.opened <= spans.MAX_SPANS
        self.start, self._clock = time.time(), time.perf_counter()

    @cached_property
    def capture(self) -> Capture:
        return Capture(self._parent.capture if self._parent else None)

    def __enter__(self) -> LiveSpan:
        self._token = _current.set(self)
        if self._exported:
            context = self._destination.trace.set_span_in_context(self._exported)
            self._attached = self._destination.context.attach(context)
        return self

    def __exit__(self, *error: object) -> None:
        if self._exported:
            self._destination.context.detach(self._attached)
        _current.reset(self._token)

    @contextmanager
    def lasting(self) -> Iterator[None]:
        """End the span when the block ends, with any error that it raised."""
        error = None
        try:
            yield
        except BaseException as raised:
            error = None if isinstance(raised, GeneratorExit) else raised
            raise
        finally:
            self.end(error)

    def end(self, error: BaseException | None) -> None:
        """Add the span to its case's recording, and export it."""
        duration = time.perf_counter() - self._clock
        texts: dict[str, str] = {}
        notes: dict[str, Any] = {}
        if self._kept or self.exports_text:
            given = {
                "input": self.arguments or self.fields.get("input"),
                "output": self.fields.get("actual_output"),
                "error": describe(error) if error else self.failure,
            }
            texts = {key: self.capture.text(one) for key, one in given.items() if one is not None}
        if self.metadata and (self._kept or self._exported):
            notes = self.capture.attributes(self.metadata)
        if self.recording and self._kept:
            kept = dict(texts)
            if "output" in kept and self.kind in ("tool", "retriever"):
                # The case's fields are derived from it, and only then is it cut.
                kept["output"] = self.capture.text(self.fields["actual_output"], whole=True)
            self.recording.spans.append(
                spans.Span(
                    id=self.id,
                    parent_id=self._parent.id if self._parent else None,
                    name=self.name,
                    kind=self.kind,
                    start=self.start,
                    duration=duration,
                    attributes=notes | self.facts,
                    **kept,
                )
            )
        if self._exported:
            self._export(notes | texts, error)

    def _export(self, values: dict[str, Any], error: BaseException | None) -> None:
        span = self._exported
        span.update_name(self.name)
        for name, value in values.items():
            if self.exports_text or not isinstance(value, str):
                span.set_attribute(f"adjudge.{name}", value)
        facts = {"kind": self.kind, **self.facts}
        if operation := _OPERATIONS.get(self.kind):
            facts = {"operation": operation, f"{self.kind}_name": self.name} | facts
        for name, value in facts.items():
            span.set_attribute(_CONVENTIONS.get(name, f"adjudge.{name}"), value)
        if error or self.failure:
            span.set_attribute("error.type", type(error).__name__ if error else "_OTHER")
            span.set_status(self._destination.trace.StatusCode.ERROR)
        span.end()

    def add_score(self, result: MetricResult) -> None:
        """Export a metric's result as an event on this span."""
        if self._exported:
            attributes = evaluation_attributes(result, self.exports_text)
            self._exported.add_event(EVENT, self.capture.attributes(attributes))


_CONVENTIONS = {
    "model": "gen_ai.response.model",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "score": "gen_ai.evaluation.score.value",
    "operation": "gen_ai.operation.name",
    "provider": "gen_ai.provider.name",
    "requested_model": "gen_ai.request.model",
    "agent_name": "gen_ai.agent.name",
    "tool_name": "gen_ai.tool.name",
}
_OPERATIONS = {"agent": "invoke_agent", "tool": "execute_tool"}
_PROVIDERS = {
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gen_ai",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}
"""OpenTelemetry's names for the vendors that it spells otherwise."""
_random = random.SystemRandom().random  # The application's own seed must not be disturbed.
_USAGE = ("calls", "cached_calls", "input_tokens", "output_tokens", "cost")


def _new_id() -> str:
    return os.urandom(8).hex()


def _judge_facts(called: tuple[str | None, str] | None) -> dict[str, Any]:
    if called is None:  # No chat model was asked.
        return {"operation": "classify", "provider": "adjudge"}
    vendor, model = called
    provider = _PROVIDERS.get(vendor or "", vendor or "custom")
    return {"operation": "chat", "provider": provider, "requested_model": model}


@contextmanager
def _evaluation_span(name: str, kind: str) -> Iterator[dict[str, Any]]:
    """A case, metric, judge call or refinement round. Results hold their text already."""
    span, seen = LiveSpan(name, kind), dict[str, Any]()
    with span.lasting(), span:
        token = spans.open_facts.set(seen)
        try:
            yield seen
        finally:
            spans.open_facts.reset(token)
            facts = _judge_facts(seen.pop("called", None)) if kind == "judge" else {}
            if result := seen.pop("result", None):
                span.failure = result.error
                span.add_score(result)
                facts = {key: getattr(result, key) for key in ("score", "threshold", "success")}
                facts["status"] = result.status.value
                if span.exports_text:
                    span.fields["actual_output"] = result.reason
            if (question := seen.pop("question", None)) and span.exports_text:
                span.fields["input"] = question
            if answer := seen.pop("answer", None):
                facts |= {key: getattr(answer.usage, key) for key in _USAGE}
                facts["model"] = answer.model
                if span.exports_text:
                    span.fields["actual_output"] = answer.value
            span.facts = {key: value for key, value in facts.items() if value is not None}
            span.metadata |= seen
