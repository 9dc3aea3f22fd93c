"""Send scores back out, as events on the traces that they judge."""

from __future__ import annotations

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource

from adjudge import __version__
from adjudge.errors import InputError
from adjudge.results import TestResult
from adjudge.tracing.events import EVENT, evaluation_attributes
from adjudge.tracing.export import text_is_wanted


class EventSender:
    """Sends in the background from a bounded buffer, so a slow collector never holds up scoring.

    Args:
        endpoint: Where OTLP logs are received over HTTP.
    """

    def __init__(self, endpoint: str) -> None:
        if not endpoint.startswith(("http://", "https://")):
            raise InputError("--events is a URL, such as http://localhost:4318/v1/logs.")
        provider = LoggerProvider(Resource.create({"service.name": "adjudge"}))
        provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter(endpoint)))
        self._logger = provider.get_logger("adjudge", __version__)
        self._text = text_is_wanted()
        self.close = provider.shutdown

    def send(self, result: TestResult) -> None:
        """One event for each metric, on the trace's root span."""
        try:
            ids = (int(result.metadata[name], 16) for name in ("id", "span_id"))
            root = trace.NonRecordingSpan(trace.SpanContext(next(ids), next(ids), is_remote=True))
        except ValueError:  # Ids that no collector would take.
            return
        for data in result.metrics_data:
            self._logger.emit(
                event_name=EVENT,
                context=trace.set_span_in_context(root),
                attributes=evaluation_attributes(data, self._text),
            )
