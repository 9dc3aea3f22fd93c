"""An interval and a significance test for a mean of paired differences."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

_EXACT = 13
"""With up to this many changed cases, every way of swapping them is tried."""
_DRAWS = 2**_EXACT
_LARGEST = 400
"""About this many differences, each column's largest, are swapped one by one. The sum of the rest
is close to normal."""


def paired_interval(differences: ArrayLike) -> tuple[float, float]:
    """A 95% t interval for the mean."""
    values = np.asarray(differences, dtype=float)
    if len(values) < 2:
        return -1.0, 1.0
    mean = float(values.mean())
    margin = _t_975(len(values) - 1) * float(values.std(ddof=1)) / len(values) ** 0.5
    return max(-1.0, mean - margin), min(1.0, mean + margin)


@lru_cache(256)
def _t_975(freedom: int) -> float:
    """Student's 97.5th percentile, by integration, so that a gate in CI needs no SciPy.

    The angle whose tangent is t / sqrt(freedom) has the density cos ** (freedom - 1).
    """
    edges = np.linspace(0, min(np.pi / 2, 10 / freedom**0.5), 10_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))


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
    largest = np.maximum.accumulate(np.abs(_swapped_sums(table)[:, rising]), axis=1)
    shares = (largest >= seen[rising] - 1e-9).mean(axis=0)
    corrected = np.maximum.accumulate(shares[::-1])[::-1]
    return [float(p) for p in corrected[np.argsort(rising)]]


def _swapped_sums(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """The columns' sums under many changes of the rows' signs. The first changes none."""
    cases = len(table)
    if cases <= _EXACT:
        return (1.0 - 2.0 * (np.arange(2**cases)[:, None] >> np.arange(cases) & 1)) @ table
    random = np.random.default_rng(0)
    large = np.zeros(cases, dtype=bool)
    kept = min(cases, 50, max(10, _LARGEST // table.shape[1]))
    large[np.argpartition(-np.abs(table), kept - 1, axis=0)[:kept]] = True
    sums = (1.0 - 2.0 * random.integers(2, size=(_DRAWS, large.sum()), dtype=bool)) @ table[large]
    if not large.all():
        root = np.linalg.qr(table[~large], mode="r")
        sums += random.standard_normal((_DRAWS, len(root))) @ root
    sums[0] = table.sum(axis=0)
    return sums
