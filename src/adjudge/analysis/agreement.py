"""How well scores agree with labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from adjudge.errors import require

_FOLDS = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """The confusion matrix, and the figures that the labels allow: they need both classes."""

    good_passed: int
    good_failed: int
    bad_passed: int
    bad_failed: int
    auc: float | None = None
    kappa: float | None = None
    balanced_accuracy: float | None = None
    best_threshold: float | None = None
    """`None` unless it clearly beats both the present threshold and chance, on held-out labels."""
    best_balanced_accuracy: float | None = None
    """Cross-validated: each fold is judged at the threshold that suits the others."""


def best_threshold(scores: Any, good: Any) -> float:
    """The threshold with the best balanced accuracy, midway between two scores."""
    from sklearn.metrics import roc_curve

    false_passes, true_passes, cuts = roc_curve(good, scores, drop_intermediate=False)
    best = 1 + int(np.argmax((true_passes - false_passes)[1:]))
    return float(np.mean(cuts[best : best + 2]))


def beats(right: Any, present: Any, good: Any, groups: Any = None, alpha: float = 0.05) -> bool:
    """Whether a judge's balanced accuracy is above both the present one's and chance, beyond noise.

    Args:
        right: Whether it agrees with each label, in cross-validation.
        present: The same, of the present judge.
        good: The labels.
        groups: A number for each case. Cases that share one are not taken as independent.
        alpha: The level of each one-sided test.
    """
    sizes, z = np.where(good, good.sum(), (~good).sum()), NormalDist().inv_cdf(1 - alpha)
    groups = np.arange(len(good)) if groups is None else groups
    gain, lead = (np.bincount(groups, (1.0 * right - other) / sizes) for other in (present, 0.5))
    # Each fold is judged with the others' labels. If they are noise, that can double the variance.
    return bool(gain.sum() > z * np.sqrt(gain @ gain) and lead.sum() > z * np.sqrt(2 * lead @ lead))


def agreement(scores: Sequence[float], passed: Sequence[bool], good: Sequence[bool]) -> Agreement:
    require("stats", "sklearn")
    from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    cells = Counter(zip(good, passed, strict=True))
    found = Agreement(
        good_passed=cells[True, True],
        good_failed=cells[True, False],
        bad_passed=cells[False, True],
        bad_failed=cells[False, False],
    )
    rarer = min(sum(good), len(good) - sum(good))
    if rarer:
        found = replace(
            found,
            auc=float(roc_auc_score(good, scores)),
            kappa=float(cohen_kappa_score(good, passed)),
            balanced_accuracy=float(balanced_accuracy_score(good, passed)),
        )
    if rarer >= _FOLDS:
        values, truth, held_out = np.array(scores), np.array(good), np.zeros(len(good), dtype=bool)
        for fit, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(values, truth):
            held_out[test] = values[test] >= best_threshold(values[fit], truth[fit])
        helps = beats(held_out == truth, np.array(passed) == truth, truth)
        found = replace(
            found,
            best_threshold=best_threshold(values, truth) if helps else None,
            best_balanced_accuracy=float(balanced_accuracy_score(truth, held_out)),
        )
    return found
