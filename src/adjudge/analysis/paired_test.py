"""Is a mean of paired differences really not zero?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from adjudge.errors import require

_FEW = 50


def paired_test(differences: Sequence[float]) -> tuple[tuple[float, float], float]:
    """A 95% t interval for the mean, and a two-sided p-value.

    With few changed cases a t-test claims too much, so the p-value then comes from flipping signs.
    """
    require("stats", "scipy")
    from scipy import stats

    values = np.asarray(differences, dtype=float)
    if len(values) < 2:
        return (-1.0, 1.0), 1.0
    mean, error = float(values.mean()), float(stats.sem(values))
    margin = float(stats.t.ppf(0.975, len(values) - 1)) * error
    changed = values[values != 0]
    if len(changed) < 2:
        p_value = 1.0
    elif len(changed) <= _FEW:
        flips = stats.permutation_test((changed,), np.mean, permutation_type="samples", rng=0)
        p_value = float(flips.pvalue)
    else:
        p_value = float(2 * stats.t.sf(abs(mean) / error, len(values) - 1)) if error else 0.0
    return (max(-1.0, mean - margin), min(1.0, mean + margin)), p_value


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, which holds the chance of any false alarm at the stated level."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
