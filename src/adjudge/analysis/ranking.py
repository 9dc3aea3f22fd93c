"""Rank several runs, and test each against the best."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from adjudge._internal.literals import name_key
from adjudge.analysis.compare import check_comparable
from adjudge.analysis.paired_test import p_values
from adjudge.analysis.pairing import pair_cases
from adjudge.analysis.summary import mean_interval
from adjudge.analysis.table import ScoreTable
from adjudge.comparison import ALPHA
from adjudge.errors import InputError
from adjudge.run_record import EvaluationResult

MAX_RUNS = 50


@dataclass(frozen=True, kw_only=True)
class Standing:
    """One run's place. One that is unfinished or mostly errors is not ranked, and has no score."""

    name: str
    run: EvaluationResult
    """Its summary, without its results."""
    score: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    """Against the best, corrected for every pair of runs. `None` for the best itself."""

    @property
    def worse(self) -> bool:
        """It is significantly worse than the best."""
        return self.p_value is not None and self.p_value < ALPHA


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Several runs, ranked on the cases that they share."""

    standings: list[Standing]
    """The best first."""
    metrics: list[str]
    """Those whose mean makes a case's score."""
    cases: int
    """The cases that every ranked run has, with no error and with a score in at least one."""
    left_out: int
    """The cases that are not among those."""

    @property
    def best(self) -> Standing | None:
        """The run with the highest score, if any could be ranked."""
        return self.standings[0] if self.standings[0].score is not None else None

    @property
    def tied(self) -> list[Standing]:
        """The other runs that can't be told from the best."""
        return [one for one in self.standings if one.p_value is not None and not one.worse]

    @property
    def winner(self) -> Standing | None:
        """The best, if it is significantly better than every other, and all were ranked."""
        beaten = [one.worse for one in self.standings[1:]]
        return self.best if beaten and all(beaten) else None

    @property
    def complete(self) -> bool:
        """No run has errors or is unfinished."""
        return not any(one.run.stopped or one.run.cases.errors for one in self.standings)


def rank(
    runs: Sequence[EvaluationResult | ScoreTable], by: str | None = None, *, force: bool = False
) -> Ranking:
    """Rank runs by their mean score on the cases that they share.

    Args:
        runs: Runs of the same cases, with their results.
        by: The metric to rank by. By default, the mean of all that decide a case in every run.
        force: Rank them even if their judges or steps differ.
    """
    if not 0 < len(runs) <= MAX_RUNS:
        raise InputError(f"A ranking takes 1 to {MAX_RUNS} runs.")
    tables = list(map(ScoreTable.of, runs))
    named = dict(zip(_names([table.run for table in tables]), tables, strict=True))
    ranked = {name: table for name, table in named.items() if _is_sound(table.run)}
    if not force:
        for one, other in combinations(ranked.values(), 2):
            check_comparable(one.run.metrics, other.run.metrics)
    metrics = _shared_metrics([table.run for table in ranked.values()], by) if ranked else []
    scores = _case_scores(list(ranked.values()), metrics) if ranked else np.zeros((0, 0))
    runs_of = {name: replace(table.run, test_results=[]) for name, table in named.items()}
    standings = []
    if len(scores):
        standings = [
            Standing(name=name, run=runs_of[name], score=mean, interval=interval, p_value=p)
            for name, mean, interval, p in standings_of(list(ranked), scores)
        ]
    elif len(ranked) > 1 and not len(shared_cases(list(ranked.values()))):
        raise InputError("The runs have no case in common, by id or by input.")
    placed = {one.name for one in standings}
    standings += [
        Standing(name=name, run=run) for name, run in runs_of.items() if name not in placed
    ]
    left_out = max(map(len, tables)) - len(scores)
    return Ranking(standings=standings, metrics=metrics, cases=len(scores), left_out=left_out)


