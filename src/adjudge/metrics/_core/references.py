"""Score a case that has several acceptable references against the best of them."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from adjudge._internal.values import to_text
from adjudge.metrics._core.outcome import Outcome
from adjudge.transcript.payloads import parsed


async def best_outcome(assess: Callable[[Any], Awaitable[Outcome]], case: Any) -> Outcome:
    """Assess the case with each reference in turn as its `expected_output`, and keep the best.

    An error on any of them is an error, since that one might have been the best.
    """
    references = case.expected_outputs
    if case.expected_output not in references:  # It is one more, from a column of its own.
        references = [*references, case.expected_output]
    elif isinstance(answer := parsed(case.actual_output), list):  # So the list is one answer.
        whole = case.actual_output if answer == references else to_text(references)
        return await assess(_with_reference(case, whole))
    best, chosen = Outcome(None, "Every reference is blank."), None
    for index, reference in enumerate(references):
        if (reference or "").strip():
            outcome = await assess(_with_reference(case, reference))
            if chosen is None or _rank(outcome) > _rank(best):
                best, chosen = outcome, index
            if best.score == 1:
                break
    if chosen is None:
        return best
    moved = references[chosen] != case.expected_output
    evidence = [
        replace(item, field="expected_outputs", index=chosen)
        if moved and item.field == "expected_output"
        else item
        for item in best.evidence
    ]
    return replace(
        best, evidence=evidence, details={**best.details, "reference": references[chosen]}
    )


def _with_reference(case: Any, reference: str) -> Any:
    case = copy.copy(case)
    case.expected_output, case.expected_outputs = reference, None
    return case


def _rank(outcome: Outcome) -> tuple[float, bool]:
    return -1 if outcome.score is None else outcome.score, outcome.all_good
