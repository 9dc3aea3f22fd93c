"""Find the run that a new one is held against, before anything is spent on the new one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from adjudge.analysis.compare import check_comparable
from adjudge.analysis.table import ScoreTable, question_of
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics.g_eval import GEval
from adjudge.run_record import EvaluationResult, MetricDefinition
from adjudge.store import StoredRun
from adjudge.store.catalog import load_table, newest_first
from adjudge.test_case import Case

_COVERED = 2 / 3
"""A run with fewer of the questions, as after `pytest -k one`, is only a last resort."""


def load_baseline(
    ref: str | os.PathLike[str] | EvaluationResult,
    run: EvaluationResult,
    cases: Iterable[Case],
    force: bool,
) -> ScoreTable:
    """The baseline of a run, or `InputError` if it can't serve as one.

    Args:
        ref: A run, its id or name, a JSON export, or `latest`: the latest comparable run to pass.
        run: The new run. Only its id, name and metrics are read.
        cases: Its cases, which are read for `latest` alone.
        force: Accept a baseline that is unfinished, or has other judges or steps.
    """
    if ref == "latest":
        return _latest(run, set(map(question_of, cases)), force)
    table = ScoreTable.of(ref) if isinstance(ref, EvaluationResult) else load_table(ref)
    _check(table.run, run.metrics, force)
    return table


def lend_steps(baseline: Sequence[MetricDefinition], metrics: Mapping[str, BaseMetric]) -> None:
    """Have each G-Eval that has only criteria grade by the steps that the baseline's wrote."""
    for old in baseline:
        metric = metrics.get(old.name)
        if isinstance(metric, GEval) and metric.criteria == old.options.get("criteria"):
            metric.evaluation_steps = metric.evaluation_steps or old.options.get("evaluation_steps")


def _check(old: EvaluationResult, metrics: Sequence[MetricDefinition], force: bool) -> None:
    if old.stopped and not force:
        raise InputError(f"The baseline {old.run_id} is unfinished. To use it, add --force.")
    if metrics and not any(metric.name in old.summary for metric in metrics):
        raise InputError(f"The baseline has only other metrics: {', '.join(old.summary)}.")
    if not force:
        check_comparable(old.metrics, metrics)


def _latest(run: EvaluationResult, questions: set[int], force: bool) -> ScoreTable:
    """One with every metric and most of the questions, else with any of them or the same name.

    A run that only lost cases is passed over, so that small losses add up against the run before
    it. Passing over every run that is worse on balance would hold a noisy suite to its luckiest.
    """
    refusals: list[str] = []
    partial = None
    for stored in _passed(run, force, refusals):
        table = stored.table()
        shared = len(questions.intersection(table.questions))
        same_name = stored.run.identifier == run.identifier
        covers = shared >= _COVERED * len(questions) if questions else same_name
        whole = covers and all(metric.name in stored.run.summary for metric in run.metrics)
        if whole and not ((change := stored.run.verdict.comparison) and change.only_worse):
            return table
        if partial is None and (shared or same_name):
            partial = table
    if partial is None:
        problem = "No stored run of these cases and metrics has passed, so none is the `latest`."
        refusals.append("Run once without a baseline first.")
        raise InputError(" ".join([problem, *refusals[:1]]))
    return partial


def _passed(run: EvaluationResult, force: bool, refusals: list[str]) -> Iterator[StoredRun]:
    """The comparable runs that passed, newest first. `refusals` gets why others were left out."""
    for stored in newest_first():
        try:
            if stored.id == run.run_id:
                continue
            _check(stored.run, run.metrics, force)
            if not stored.run.success:
                raise InputError(f"To use one that failed, name it: {stored.id}.")
        except InputError as error:
            if stored.run.identifier == run.identifier:
                refusals.append(str(error))
        else:
            yield stored
