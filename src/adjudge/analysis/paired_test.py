"""Is a mean of paired differences really not zero?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adjudge.errors import require

_EXACT = 13
"""With up to this many changed cases, every way of swapping them is tried."""


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% t interval for the mean."""
    require("stats", "scipy")
    from scipy import stats

    if len(differences) < 2:
        return -1.0, 1.0
    mean = float(np.mean(differences))
    margin = float(stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences))
    return max(-1.0, mean - margin), min(1.0, mean + margin)


def p_values(differences: ArrayLike) -> list[float]:
    """Two-sided and corrected, for a table with a row for each case and a column for each metric.

    This is Westfall and Young's step-down test. A case's two runs are swapped for all its metrics
    at once, so metrics that move together, or not at all, cost the others no power.
    """
    table = np.asarray(differences, dtype=float)
    table = table[table.any(axis=1)]
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-12)
    seen = np.abs(table.sum(axis=0))
    rising = np.argsort(seen)
    swapped = np.vstack([signs @ table for signs in _swaps(len(table))])
    largest = np.maximum.accumulate(np.abs(swapped[:, rising]), axis=1)
    shares = (largest >= seen[rising] - 1e-9).mean(axis=0)
    corrected = np.maximum.accumulate(shares[::-1])[::-1]
    return [float(p) for p in corrected[np.argsort(rising)]]


def _swaps(cases: int) -> Iterator[NDArray[np.float64]]:
    """Rows of signs, a few at a time. One of them swaps nothing."""
    if cases <= _EXACT:
        yield np.array(list(product((1.0, -1.0), repeat=cases)))
        return
    random = np.random.default_rng(0)
    for block in range(256 if cases <= 10_000 else 64):
        signs = 1.0 - 2.0 * random.integers(2, size=(32, cases), dtype=bool)
        if not block:
            signs[0] = 1
        yield signs
