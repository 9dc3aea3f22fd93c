"""Compare two runs case by case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from adjudge._internal.secrets import Secrets
from adjudge.analysis.paired_test import p_values, paired_interval
from adjudge.analysis.pairing import pair_cases
from adjudge.analysis.slices import NONE, values_of
from adjudge.analysis.table import Scores, ScoreTable
from adjudge.comparison import ALPHA, Comparison, CountChange, Flip, MetricChange, NewFailure
from adjudge.errors import InputError
from adjudge.gate import Gate, GateResult
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult, MetricDefinition
from adjudge.text import shorten

Flags = NDArray[np.bool_]

LISTED = 20
"""How many cases a verdict names in each of its lists."""
_SAME_SCALE = {"threshold", "repeats", "language"}
_OVERRIDE = "To compare all the same, use --force or force=True."


def check_comparable(before: Sequence[MetricDefinition], after: Sequence[MetricDefinition]) -> None:
    """Refuse metrics of one name that don't measure the same thing."""
    earlier = {metric.name: metric for metric in before}
    for new in after:
        if (old := earlier.get(new.name)) is None:
            continue
        if old.judge != new.judge:
            raise InputError(f"{new.name} was judged by {old.judge}, then {new.judge}. {_OVERRIDE}")
        if old.scoring_version != new.scoring_version:
            raise InputError(
                f"The way {new.name} is scored changed between the runs, from version "
                f"{old.scoring_version} to {new.scoring_version}. Record the earlier run again. "
                + _OVERRIDE
            )
        names = (old.options.keys() | new.options.keys()) - _SAME_SCALE
        if "criteria" in new.options and "evaluation_steps" not in new.options:
            names.discard("evaluation_steps")  # G-Eval has yet to write them, or to borrow them.
        # A stored run has its secrets hidden, and a change of key is no change of metric.
        was, now = (Secrets().data(metric.options) for metric in (old, new))
        differing = sorted(name for name in names if was.get(name) != now.get(name))
        if old.kind != new.kind or differing:
            what = ", ".join(differing) or "class"
            raise InputError(f"{new.name} differs between the runs in its {what}. {_OVERRIDE}")


def compare(
    before: EvaluationResult | ScoreTable,
    after: EvaluationResult | ScoreTable,
    *,
    force: bool = False,
) -> Comparison:
    """Each metric's change from one run to another.

    Args:
        before: The earlier run, with its results.
        after: The later run.
        force: Compare metrics even if their judges or steps differ.
    """
    return PairedRuns(before, after, force).comparison()


class PairedScores:
    """One metric on the paired cases."""

    def __init__(self, old: Scores, new: Scores, force: bool) -> None:
        self.old, self.new = old, new
        present = old.present & new.present
        self.error = present & (old.error | new.error)
        self.sound = present & ~self.error
        self.old_scored, self.new_scored = (self.sound & ~np.isnan(s.score) for s in (old, new))
        both = self.old_scored & self.new_scored
        # A fallback answered one of them, or the provider rerouted the model's name.
        named = old.model.astype(bool) & new.model.astype(bool)
        self.other_judge = both & named & (old.model != new.model) & (not force)
        self.counted = both & ~self.other_judge
        self.differences = np.where(self.counted, np.round(new.score - old.score, 12), 0.0)
        # One threshold for both, or moving it would look like a change in the application.
        self.old_fails, self.new_fails = (
            present & ~self.other_judge & (side.score < new.threshold) for side in (old, new)
        )


