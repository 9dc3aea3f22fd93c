"""Agreement between scores and labels, and how sure it is. In both, 1 is good."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr
from sklearn.metrics import (
    balanced_accuracy_score,
    f1_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from sklearn.model_selection import GroupKFold

from adjudge.bench.published import SEED

Array = NDArray[Any]
DRAWS = 1000
FOLDS = 5
FEWEST_SOURCES = 5
"""With fewer, resampling says nothing, and no interval or test is given."""


def agreement(labels: Array, scores: Array, sources: Array, graded: bool) -> dict[str, float]:
    """NaN marks a figure that these rows don't define. F1 is that of finding the bad rows."""
    figures = {"spearman": spearmanr(labels, scores).statistic if np.ptp(scores) else np.nan}
    if not graded:
        good = labels == 1
        false_passes, true_passes, _ = roc_curve(good, scores)
        figures |= {
            "auc": roc_auc_score(good, scores),
            "best_f1": _best_f1(~good, scores)[0],
            "held_out_f1": _held_out_f1(~good, scores, sources),
            "balanced_accuracy": balanced_accuracy_score(good, scores >= 0.5),
            "best_balanced_accuracy": (1 + (true_passes - false_passes).max()) / 2,
        }
    return {name: float(value) for name, value in figures.items()}


def _best_f1(bad: Array, scores: Array) -> tuple[float, float]:
    """With its threshold, midway between the last score that fails and the first that passes."""
    precision, recall, cuts = precision_recall_curve(bad, -scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    last = -cuts[f1.argmax()]
    return f1.max(), (last + scores[scores > last].min(initial=np.inf)) / 2


def _held_out_f1(bad: Array, scores: Array, sources: Array) -> float:
    """Each row is judged at the best threshold of the folds that don't hold its source."""
    if (folds := min(FOLDS, len(set(sources)))) < 2:
        return np.nan
    flagged = np.zeros_like(bad)
    for others, fold in GroupKFold(folds).split(scores, groups=sources):
        if bad[others].any():
            flagged[fold] = scores[fold] < _best_f1(bad[others], scores[others])[1]
    return float(f1_score(bad, flagged))


def resample(sources: Array) -> Array:
    """For each draw of whole sources with replacement, how often it holds each row."""
    names, source_of = np.unique(sources, return_inverse=True)
    shares = np.full(len(names), 1 / len(names))
    return np.random.default_rng(SEED).multinomial(len(names), shares, DRAWS)[:, source_of]


def redrawn(labels: Array, scores: Array, counts: Array, graded: bool) -> Array:
    """AUC, or Spearman if the labels are graded, for all draws at once."""
    y, x = _centred_ranks(labels, counts), _centred_ranks(scores, counts)
    together, spread = (counts * x * y).sum(1), (counts * y * y).sum(1)
    with np.errstate(invalid="ignore"):
        if graded:
            return np.asarray(together / np.sqrt(spread * (counts * x * x).sum(1)))
        return np.asarray((1 + together / spread) / 2)  # The ratio is Somers' D.


def _centred_ranks(values: Array, counts: Array) -> Array:
    _, level_of, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ties = np.add.reduceat(counts[:, values.argsort()], sizes.cumsum() - sizes, axis=1)
    return np.asarray(ties.cumsum(1) - ties / 2 - ties.sum(1, keepdims=True) / 2)[:, level_of]


def interval(draws: Array) -> tuple[float, float]:
    """The middle 95% of the draws that define the figure."""
    low, high = np.nanpercentile(draws, [2.5, 97.5]) if np.isfinite(draws).any() else [np.nan] * 2
    return float(low), float(high)


def paired_p(first: Array, second: Array) -> float:
    """Two-sided, from how often the same draws put the two in either order."""
    gaps = (first - second)[np.isfinite(first - second)]
    rarer = min((gaps <= 1e-12).sum(), (gaps >= -1e-12).sum())
    return float(min(1, 2 * (rarer + 1) / (len(gaps) + 1))) if len(gaps) else np.nan


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, which holds the chance of any false alarm at the stated level."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
