"""One form for what an application did, from message lists, conversations and traces."""

from adjudge.transcript.messages import find_messages, read_messages
from adjudge.transcript.otel import from_sdk_span, otlp_spans
from adjudge.transcript.steps import Step, Transcript, TranscriptTurn, transcript_of
from adjudge.transcript.tool_calls import to_tool_calls
from adjudge.transcript.traces import case_from_trace, trace_fields
from adjudge.transcript.turns import exchange_fields, to_turns

__all__ = [
    "Step",
    "Transcript",
    "TranscriptTurn",
    "case_from_trace",
    "exchange_fields",
    "find_messages",
    "from_sdk_span",
    "otlp_spans",
    "read_messages",
    "to_tool_calls",
    "to_turns",
    "trace_fields",
    "transcript_of",
]
