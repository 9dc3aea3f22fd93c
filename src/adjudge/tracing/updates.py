"""The calls with which an application says more about its spans and its case."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from adjudge import spans
from adjudge._internal.cases import as_case
from adjudge.errors import InputError
from adjudge.metrics._core.resolve import as_metrics
from adjudge.tracing.live_span import LiveSpan, current_span

_CASE_FIELDS = (
    *("input", "actual_output", "expected_output", "context", "retrieval_context"),
    *("tools_called", "expected_tools", "retrieved_ids", "expected_ids"),
)


def update_current_span(
    *,
    test_case: Any = None,
    name: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    metrics: Sequence[Any] | None = None,
    **fields: Any,
) -> None:
    """Give the current span the test case that its metrics score.

    Args:
        test_case: The whole case.
        name: A new name for the span.
        metadata: Attributes to add.
        metrics: Metrics to score it with, in place of those given to `observe`.
        fields: Single fields of the case, such as `input`, `output` and `retrieval_context`.
    """
    fields = _case_fields(test_case, fields)
    if span := current_span():
        span.fields |= fields
        span.metadata |= metadata or {}
        span.name = name or span.name
        span.metrics = as_metrics(metrics) if metrics else span.metrics


def update_llm_span(**notes: Any) -> None:
    """Add attributes to the current span. DeepEval has a name for each type of span.

    Args:
        notes: The attributes, such as `model` or `top_k`.
    """
    update_current_span(metadata=notes)


def update_current_trace(
    *,
    test_case: Any = None,
    metadata: Mapping[str, Any] | None = None,
    metrics: Sequence[Any] | None = None,
    **fields: Any,
) -> None:
    """Give fields, or more metrics, to the case that a run is asking the application about.

    Args:
        test_case: A case to take the fields from.
        metadata: Entries to add to the case's metadata.
        metrics: More metrics to score the case with.
        fields: Single fields, such as `output` and `retrieval_context`.
    """
    names: Sequence[str] = ("name", "thread_id", "user_id")
    notes = {key: fields.pop(key) for key in names if key in fields}
    tags = {"tags": fields.pop("tags")} if "tags" in fields else {}
    fields = _case_fields(test_case, fields) | tags
    if recording := spans.current_recording():
        if notes := {**recording.fields.get("metadata", {}), **notes, **(metadata or {})}:
            fields["metadata"] = notes
        recording.fields |= fields
        recording.metrics = as_metrics(metrics) if metrics else recording.metrics
    elif metrics or fields.keys() & _CASE_FIELDS:
        spans.report_stray("update_current_trace")


def _case_fields(test_case: Any, fields: dict[str, Any]) -> dict[str, Any]:
    if "output" in fields:
        fields["actual_output"] = fields.pop("output")
    if unknown := [name for name in fields if name not in _CASE_FIELDS]:
        raise InputError(f"`{unknown[0]}` is no field of a case. Use: {', '.join(_CASE_FIELDS)}.")
    whole = vars(as_case(test_case)) if test_case is not None else {}
    given = [*((name, whole.get(name)) for name in _CASE_FIELDS), *fields.items()]
    return {name: value for name, value in given if value is not None}


@dataclass
class _Defaults:
    kind: str | None
    settings: Mapping[str, Any]
    once: bool
    used: bool = False


class PendingSpan(NamedTuple):
    """A block's metrics that no observed call took. An instrumentation's span may yet."""

    kind: str | None
    among: set[str]
    """The ids of those that began in the block. Their kinds are known only once they end."""
    fields: Mapping[str, Any]
    once: bool


_defaults: ContextVar[tuple[_Defaults, ...]] = ContextVar("adjudge_span_defaults", default=())


@contextmanager
def span_defaults(
    kind: str | None, settings: Mapping[str, Any], *, once: bool = False
) -> Iterator[None]:
    """Update spans that start within a block. Metrics that reach no span are errors.

    Args:
        kind: The kind of span, or `None` for any.
        settings: Arguments of `update_current_span`. Any others become attributes.
        once: Update only the first such span.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    known = (*_CASE_FIELDS, "output", "test_case", "name", "metadata", "metrics")
    notes = {name: given.pop(name) for name in list(given) if name not in known}
    defaults = _Defaults(kind, given | {"metadata": notes | given.get("metadata", {})}, once)
    token = _defaults.set((*_defaults.get(), defaults))
    recording = spans.current_recording()
    earlier = len(recording.instrumented) if recording else 0
    try:
        yield
    finally:
        _defaults.reset(token)
        if given.get("metrics") and not defaults.used and recording:
            ids = {f"{id:016x}" for id in list(recording.instrumented)[earlier:]}
            fields = {key: given[key] for key in (*_CASE_FIELDS, "output") if key in given}
            wanted = PendingSpan(kind, ids, _case_fields(given.get("test_case"), fields), once)
            recording.parts.append(
                spans.ScoredSpan(kind or "span", as_metrics(given["metrics"]), wanted)
            )


def apply_span_defaults(span: LiveSpan) -> None:
    """Call as a span of the application starts."""
    for defaults in _defaults.get():
        if defaults.kind in (None, span.kind) and not (defaults.once and defaults.used):
            defaults.used, own = True, span.metrics
            with span:
                update_current_span(**defaults.settings)
            if span.metrics is not own:
                span.metrics = [*own, *span.metrics]
