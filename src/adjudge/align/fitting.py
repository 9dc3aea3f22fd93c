"""Align the embedded judge: a logistic regression on its score and its features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from adjudge.align.rows import LabelledCase
from adjudge.metrics._core.layer import Layer, encode, logit
from adjudge.metrics._core.outcome import Outcome

_MIN_ROWS = 10
"""A kind of prompt that fewer cases have gets no weights."""
_FEATURES = 2.0
"""The usual length of a centred vector, which sets how freely its weights are fitted. From 0.5 to 8
made little difference in cross-validation on WikiQA and TruthfulQA."""


class LayerLearner:
    """Learns the option `layer`, from rows that were scored without one."""

    def __init__(self, judge: str) -> None:
        self.judge = judge

    async def learn(self, rows: Sequence[LabelledCase]) -> dict[str, Any]:
        from sklearn.linear_model import LogisticRegression

        rows = [row for row in rows if row.result.score]
        kinds = sorted({kind for row in rows for kind in row.features})
        kinds = [k for k in kinds if sum(k in row.features for row in rows) >= _MIN_ROWS]
        rows = [row for row in rows if row.features.keys() & kinds]
        if len({row.good for row in rows}) < 2:
            return {}
        blocks = [_Block(kind, rows) for kind in kinds]
        scores = [[logit(row.result.score or 0)] for row in rows]
        model = LogisticRegression(
            class_weight="balanced", solver="liblinear", intercept_scaling=10
        )
        model.fit(np.hstack([scores, *(b.columns for b in blocks)]), [row.good for row in rows])
        ends = np.cumsum([1, *(len(block.mean) for block in blocks)])
        [slope], *parts, _ = np.split(model.coef_[0], ends)
        weights = {b.kind: b.encoded(part) for b, part in zip(blocks, parts, strict=True)}
        layer = Layer(self.judge, float(slope), float(model.intercept_[0]), weights)
        return {"layer": layer, "threshold": 0.5}

    async def passes(
        self, options: dict[str, Any], rows: Sequence[LabelledCase]
    ) -> list[bool | None]:
        """Whether each row passes with these options, from the features that it already has."""
        if not options:
            return [row.result.success for row in rows]
        outcomes = (options["layer"].applied(Outcome(r.result.score), r.features) for r in rows)
        return [outcome.score >= options["threshold"] for outcome in outcomes]


class _Block:
    """One kind of prompt's features, centred and scaled. A row that lacks them has zeros."""

    def __init__(self, kind: str, rows: Sequence[LabelledCase]) -> None:
        self.kind = kind
        self.mean = np.mean([row.features[kind] for row in rows if kind in row.features], 0)
        centred = np.array([row.features.get(kind, self.mean) - self.mean for row in rows])
        self.scale = _FEATURES / (np.sqrt((centred**2).sum(1).mean()) or 1)
        self.columns = centred * self.scale

    def encoded(self, fitted: Any) -> str:
        """The weights that give the same sum on raw features."""
        weights = fitted * self.scale
        return encode(np.append(weights, -weights @ self.mean))
