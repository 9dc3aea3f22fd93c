"""Trace an application with OpenTelemetry, and score its parts."""

from typing import TYPE_CHECKING

from adjudge._internal.lazy import exports
from adjudge.tracing.decorator import observe
from adjudge.tracing.export import flush_traces
from adjudge.tracing.live_span import configure
from adjudge.tracing.updates import update_current_span, update_current_trace, update_llm_span

if TYPE_CHECKING:
    from adjudge.compat.tracing import (
        AgentSpanContext,
        LlmSpanContext,
        next_agent_span,
        next_llm_span,
        next_retriever_span,
        next_span,
        next_tool_span,
        trace,
    )

update_agent_span = update_retriever_span = update_tool_span = update_llm_span

__all__ = [
    "AgentSpanContext",
    "LlmSpanContext",
    "configure",
    "flush_traces",
    "next_agent_span",
    "next_llm_span",
    "next_retriever_span",
    "next_span",
    "next_tool_span",
    "observe",
    "trace",
    "update_agent_span",
    "update_current_span",
    "update_current_trace",
    "update_llm_span",
    "update_retriever_span",
    "update_tool_span",
]
# The names that are not defined above are DeepEval's.
__getattr__ = exports("adjudge.compat", dict.fromkeys(__all__, "tracing"))
