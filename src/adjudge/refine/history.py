"""What a refinement gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from adjudge.errors import describe
from adjudge.results import MetricResult
from adjudge.usage import Usage


@dataclass(frozen=True, slots=True)
class Version:
    """One wording of the text. It has no score or feedback if the judge failed on it."""

    claim_type: Literal["original", "refined", "final"]
    claim: str
    score: float | None = None
    """The lowest of the metrics' scores. Not applicable counts as 0."""
    feedback: str | None = None
    passed: bool = False
    results: tuple[MetricResult, ...] = field(default=(), repr=False)

    def entry(self) -> dict[str, Any]:
        """As files, stored runs and the service list it."""
        return {name: getattr(self, name) for name in ("claim_type", "claim", "score", "feedback")}


@dataclass(frozen=True, slots=True, kw_only=True)
class Refinement:
    """The best version, and the way to it."""

    claim: str | None = None
    """`None` only if the first draft could not be written."""
    score: float | None = None
    success: bool = False
    """Whether `claim` reached the threshold."""
    error: str | None = None
    """Why the loop broke off, if it did."""
    history: tuple[Version, ...] = ()
    """Starts with the original and ends with the version returned."""
    usage: Usage = field(default_factory=Usage)
    """Of the generator and the judges together."""
    exception: Exception | None = field(default=None, repr=False, compare=False)


def conclude(versions: Sequence[Version], usage: Usage, failure: Exception | None) -> Refinement:
    """Mark the best version `final`. If a worse one came after it, it is listed again."""
    history = list(versions)
    if scored := [version for version in versions if version.score is not None]:
        best = max(scored, key=_rank)  # The earliest of equals.
        if best is not versions[0] and best is versions[-1]:
            history.pop()
        if not versions[0].passed:
            history.append(replace(best, claim_type="final"))
    last = history[-1] if history else None
    return Refinement(
        claim=last.claim if last else None,
        score=last.score if last else None,
        success=bool(last and last.passed),
        error=describe(failure) if failure else None,
        history=tuple(history),
        usage=usage,
        exception=failure,
    )


def _rank(version: Version) -> tuple[bool, list[float]]:
    return version.passed, sorted(result.score or 0.0 for result in version.results)
