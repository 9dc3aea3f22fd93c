"""Measure a judge's agreement with labels, and correct its pass rate for its bias."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from adjudge._internal.labels import read_label, split_label
from adjudge.analysis.agreement import Agreement, agreement
from adjudge.analysis.true_rate import MIN_SAMPLE, TrueRate, true_rate
from adjudge.errors import InputError
from adjudge.results import Status, TestResult
from adjudge.run_record import EvaluationResult

ALL_METRICS = "All metrics"
_DISAGREEMENTS = 5


@dataclass(frozen=True, slots=True)
class Disagreement:
    """A case that the judge passed and the label calls bad, or the reverse."""

    name: str
    input: str
    score: float
    good: bool
    """The label."""
    reason: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Calibration:
    """How well one metric agrees with the labels.

    Attributes:
        scored: The cases that it scored.
        labelled: Those of them that have a label.
        pass_rate: The judge's own, over the scored cases.
        agreement: The confusion matrix, AUC, kappa and any better threshold.
        corrected: The pass rate without the judge's bias. `None` without enough random labels.
        labels_missing: How many more random labels `corrected` needs.
        disagreements: The worst five.
    """

    scored: int
    labelled: int
    pass_rate: float
    agreement: Agreement
    corrected: TrueRate | None
    labels_missing: int
    disagreements: list[Disagreement]


class _Verdict(NamedTuple):
    case: TestResult
    score: float
    passed: bool
    reason: str | None


def labels_in(run: EvaluationResult, column: str = "label") -> dict[int, bool]:
    """A metadata column as good (0.5 or more) or bad, by case index."""
    labels = {}
    for result in run.test_results:
        cell, _ = split_label(result.test_case.metadata, column)
        if (label := read_label(cell, result.name)) is not None:
            labels[result.index] = label >= 0.5
    return labels


def calibrate(
    run: EvaluationResult, labels: Mapping[int, bool] | None = None, *, random: Collection[int] = ()
) -> dict[str, Calibration]:
    """Measure a run's judge against labels: by metric, and for all together if there are several.

    Args:
        run: A run with its results.
        labels: Whether each case is good, by its index. By default, the `label` column.
        random: The labelled cases that were drawn at random. Only they correct the pass rate,
            unless all have labels.
    """
    labels = labels_in(run) if labels is None else labels
    verdicts: dict[str, list[_Verdict]] = {name: [] for name in run.summary}
    for case in run.test_results:
        deciding = [_Verdict(case, 0, False, case.failure)] if case.failure else []
        for data in case.metrics_data:
            if data.score is not None:
                verdict = _Verdict(case, data.score, bool(data.success), data.reason)
                verdicts[data.name].append(verdict)
                deciding += [] if data.report_only else [verdict]
        if len(run.summary) > 1 and case.status is Status.SCORED and deciding:
            weakest = min(deciding, key=lambda verdict: (verdict.passed, verdict.score))
            verdicts.setdefault(ALL_METRICS, []).append(weakest)
    found = {
        name: _calibrate(judged, labels, set(random))
        for name, judged in verdicts.items()
        if any(verdict.case.index in labels for verdict in judged)
    }
    if not found:
        raise InputError(
            "No scored case has a label. Add a `label` column, or mark cases in `adjudge view`."
        )
    return found


def _calibrate(
    judged: Sequence[_Verdict], labels: Mapping[int, bool], random: Collection[int]
) -> Calibration:
    known = [(v, labels[v.case.index]) for v in judged if v.case.index in labels]
    complete = len(known) == len(judged)
    sample = [(v.score, good) for v, good in known if complete or v.case.index in random]
    missing = max(0, min(MIN_SAMPLE, len(judged)) - len(sample))
    wrong = sorted(
        (pair for pair in known if pair[0].passed != pair[1]),
        key=lambda pair: -abs(pair[0].score - pair[1]),
    )
    return Calibration(
        scored=len(judged),
        labelled=len(known),
        pass_rate=fmean(verdict.passed for verdict in judged),
        agreement=agreement(*zip(*((v.score, v.passed, good) for v, good in known), strict=True)),
        corrected=None if missing else true_rate([verdict.score for verdict in judged], sample),
        labels_missing=missing,
        disagreements=[
            Disagreement(v.case.name, v.case.test_case.input, v.score, good, v.reason)
            for v, good in wrong[:_DISAGREEMENTS]
        ],
    )
