"""Where spans go, besides a run's results. The global tracer provider is read and never set."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from adjudge import __version__
from adjudge.errors import InputError, require


def text_is_wanted() -> bool:
    """Whether the environment asks for users' text to be exported too."""
    return os.environ.get("ADJUDGE_TRACE_TEXT") == "1"


class Destination:
    """The tracer provider that spans go to. The arguments are those of `configure`."""

    def __init__(
        self,
        provider: Any = None,
        endpoint: str | None = None,
        headers: Mapping[str, str] | None = None,
        text: bool | None = None,
    ) -> None:
        require("tracing", "opentelemetry.sdk")
        from opentelemetry import context, trace

        if endpoint is not None and not endpoint.startswith(("http://", "https://")):
            raise InputError("`endpoint` is a URL, such as http://localhost:4318/v1/traces.")
        if endpoint and provider:
            raise InputError("Give `tracer_provider` or `endpoint`, not both.")
        self.context, self.trace = context, trace
        self.text = text_is_wanted() if text is None else text
        self._chosen = _otlp_provider(endpoint, headers) if endpoint else provider
        self._from_environment = cache(_environment_provider)

    def provider(self) -> Any:
        """Looked up for each span: a program may set its provider after its imports."""
        if self._chosen is not None:
            return self._chosen
        provider = self.trace.get_tracer_provider()
        unset = isinstance(provider, self.trace.ProxyTracerProvider)
        return self._from_environment() if unset else provider

    def start(self, name: str, sampled: bool = True) -> Any:
        """An OpenTelemetry span under the current one, or `None` with nowhere to send it.

        One that is not sampled records nothing, and tells the spans within it to do the same.
        """
        provider = self.provider()
        if provider and not sampled:
            trace_id, span_id = (int.from_bytes(os.urandom(size)) for size in (16, 8))
            return self.trace.NonRecordingSpan(self.trace.SpanContext(trace_id, span_id, False))
        return provider and _tracer(provider).start_span(name)


destination: Destination | None = None


@lru_cache(maxsize=4)
def _tracer(provider: Any) -> Any:
    return provider.get_tracer("adjudge", __version__)


def _environment_provider() -> Any:
    names = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    wanted = any(map(os.environ.get, names)) and os.environ.get("OTEL_TRACES_EXPORTER") != "none"
    return _otlp_provider(None, None) if wanted else None


def _otlp_provider(endpoint: str | None, headers: Mapping[str, str] | None) -> Any:
    """Its queue is bounded, and it is flushed at exit."""
    require("tracing", "opentelemetry.exporter.otlp.proto.http")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    exporter = OTLPSpanExporter(endpoint=endpoint, headers=dict(headers) if headers else None)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def flush_traces(timeout: float = 30) -> bool:
    """Send the spans that are waiting, and return whether that ended in time.

    Args:
        timeout: The longest wait, in seconds.
    """
    flush = getattr(destination and destination.provider(), "force_flush", None)
    return flush is None or bool(flush(int(timeout * 1000)))
