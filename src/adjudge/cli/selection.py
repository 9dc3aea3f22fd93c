"""Choose the metrics of `adjudge run`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from adjudge.cli.options import users_object
from adjudge.compat.stateful import as_metric
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.registry import configure, create_metric
from adjudge.report.terminal import say
from adjudge.runner.preflight import unused_columns
from adjudge.test_case import Case

# Refusal is left out: for most files a refusal is no success.
RAG_METRICS = (
    "faithfulness",
    "hallucination",
    "answer-relevancy",
    "contextual-precision",
    "contextual-recall",
    "contextual-relevancy",
    "correctness",
)
_FIELDS = ("input", "actual_output", "expected_output", "context", "retrieval_context")


def named_metric(spec: str | Mapping[str, Any], defaults: Mapping[str, Any]) -> BaseMetric:
    """As the registry finds it; here, `module:name` may also name the user's own."""
    options = {"metric": spec} if isinstance(spec, str) else dict(spec)
    if ":" not in str(options.get("metric")):
        return create_metric(spec, **defaults)
    found = users_object(options.pop("metric"))
    return as_metric(
        configure(found if isinstance(found, type) else as_metric(found), options, defaults)
    )


def filled_fields(cases: Iterable[Case]) -> tuple[list[str], list[str]]:
    """The text fields that at least one case has, and the first case's other columns."""
    missing, others = set(_FIELDS), list[str]()
    for case in cases:
        missing = {name for name in missing if getattr(case, name, None) is None}
        others = others or list(case.metadata or ())
    return [name for name in _FIELDS if name not in missing], others


def allowed_metrics(
    filled: Sequence[str], others: Iterable[str], defaults: Mapping[str, Any]
) -> list[BaseMetric]:
    """The RAG metrics that these fields allow. `others` are the columns that are no field."""
    metrics, left_out, hint = [], [], unused_columns(others)
    for name in RAG_METRICS:
        metric = create_metric(name, **defaults)
        if all(set(field.split("|")) & set(filled) for field in metric.fields):
            metrics.append(metric)
        else:
            left_out.append(name)
    found = f"The cases have only {', '.join(filled)}"
    if not metrics or (hint and "actual_output" not in filled):  # The answers may go unjudged.
        raise InputError(f"{found}, so name the metrics with -m. {hint}".strip())
    if left_out:
        say(f"{found}, so these are not run: {', '.join(left_out)}. {hint}".strip(), "yellow")
    return metrics


def criteria_metric(
    criteria: str, filled: Sequence[str], defaults: Mapping[str, Any]
) -> BaseMetric:
    spec = {"name": "Criteria", "criteria": criteria, "evaluation_params": filled}
    return create_metric(spec, **defaults)
