"""What a metric's one method returns, and the arithmetic on verdicts that metrics share."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from adjudge.errors import InputError
from adjudge.results import Evidence, Passage
from adjudge.text import shorten

_NAMED_IN_REASON = 3


@dataclass(frozen=True, slots=True)
class Outcome:
    """A score from 0 to 1, or `None` where the metric does not apply, and the grounds for it.

    Args:
        score: 1 is good.
        reason: Why, in a sentence or two.
        evidence: The passages that were judged, each with its verdict.
        details: JSON values particular to the metric.
    """

    score: float | None
    reason: str | None = None
    evidence: Sequence[Evidence] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def all_good(self) -> bool:
        """Whether it passes in strict mode: every verdict is good, and the score is not 0."""
        verdicts = [item.ok for item in self.evidence if item.ok is not None]
        return bool(self.score) and all(verdicts) if verdicts else self.score == 1


def as_outcome(value: object) -> Outcome:
    """Accept a bare number, bool or `None` too, and refuse what is not a score."""
    outcome = value if isinstance(value, Outcome) else Outcome(value)  # type: ignore[arg-type]
    score: object = outcome.score
    if score is not None and not (
        hasattr(score, "__float__") and -1e-9 <= float(score) <= 1 + 1e-9
    ):
        raise InputError(f"A score is a number from 0 to 1, but the metric gave {score!r}.")
    return outcome


def evidence_of(passage: Passage, verdict: str, ok: bool | None, reason: str = "") -> Evidence:
    """Evidence for a verdict that the metric reached itself."""
    place = passage.text, passage.field, passage.index, passage.start, passage.end
    return Evidence(*place, verdict=verdict, ok=ok, reason=reason)


def weight(item: Evidence) -> float:
    """The probability of a good verdict; 1 or 0 where the judge gives none."""
    return float(bool(item.ok)) if item.probability is None else item.probability


def mean_weight(evidence: Sequence[Evidence]) -> float | None:
    """The share of good verdicts, among those that count."""
    weights = [weight(item) for item in evidence if item.ok is not None]
    return math.fsum(weights) / len(weights) if weights else None


def quote_evidence(evidence: Sequence[Evidence], *, labelled: bool = True) -> str:
    """The offending passages by verdict or, with none, the least certain good one."""
    counted = [item for item in evidence if item.ok is not None]
    shown = [item for item in counted if not item.ok] or sorted(counted, key=weight)[:1]
    groups: dict[str, list[Evidence]] = {}
    for item in shown:
        groups.setdefault(item.verdict, []).append(item)
    parts = []
    for verdict, items in groups.items():
        if labelled:
            parts.append(f"{verdict.replace('_', ' ').capitalize()}:")
        for item in items[:_NAMED_IN_REASON]:
            parts.append(f'"{shorten(item.text)}"' + (f" ({item.reason})" if item.reason else ""))
        if len(items) > _NAMED_IN_REASON:
            parts.append(f"(+{len(items) - _NAMED_IN_REASON})")
    return " ".join(parts)
