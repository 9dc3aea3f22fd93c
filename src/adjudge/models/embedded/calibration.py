"""Turn the model's logits and a few word counts into a probability."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

Weights = Mapping[str, Mapping[str, float]]

FILE = Path(__file__).with_name("calibration.json")
"""Written by scripts/fit_embedded.py: for each kind of probe, a weight for each signal."""


@dataclass(frozen=True, eq=False)
class Probe:
    """One yes-or-no judgement, before the model has run."""

    kind: str
    prompts: Mapping[str, str]
    counts: Mapping[str, float] = field(default_factory=dict)
    quote: str | None = None
    remark: str = ""
    """What the counts found amiss, for the reason of a bad verdict."""

    def signals(self, logits: Mapping[str, float]) -> dict[str, float]:
        answers = {name: logits[prompt] for name, prompt in self.prompts.items()}
        return {"bias": 1.0, **answers, **self.counts}

    def log_odds(self, logits: Mapping[str, float], weights: Weights) -> float:
        return sum(weights[self.kind][name] * value for name, value in self.signals(logits).items())

    def probability(self, logits: Mapping[str, float]) -> float:
        return (1 + math.tanh(self.log_odds(logits, _fitted()) / 2)) / 2


@cache
def _fitted() -> Weights:
    weights: Weights = json.loads(FILE.read_bytes())["weights"]
    return weights
