"""Trace an application with OpenTelemetry, and score its parts."""

from adjudge.tracing.decorator import (
    observe,
    update_current_span,
    update_current_trace,
    update_llm_span,
)
from adjudge.tracing.export import flush_traces
from adjudge.tracing.step import configure

update_agent_span = update_retriever_span = update_tool_span = update_llm_span

__all__ = [
    "configure",
    "flush_traces",
    "observe",
    "update_agent_span",
    "update_current_span",
    "update_current_trace",
    "update_llm_span",
    "update_retriever_span",
    "update_tool_span",
]
