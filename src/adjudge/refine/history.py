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
    """One wording of the text. It has no score or feedback if the judge failed on it.

    Attributes:
        claim_type: Whether it is the original, a rewrite or the final version.
        claim: The text.
        score: The lowest of the metrics' scores. Not applicable counts as 0.
        feedback: What the judges said of it.
        passed: Whether it reached the threshold.
        results: Each metric's result.
    """

    claim_type: Literal["original", "refined", "final"]
    claim: str
    score: float | None = None
    feedback: str | None = None
    passed: bool = False
    results: tuple[MetricResult, ...] = field(default=(), repr=False)

    def entry(self) -> dict[str, Any]:
        """As files, stored runs and the service list it."""
        return {name: getattr(self, name) for name in ("claim_type", "claim", "score", "feedback")}


@dataclass(frozen=True, slots=True, kw_only=True)
class Refinement:
    """The best version of a text, and the rounds that led to it.

    Attributes:
        claim: The best version. `None` only if the first draft could not be written.
        score: Its score.
        success: Whether `claim` reached the threshold.
        error: Why the loop broke off, if it did.
        history: Starts with the original and ends with the version returned.
        usage: The calls, tokens and cost of the generator and the judges together.
        exception: The exception behind `error`.
    """

    claim: str | None = None
    score: float | None = None
    success: bool = False
    error: str | None = None
    history: tuple[Version, ...] = ()
    usage: Usage = field(default_factory=Usage)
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
