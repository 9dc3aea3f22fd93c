"""A score as OpenTelemetry's `gen_ai.evaluation.result` event."""

from __future__ import annotations

from typing import Any

from adjudge.results import MetricResult

EVENT = "gen_ai.evaluation.result"


def evaluation_attributes(result: MetricResult, text: bool) -> dict[str, Any]:
    """The event's attributes. An error has no score.

    Args:
        result: One metric's result.
        text: Include the reason, which may quote the case.
    """
    label = {True: "pass", False: "fail", None: "not_applicable"}[result.success]
    attributes = {
        "gen_ai.evaluation.name": result.name,
        "gen_ai.evaluation.score.value": result.score,
        "gen_ai.evaluation.score.label": None if result.error else label,
        "gen_ai.evaluation.explanation": (result.error or result.reason) if text else None,
        "error.type": "_OTHER" if result.error else None,
    }
    return {name: value for name, value in attributes.items() if value is not None}
