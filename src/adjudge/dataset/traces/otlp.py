"""OTLP JSON: one export request, or one a line as the Collector's file exporter writes them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from adjudge._internal.literals import name_key
from adjudge.dataset.traces.grouping import Logged
from adjudge.transcript import otlp_spans
from adjudge.transcript.payloads import first, keyed

MARKS = ("resourceSpans", "batches")


def matches(row: dict[str, Any]) -> bool:
    return isinstance(first(keyed(row), *map(name_key, MARKS)), list) and len(row) == 1


def spans(row: dict[str, Any]) -> Iterator[Logged]:
    for trace_id, span in otlp_spans(row):
        session = span.attributes.get("session_id")
        yield Logged(trace_id, span, {"session_id": session} if session else {})
