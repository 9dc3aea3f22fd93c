"""Run an experiment's variants, one after another."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.loop import run_sync
from adjudge.analysis.ranking import Ranking, matching_metrics, rank
from adjudge.analysis.table import ScoreTable, outline
from adjudge.errors import InputError
from adjudge.experiment.matrix import Matrix
from adjudge.experiment.prompts import PromptTask
from adjudge.models.calling.limits import Limits, within
from adjudge.report.ranking import print_ranking, write_ranking
from adjudge.report.terminal import say
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult, Sink, Variant, new_id
from adjudge.runner.preflight import located
from adjudge.runner.run import Run

Cases = Iterable[Any] | str | os.PathLike[str]

_OF_ONE_RUN = ("task", "baseline", "output", "identifier", "batch", "ray_address")


@dataclass(frozen=True)
class Experiment:
    """A finished experiment.

    Attributes:
        id: `adjudge compare` takes it, if the runs were saved.
        runs: Each variant's run, by its name, in the matrix's order.
        ranking: The variants from best to worst, with the tests between them.
    """

    id: str
    runs: dict[str, EvaluationResult]
    ranking: Ranking

    @property
    def exit_code(self) -> int:
        """3 if any run has errors, and otherwise that of the best run's gate."""
        best = self.ranking.best
        return 3 if not self.ranking.complete else best.run.verdict.exit_code if best else 1

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the ranking to a file.

        Args:
            path: Ends in `.md`, `.html`, `.csv` or `.json`.
        """
        write_ranking(self.ranking, path)


def run_experiment(
    test_cases: Cases,
    matrix: Matrix,
    metrics: Sequence[Any] = (),
    *,
    by: str | None = None,
    requests_per_minute: float | None = None,
    max_cost: float | None = None,
    **options: Any,
) -> Experiment:
    """Have every variant answer every case, score the answers, and rank the variants.

    Args:
        test_cases: As for `evaluate`.
        matrix: The variants.
        metrics: As for `evaluate`. Cases with `checks` need none.
        by: The metric to rank by. By default, the mean of all that decide a case.
        requests_per_minute: The most that all variants' models and judges are sent together.
        max_cost: The most that they spend together, in US dollars.
        options: Others of `evaluate`, such as `save`, `gate` and `slice_by`, for each run.
    """
    planned = plan(test_cases, matrix, metrics, by, **options)
    if by:
        matching_metrics([*planned[0].scorer.metrics, "Checks"], by)
    for run in planned:
        if isinstance(run.task, PromptTask):
            run_sync(run.task.model.prepare())
    tables = []
    with within(Limits(requests_per_minute=requests_per_minute, max_cost=max_cost)):
        for run in planned:
            outlines = _Outlines()
            run.sinks = [*run.sinks, outlines]
            tables.append(ScoreTable(run_sync(run.execute()), outlines.rows, lambda indexes: []))
    runs = {str(run.identifier): table.run for run, table in zip(planned, tables, strict=True)}
    ranking = rank(tables, by, force=True)  # They share their metrics.
    if planned[0].shown:
        say()
        print_ranking(ranking)
    assert planned[0].variant
    return Experiment(planned[0].variant.experiment, runs, ranking)


def plan(
    test_cases: Cases, matrix: Matrix, metrics: Sequence[Any], by: str | None = None, **options: Any
) -> list[Run]:
    """A run for each variant. A fault in any is raised now, before the first spends anything."""
    if given := [name for name in _OF_ONE_RUN if options.get(name)]:
        raise InputError(f"An experiment takes no `{given[0]}`.")
    test_cases = list(test_cases) if isinstance(test_cases, Iterator) else test_cases
    combinations = matrix.combinations(getattr(test_cases, "columns", None) or {})
    experiment, runs = new_id(), list[Run]()
    for number, (name, task, settings) in enumerate(combinations, 1):
        own = {
            "task": task,
            "identifier": name,
            "variant": Variant(experiment, number, len(combinations), settings, by),
            "hyperparameters": {**(options.get("hyperparameters") or {}), **settings},
        }
        # All take the first's metrics, so that G-Eval's steps are written once.
        runs.append(Run(test_cases, runs[0].metrics if runs else metrics, **options | own))
    prompts = {run.task.prompt: run.task for run in runs if isinstance(run.task, PromptTask)}
    for task in prompts.values():
        task.check(located(runs[0].test_cases))
    return runs


class _Outlines(Sink):
    """Keeps only what a ranking reads."""

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []

    def add(self, result: TestResult) -> None:
        self.rows.append(outline(result))