def standings_of(
    names: Sequence[str], scores: NDArray[np.float64]
) -> list[tuple[str, float, tuple[float, float], float | None]]:
    """Each column's name, mean, interval and p-value against the best, best first.

    The best is chosen after the fact, so every pair of columns is tested, and not only its own.
    """
    pairs = list(combinations(range(len(names)), 2))
    differences = [scores[:, one] - scores[:, other] for one, other in pairs]
    tested = dict(zip(pairs, p_values(np.column_stack(differences)) if pairs else (), strict=True))
    means = np.round(scores.mean(axis=0), 12)
    order = np.argsort(-means, kind="stable").tolist()
    return [
        (
            names[n],
            float(means[n]),
            mean_interval(
                len(scores), float(scores[:, n].sum()), float(scores[:, n] @ scores[:, n])
            ),
            tested.get((min(n, order[0]), max(n, order[0]))),
        )
        for n in order
    ]


def shared_cases(tables: Sequence[ScoreTable]) -> NDArray[np.intp]:
    """A row for each case that all the runs have, with its place in each."""
    first = tables[0]
    places = np.full((len(first), len(tables)), -1, dtype=np.intp)
    for column, table in enumerate(tables):
        ours, theirs = first.run.variant, table.run.variant
        if table is first or (ours and theirs and ours.experiment == theirs.experiment):
            _, old, new = np.intersect1d(first.indexes, table.indexes, return_indices=True)
        else:
            old, new, *_ = pair_cases(first, table)
        places[old, column] = new
    return places[(places >= 0).all(axis=1)]


def _case_scores(tables: Sequence[ScoreTable], metrics: Sequence[str]) -> NDArray[np.float64]:
    """For each shared case that can be ranked, its mean score in each run.

    A blank answer counts as 0, and so does a metric with nothing to score where another run gave
    it something: otherwise declining the hard cases would win.
    """
    places = shared_cases(tables)
    columns = [
        [table.metrics[name].take(places[:, n]) for name in metrics]
        for n, table in enumerate(tables)
    ]
    scores = np.array([[column.score for column in run] for run in columns])  # Run, metric, case.
    failed = np.array([table.own_failure[places[:, n]] for n, table in enumerate(tables)])
    counted = (~np.isnan(scores)).any(axis=0).sum(axis=0)
    errors = np.any([column.error for run in columns for column in run], axis=0)
    kept = (counted > 0) & ~errors
    means = np.where(failed, 0, np.nansum(scores, axis=1)) / np.maximum(counted, 1)
    return np.asarray(np.round(means.T[kept], 12))


def _is_sound(run: EvaluationResult) -> bool:
    return not run.stopped and run.cases.errors < run.cases.total / 2


def _shared_metrics(runs: Sequence[EvaluationResult], by: str | None) -> list[str]:
    shared = [name for name in runs[0].summary if all(name in run.summary for run in runs)]
    if by:
        return matching_metrics(shared, by)
    if deciding := [name for name in shared if not all(r.summary[name].report_only for r in runs)]:
        return deciding
    raise InputError("The runs have no metric in common that decides a case.")


def experiment_metric(runs: Sequence[EvaluationResult]) -> str | None:
    """What an experiment was ranked by, unless it ended before that metric had a result."""
    if (variant := runs[0].variant) and variant.by:
        with suppress(InputError):
            return variant.by if matching_metrics(list(runs[0].summary), variant.by) else None
    return None


def matching_metrics(names: Sequence[str], by: str) -> list[str]:
    """The metrics that `by` names, in any spelling and with or without `[GEval]`."""
    found = [n for n in names if name_key(by) in (name_key(n), name_key(n.partition(" [")[0]))]
    if not found:
        raise InputError(f"Can't rank by {by!r}. The metrics are: {', '.join(names)}.")
    return found


def _names(runs: Sequence[EvaluationResult]) -> list[str]:
    """Each run's name, unless another has it too."""
    if len({run.run_id for run in runs}) < len(runs):
        raise InputError("One run is named twice.")
    given = [run.identifier for run in runs]
    return [
        name if name and given.count(name) == 1 else run.run_id
        for name, run in zip(given, runs, strict=True)
    ]
