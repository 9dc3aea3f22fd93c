"""One result for a span's metric, however many times the span ran."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge.results import Evidence, MetricResult, Status, usage_fields
from adjudge.spans import ScoredSpan, Span
from adjudge.transcript import Step
from adjudge.usage import Usage


def combined(
    calls: Sequence[tuple[ScoredSpan, MetricResult]], steps: Sequence[Step]
) -> MetricResult:
    """The worst call's result, with the evidence, cost and score of every call.

    Args:
        calls: Each run of the span, and its result.
        steps: Those of the case's whole trace, at which the evidence is to point.
    """
    by_span = {step.span.id: step for step in steps if step.span}
    placed = [(by_span.get(part.span or ""), part, result) for part, result in calls]
    placed.sort(key=lambda call: call[0].number if call[0] else len(steps) + 1)
    results = [result for _, _, result in placed]
    step, _, worst = min(placed, key=lambda call: _rank(call[2]))
    where = f"Step {step.number}: " if step and len(calls) > 1 else ""
    reason = worst.reason
    if len(calls) > 1 and reason is not None and worst.status is Status.SCORED:
        passed = [result.success for result in results if result.success is not None]
        reason = f"{sum(passed)} of {len(passed)} calls passed. {where}{reason}"
    usage = sum((result.usage for result in results), Usage())
    judges = dict.fromkeys(filter(None, (result.evaluation_model for result in results)))
    return replace(
        worst,
        reason=reason,
        error=worst.error and f"{where}{worst.error}",
        evidence=tuple(item for call in placed for item in _evidence(*call, by_span)),
        details={**worst.details, "steps": [_summary(at, result) for at, _, result in placed]},
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
        evaluation_model=", ".join(judges) or None,
        latency=max(result.latency for result in results),
        **usage_fields(usage),
    )


def _rank(result: MetricResult) -> tuple[bool, bool, float]:
    """Errors first, then failures, then by score. What is not applicable comes last."""
    score = 2 if result.score is None else result.score
    return result.status is not Status.ERROR, result.success is not False, score


def _summary(step: Step | None, result: MetricResult) -> dict[str, Any]:
    return {
        "id": step and step.id,
        "status": result.status.value,
        "score": result.score,
        "success": result.success,
        "reason": result.error or result.reason,
    }


def _evidence(
    step: Step | None, part: ScoredSpan, result: MetricResult, by_span: dict[str, Step]
) -> list[Evidence]:
    """Offsets are into the span's own case, so they would mark the wrong words of the run's."""
    own: Sequence[Span] = getattr(part.case, "trace", None) or ()
    label = result.status.value if result.score is None else f"{result.score:.2f}"
    reason = result.error or result.reason or ""
    whole = Evidence(part.name, verdict=label, ok=result.success, reason=reason)
    moved = []
    for item in result.evidence or [whole]:
        inner = own[item.index].id if item.field == "trace" and item.index is not None else ""
        at = by_span.get(inner, step)
        field, index = (at.field, at.index) if at else (None, None)
        moved.append(replace(item, field=field, index=index, start=None, end=None))
    return moved
