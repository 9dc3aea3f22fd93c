"""Prediction-powered inference: a run's true pass rate, from its scores and a few labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adjudge.errors import require

MIN_SAMPLE = 20


@dataclass(frozen=True, slots=True)
class TrueRate:
    estimate: float
    interval: tuple[float, float]
    """95%."""
    sample: int


def true_rate(scores: Sequence[float], sample: Sequence[tuple[float, bool]]) -> TrueRate:
    """`sample` holds the score and label of cases drawn at random from those behind `scores`.

    The labels' mean is moved by how far the sample's scores lie from the whole run's, times how
    well scores predict labels. So a useless judge gives the labels' own mean, and no judge biases
    the estimate (Angelopoulos et al. 2023, PPI++, here for a finite run).
    """
    require("stats", "scipy")
    from scipy import stats

    judged, good = np.array(sample, dtype=float).T
    size, mean = len(sample), float(good.mean())
    if size == len(scores):
        return TrueRate(mean, (mean, mean), size)
    slope = float(np.cov(judged, good, ddof=0)[0, 1] / judged.var()) if np.ptp(judged) else 0.0
    slope = min(max(slope, 0.0), 2.0)  # A sample of near-equal scores must not be extrapolated.
    estimate = mean + slope * float(np.mean(scores) - judged.mean())
    # One imagined miss, because a sample with no disagreement doesn't prove a perfect judge.
    variance = (size * float(np.var(good - slope * judged)) + 1) / (size - 2)
    unseen = 1 - size / len(scores)
    margin = float(stats.t.ppf(0.975, size - 2)) * (unseen * variance / size) ** 0.5
    low, middle, high = np.clip([estimate - margin, estimate, estimate + margin], 0, 1).tolist()
    return TrueRate(middle, (low, high), size)
