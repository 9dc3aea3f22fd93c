"""Did a change really help? Two runs, compared case by case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from adjudge.analysis.paired_test import p_values, paired_interval
from adjudge.analysis.pairing import pair_cases
from adjudge.errors import InputError
from adjudge.results import MetricResult, TestResult
from adjudge.run_record import EvaluationResult, MetricDefinition

ALPHA = 0.05
_SAME_SCALE = {"threshold", "repeats", "language"}
_OVERRIDE = "To compare all the same, use --force or force=True."


@dataclass(frozen=True, slots=True)
class Flip:
    """A case that passed in one run and failed in the other."""

    name: str
    input: str
    before: float
    after: float
    passes_now: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricChange:
    name: str
    pairs: int
    """Cases that both runs scored."""
    left_out: dict[str, int]
    """The other paired cases, by cause."""
    before: float
    after: float
    change: float
    interval: tuple[float, float]
    p_value: float
    """Two-sided, and corrected for the number of metrics."""
    flips: list[Flip]

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA

    @property
    def regressed(self) -> bool:
        return self.significant and self.change < 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    metrics: dict[str, MetricChange]
    uncompared: list[str]
    """Metrics that one run lacks, or that no pair of cases has both scores for."""
    only_before: list[str]
    only_after: list[str]

    @property
    def regressed(self) -> bool:
        return any(change.regressed for change in self.metrics.values())


def check_comparable(before: Sequence[MetricDefinition], after: Sequence[MetricDefinition]) -> None:
    """Refuse metrics of one name that don't measure the same thing."""
    earlier = {metric.name: metric for metric in before}
    for new in after:
        if (old := earlier.get(new.name)) is None:
            continue
        if old.judge != new.judge:
            raise InputError(f"{new.name} was judged by {old.judge}, then {new.judge}. {_OVERRIDE}")
        names = sorted((old.options.keys() | new.options.keys()) - _SAME_SCALE)
        differing = [name for name in names if old.options.get(name) != new.options.get(name)]
        if old.kind != new.kind or differing:
            what = ", ".join(differing) or "class"
            raise InputError(f"{new.name} differs between the runs in its {what}. {_OVERRIDE}")


def compare(
    before: EvaluationResult, after: EvaluationResult, *, force: bool = False
) -> Comparison:
    """Each metric's change from `before` to `after`. `force` allows other judges or steps."""
    if not force:
        check_comparable(before.metrics, after.metrics)
    pairing = pair_cases(before.test_results, after.test_results)
    if not pairing.pairs:
        raise InputError("The runs have no case in common, by id or by input.")
    names = list(dict.fromkeys([*after.summary, *before.summary]))
    found = [change for name in names if (change := _change(name, pairing.pairs, force))]
    if not found:
        raise InputError("No metric has a score for the same case in both runs.")
    changes, columns = zip(*found, strict=True)
    corrected = p_values(list(zip(*columns, strict=True)))
    metrics = {c.name: replace(c, p_value=p) for c, p in zip(changes, corrected, strict=True)}
    return Comparison(
        metrics=metrics,
        uncompared=[name for name in names if name not in metrics],
        only_before=[result.name for result in pairing.only_before],
        only_after=[result.name for result in pairing.only_after],
    )


def _change(
    name: str, pairs: Sequence[tuple[TestResult, TestResult]], force: bool
) -> tuple[MetricChange, list[float]] | None:
    """The change, as yet untested, and each pair's difference: 0 for one that is left out."""
    scores, flips, left_out = [], [], Counter[str]()
    column = [0.0] * len(pairs)
    for place, (earlier, later) in enumerate(pairs):
        old, new = earlier.result_of(name), later.result_of(name)
        if old is None or new is None:
            continue
        if old.score is None or new.score is None:
            left_out["an error" if old.error or new.error else "not applicable"] += 1
        elif not force and _judges_differ(old, new):
            left_out["another judge"] += 1
        else:
            column[place] = round(new.score - old.score, 12)
            scores.append((old.score, new.score, column[place]))
            # One threshold for both, or moving it would look like a change in the application.
            if (passes := new.score >= new.threshold) != (old.score >= new.threshold):
                flips.append(Flip(later.name, later.test_case.input, old.score, new.score, passes))
    if left_out["another judge"] > len(scores):
        raise InputError(f"{name} was mostly answered by another model in each run. {_OVERRIDE}")
    if not scores:
        return None
    before, after, differences = zip(*scores, strict=True)
    change = MetricChange(
        name=name,
        pairs=len(scores),
        left_out=dict(left_out),
        before=fmean(before),
        after=fmean(after),
        change=fmean(differences),
        interval=paired_interval(differences),
        p_value=1.0,
        flips=sorted(flips, key=lambda flip: flip.after - flip.before),
    )
    return change, column


def _judges_differ(old: MetricResult, new: MetricResult) -> bool:
    """A fallback answered one of them, or the provider rerouted the model's name."""
    models = {old.evaluation_model, new.evaluation_model}
    return None not in models and len(models) == 2
