import os

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.fixture(autouse=True)
def tracing_ends_with_the_test(monkeypatch):
    monkeypatch.setattr("adjudge.spans.opener", None)
    monkeypatch.setattr("adjudge.tracing.export.destination", None)
    for name in [name for name in os.environ if name.startswith(("OTEL_", "ADJUDGE_TRACE"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def provider():
    """The user's own provider. `.spans()` gives what it has received, by name."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = lambda: {span.name: span for span in exporter.get_finished_spans()}
    return provider
