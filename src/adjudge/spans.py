"""Trace data, and the hook through which `adjudge.tracing` sees our own work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """One finished step of a trace."""

    id: str
    parent_id: str | None = None
    name: str
    kind: str = "function"
    """Such as `agent`, `tool`, `retriever`, `llm`, `metric`, `judge` or `refinement`."""
    start: float = 0.0
    """In seconds since the epoch."""
    duration: float = 0.0
    input: str | None = None
    output: str | None = None
    error: str | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)


OpenSpan = AbstractContextManager[dict[str, Any]]
opener: Callable[[str, str], OpenSpan] | None = None


def span(name: str, kind: str) -> OpenSpan:
    """Trace a block, if tracing is on. What is put in the dict becomes the span's attributes."""
    return nullcontext({}) if opener is None else opener(name, kind)
