"""Learn from labels, and measure the gain on cases that took no part in the learning."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from adjudge._internal.cases import as_case
from adjudge._internal.labels import read_label, split_label
from adjudge._internal.loop import run_sync
from adjudge._internal.values import to_text
from adjudge.align.fitting import LayerLearner
from adjudge.align.guidance import GuidanceLearner
from adjudge.align.rows import LabelledCase, changed, judged
from adjudge.analysis.agreement import beats
from adjudge.errors import InputError, require
from adjudge.metrics._core.base import BaseMetric, prepare
from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.layer import Layer
from adjudge.metrics._core.ledger import Ledger
from adjudge.metrics._core.resolve import as_metric
from adjudge.test_case import Case
from adjudge.usage import Usage

FOLDS = 5
MIN_LABELS = 10
"""Of each kind, on different inputs. Fewer could not show a gain."""


class TooFewLabelsError(InputError):
    """There are not enough good and bad cases to learn from and to test on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Alignment:
    """What aligning one metric gained. Accuracy is balanced: good and bad cases count alike.

    Attributes:
        metric: The metric to use: with `options`, if there are any.
        options: What was learned from all the labels. Empty if the gain is within noise.
        labelled: How many labelled cases the metric scored.
        before: The accuracy of the metric as it was.
        after: Cross-validated: each case is judged with what was learned from other cases.
        fixed: Cases that the judge had wrong before and right after.
        broken: Cases that it had right before and wrong after.
        unscored: Cases that had a score before and none after. They count as wrong.
        usage: The judge's calls, tokens and cost.
    """

    metric: JudgedMetric = field(repr=False)
    options: Mapping[str, Any] = field(repr=False)
    labelled: int
    before: float
    after: float
    fixed: int
    broken: int
    unscored: int
    usage: Usage


def align(metric: Any, cases: Iterable[Any], *, alpha: float = 0.05) -> Alignment:
    """Teach a metric's judge the standard that the labels show.

    An LLM gets guidance and examples. The embedded judge gets a layer on its features.

    Args:
        metric: A judged metric, or its name.
        cases: Cases with a `label` in their metadata. Those without one are left out.
        alpha: The most often that a gain may be claimed where there is none.
    """
    return run_sync(a_align(metric, cases, alpha=alpha))


async def a_align(metric: Any, cases: Iterable[Any], *, alpha: float = 0.05) -> Alignment:
    """`align`, on the caller's event loop."""
    require("stats", "sklearn")
    metric = as_metric(metric)
    if why := unalignable(metric):
        raise InputError(f"{metric.__name__} {why}")
    labelled = _labelled(cases)
    _require_enough(labelled)
    await prepare([metric])
    with Ledger(labelled[0][0]) as ledger:
        learner: LayerLearner | GuidanceLearner
        if metric.model.declines(None):
            learner = LayerLearner(metric.model.get_model_name())
            rows = await judged(changed(metric, {"layer": Layer(learner.judge)}), labelled)
            present = await judged(metric, labelled) if metric.layer else rows
        else:
            learner = GuidanceLearner(metric)
            rows = present = await judged(metric, labelled)
        scored = [n for n, row in enumerate(present) if row.result.score is not None]
        error = next((row.result.error for row in present if row.result.error), None)
        _require_enough([labelled[n] for n in scored], error)
        rows = [rows[n] for n in scored]
        good, groups = np.array([row.good for row in rows]), _groups([row.case for row in rows])
        passes = await _held_out(learner, rows, good, groups)
        before = np.array([present[n].result.success for n in scored]) == good
        after = passes == good
        options = await learner.learn(rows) if beats(after, before, good, groups, alpha) else {}
    return Alignment(
        metric=changed(metric, options),
        options=options,
        labelled=len(rows),
        before=float(before[good].mean() + before[~good].mean()) / 2,
        after=float(after[good].mean() + after[~good].mean()) / 2,
        fixed=int((after & ~before).sum()),
        broken=int((before & ~after).sum()),
        unscored=list(passes).count(None),
        usage=ledger.usage,
    )


def unalignable(metric: BaseMetric) -> str | None:
    """Why this metric can't be aligned, if it can't."""
    if not isinstance(metric, JudgedMetric):
        return "has no judge of its own to teach. `adjudge calibrate` can choose its threshold."
    if metric.strict_mode and metric.model.declines(None):
        return "is in strict mode, which counts verdicts, and a layer changes only the score."
    return None


async def _held_out(
    learner: LayerLearner | GuidanceLearner, rows: Sequence[LabelledCase], good: Any, groups: Any
) -> Any:
    """Whether each row passes, with what was learned from the other folds."""
    from sklearn.model_selection import StratifiedGroupKFold

    passes = np.full(len(rows), None)
    for fit, test in StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(
        good, good, groups
    ):
        options = await learner.learn([rows[n] for n in fit])
        passes[test] = await learner.passes(options, [rows[n] for n in test])
    return passes


def _labelled(cases: Iterable[Any]) -> list[tuple[Case, bool]]:
    """Each case without its label, so that no judge can be shown it."""
    found = []
    for number, case in enumerate(map(as_case, cases), 1):
        cell, notes = split_label(case.metadata)
        if (label := read_label(cell, case.name or f"Case {number}")) is not None:
            found.append((replace(case, metadata=notes or None), label >= 0.5))
    return found


def _groups(cases: Sequence[Case]) -> Any:
    """A number for each case. Answers to one input and context share it, and so share a fold."""
    numbers: dict[str, int] = {}
    asked = (
        to_text([case.input, case.context, getattr(case, "retrieval_context", None)])
        for case in cases
    )
    return np.array(
        [numbers.setdefault(" ".join(a.casefold().split()), len(numbers)) for a in asked]
    )


def _require_enough(labelled: Sequence[tuple[Case, bool]], error: str | None = None) -> None:
    groups = _groups([case for case, _ in labelled])
    counts = Counter(good for _, good in set(zip(groups, (g for _, g in labelled), strict=True)))
    if min(counts[True], counts[False]) < MIN_LABELS:
        why = f"Some had errors: {error}" if error else "Add labels, or mark in `adjudge view`."
        raise TooFewLabelsError(
            f"Aligning needs {MIN_LABELS} scored cases labelled good and {MIN_LABELS} bad, "
            f"on different inputs, and there are {counts[True]} and {counts[False]}. {why}"
        )
