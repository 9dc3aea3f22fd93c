"""A logistic layer that turns the embedded judge's score into the user's own."""

from __future__ import annotations

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from adjudge.errors import InputError
from adjudge.metrics._core.outcome import Outcome

_CERTAIN = 1e-4


@dataclass(frozen=True)
class Layer:
    """The score becomes sigmoid(slope * logit(score) + weights . features + bias).

    Args:
        judge: The embedded judge that it was fitted for.
        slope: The weight of the judge's own score.
        bias: Moves every score.
        weights: For each kind of prompt, in base64, the 32-bit weights of its mean features,
            then a constant. With none, the layer changes nothing.
    """

    judge: str
    slope: float = 1.0
    bias: float = 0.0
    weights: dict[str, str] = field(default_factory=dict)

    def check(self, judge: str) -> None:
        if self.judge != judge:
            raise InputError(
                f"`layer` was fitted for {self.judge}, and the judge is {judge}. "
                "Run `adjudge align` again with this judge."
            )

    def applied(self, outcome: Outcome, features: Mapping[str, Any]) -> Outcome:
        """The outcome with this layer's score. A 0, as for an empty answer, stays 0."""
        if not outcome.score or not self.weights:
            return outcome
        score = self._score(outcome.score, features)
        if score is None:
            why = "The layer was fitted on no case like this, so the score is the judge's own."
            return replace(outcome, reason=f"{outcome.reason or ''} {why}".strip())
        reason = f"Aligned to your labels, from the judge's {outcome.score:.2f}."
        details = {**outcome.details, "unaligned_score": outcome.score}
        return Outcome(score, f"{reason} {outcome.reason or ''}".strip(), outcome.evidence, details)

    def _score(self, unaligned: float, features: Mapping[str, Any]) -> float | None:
        """`None` if it has no weights for these features, as for another language's model."""
        import numpy as np

        if not (known := sorted(features.keys() & self.weights.keys())):
            return None
        total = self.slope * logit(unaligned) + self.bias
        try:
            for kind in known:
                weights = np.frombuffer(base64.b64decode(self.weights[kind]), "<f4")
                total += float(weights[:-1] @ features[kind] + weights[-1])
        except (ValueError, IndexError):
            total = math.nan
        if not math.isfinite(total):
            raise InputError("`layer` is damaged. Run `adjudge align` again.")
        return (1 + math.tanh(total / 2)) / 2


def logit(score: float) -> float:
    score = min(max(score, _CERTAIN), 1 - _CERTAIN)
    return math.log(score / (1 - score))


def pooled(features: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """The mean vector of each kind of prompt. In 64 bits, their order makes no difference."""
    if not features:
        return {}
    import numpy as np

    kinds = sorted({kind for kind, _ in features})
    return {k: np.mean([v for kind, v in features if kind == k], 0, np.float64) for k in kinds}


def encode(weights: Any) -> str:
    return base64.b64encode(weights.astype("<f4").tobytes()).decode()
