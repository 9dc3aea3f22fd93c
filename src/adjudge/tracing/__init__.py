"""Trace an application with OpenTelemetry, and score its parts."""

from adjudge.tracing.decorator import observe, update_current_span, update_current_trace
from adjudge.tracing.export import flush_traces
from adjudge.tracing.step import configure

__all__ = ["configure", "flush_traces", "observe", "update_current_span", "update_current_trace"]