class PairedRuns:
    """Two runs with their cases paired."""

    def __init__(
        self,
        before: EvaluationResult | ScoreTable,
        after: EvaluationResult | ScoreTable,
        force: bool = False,
    ) -> None:
        self.before, self.after, self.force = ScoreTable.of(before), ScoreTable.of(after), force
        self.pairing = pairing = pair_cases(self.before, self.after)
        self.metrics = {
            name: PairedScores(old.take(pairing.before), new.take(pairing.after), force)
            for name, new in self.after.metrics.items()
            if (old := self.before.metrics.get(name))
        }

    @property
    def gate(self) -> Gate:
        """The later run's own gate, but for its pass rate: the question is what has changed."""
        return replace(self.after.run.verdict.gate, min_pass_rate=None, force=self.force)

    def verdict(self, gate: Gate, gated: EvaluationResult | None = None) -> GateResult:
        """The later run's verdict. `gated` is its summary, if not all of its cases count."""
        run = gated or self.after.run
        try:
            return gate.decide(run, self.comparison(LISTED))
        except InputError as error:
            return gate.decide(run, refusal=str(error))

    def comparison(self, listed: int | None = None) -> Comparison:
        """With `listed`, each list of cases has at most that many, and their texts are short."""
        self._check()
        before, after, pairing = self.before, self.after, self.pairing
        sound, (old_fails, new_fails), (old_passes, new_passes) = self._outcomes()
        columns = [sound * (1.0 * new_fails - old_fails), sound * (1.0 * new_passes - old_passes)]
        for metric in self.metrics.values():
            columns += metric.differences, 1.0 * metric.new_scored - metric.old_scored
        p_failed, p_passed, *p_metrics = p_values(np.column_stack(columns))
        tested = zip(self.metrics, p_metrics[::2], p_metrics[1::2], strict=True)
        newly = pairing.after[new_fails & ~old_fails]
        added = self._added_failures(pairing.before[old_fails])
        failing = np.concatenate([newly, added])[:listed]
        return Comparison(
            baseline=before.run.run_id,
            baseline_stopped=before.run.stopped,
            cases_before=len(before),
            cases_after=len(after),
            pairs=len(pairing.after),
            ambiguous=pairing.ambiguous,
            passed=_count_change(sound, old_passes, new_passes, p_passed),
            failed=_count_change(sound, old_fails, new_fails, p_failed),
            metrics={name: self._change(name, p, p_scored, listed) for name, p, p_scored in tested},
            uncompared=[
                name for name in after.metrics | before.metrics if name not in self.metrics
            ],
            dropped=[
                name
                for name, row in before.run.summary.items()
                if not row.report_only and name not in after.metrics
            ],
            newly_failing=len(newly) + len(added),
            added_failing=len(added),
            new_failures=[
                NewFailure(case.index, *_naming(case, listed), _why(case), number >= len(newly))
                for number, case in enumerate(after.results(failing))
            ],
            only_before=_labels(before.results(pairing.only_before[:listed])),
            only_after=_labels(after.results(pairing.only_after[:listed])),
            fallen_slices=self._fallen_slices() if after.run.slices else [],
        )

    def _check(self) -> None:
        if not self.force:
            check_comparable(self.before.run.metrics, self.after.run.metrics)
        if not len(self.pairing.after):
            raise InputError("The runs have no case in common, by id or by input.")
        if not self.metrics.keys() & self._deciding:
            raise InputError("The runs have no metric in common that decides a case.")
        for name, metric in self.metrics.items():
            if metric.other_judge.sum() > metric.counted.sum():
                why = f"{name} was mostly answered by another model in each run."
                raise InputError(f"{why} {_OVERRIDE}")

    @cached_property
    def _deciding(self) -> set[str]:
        """A metric that a task no longer gives any context to is report-only, but still counts."""
        before = self.before.run.summary
        return {
            name
            for name, row in self.after.run.summary.items()
            if not row.report_only
            or (not row.scored and name in before and not before[name].report_only)
        }

    def _outcomes(self) -> tuple[Flags, tuple[Flags, Flags], tuple[Flags, Flags]]:
        """For each pair: whether it has no error, whether each side fails, and whether it passes.

        Only the metrics of both runs count, so that adding one is no regression.
        """
        metrics = [metric for name, metric in self.metrics.items() if name in self._deciding]

        def for_any(flag: str) -> Flags:
            return np.asarray(np.any([getattr(metric, flag) for metric in metrics], axis=0))

        old_fails = self.before.own_failure[self.pairing.before] | for_any("old_fails")
        new_fails = self.after.own_failure[self.pairing.after] | for_any("new_fails")
        passes = for_any("old_scored") & ~old_fails, for_any("new_scored") & ~new_fails
        return ~for_any("error"), (old_fails, new_fails), passes

    def _added_failures(self, failed_before: NDArray[np.intp]) -> NDArray[np.intp]:
        """The unpaired cases that fail, apart from copies of one that failed before."""
        after, places = self.after, self.pairing.only_after
        fails = after.own_failure[places]
        for name in self._deciding & after.metrics.keys():
            fails |= after.metrics[name].score[places] < after.metrics[name].threshold[places]
        known = {self.before.contents[place] for place in failed_before.tolist()}
        new = [place for place in places[fails].tolist() if after.contents[place] not in known]
        return np.array(new, dtype=np.intp)

    def _fallen_slices(self) -> list[str]:
        """Those of the later run's slices whose scores fell significantly."""
        members = defaultdict[tuple[str, str], list[int]](list)
        columns = {one.column for one in self.after.run.slices}
        for place, result in enumerate(self.after.all_results()):
            for column in columns:
                for value in values_of(result.test_case, column) or [NONE]:
                    members[column, value.casefold()].append(place)
        change = np.zeros(len(self.after))
        for name in self._deciding & self.metrics.keys():
            metric = self.metrics[name]
            old, new = np.nan_to_num(metric.old.score), np.nan_to_num(metric.new.score)
            change[self.pairing.after] += (new - old) * (metric.sound & ~metric.other_judge)
        slices = [s for s in self.after.run.slices if (s.column, s.value.casefold()) in members]
        table = np.zeros((len(change), len(slices)))
        for number, one in enumerate(slices):
            places = members[one.column, one.value.casefold()]
            table[places, number] = np.round(change[places], 12)
        tested = zip(slices, table.sum(axis=0), p_values(table), strict=True) if slices else ()
        return [one.name for one, total, p in tested if total < 0 and p < ALPHA]

    def _change(self, name: str, p: float, p_scored: float, listed: int | None) -> MetricChange:
        metric = self.metrics[name]
        counted, old, new = metric.counted, metric.old.score, metric.new.score
        pairs = int(counted.sum())
        causes = {
            "an error": metric.error,
            "not applicable": metric.sound & ~(metric.old_scored & metric.new_scored),
            "another judge": metric.other_judge,
        }
        flipped = np.flatnonzero(counted & (metric.old_fails != metric.new_fails))
        flipped = flipped[np.argsort(metric.differences[flipped], kind="stable")]
        falls, rises = flipped[metric.new_fails[flipped]], flipped[metric.old_fails[flipped]]
        shown = np.concatenate([falls[:listed], rises[:listed]])
        cases = self.after.results(self.pairing.after[shown])
        return MetricChange(
            name=name,
            pairs=pairs,
            left_out={cause: int(flags.sum()) for cause, flags in causes.items() if flags.any()},
            before=float(old[counted].mean()) if pairs else None,
            after=float(new[counted].mean()) if pairs else None,
            change=round(float(metric.differences.sum()) / (pairs or 1), 12),
            interval=paired_interval(metric.differences[counted]),
            p_value=p,
            scored=_count_change(metric.sound, metric.old_scored, metric.new_scored, p_scored),
            now_fail=len(falls),
            now_pass=len(rises),
            flips=[
                Flip(*_naming(case, listed), float(old[n]), float(new[n]), bool(new[n] > old[n]))
                for n, case in zip(shown, cases, strict=True)
            ],
            report_only=name not in self._deciding,
        )


def _count_change(among: Flags, before: Flags, after: Flags, p_value: float) -> CountChange:
    total, old, new = (int((among & flags).sum()) for flags in (among, before, after))
    return CountChange(total, old, new, p_value)


def _naming(case: TestResult, listed: int | None) -> tuple[str, str]:
    name, text = case.name, case.test_case.input
    return (name, text) if listed is None else (shorten(name, 200), shorten(text, 200))


def _labels(cases: Sequence[TestResult]) -> list[str]:
    return [case.name if case.id else shorten(case.test_case.input, 80) for case in cases]


def _why(case: TestResult) -> str:
    failed = (
        f"{data.name} {data.score:.2f}: {data.reason or ''}".removesuffix(": ")
        for data in case.metrics_data
        if data.score is not None and not (data.success or data.report_only)
    )
    return shorten(case.failure or " ".join(failed), 400)
