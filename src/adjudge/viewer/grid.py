"""An experiment, or any few runs: their ranking, and a grid of cases by runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from numpy.typing import NDArray

from adjudge.analysis.ranking import (
    MAX_RUNS,
    Ranking,
    experiment_metric,
    matching_metrics,
    rank,
    shared_cases,
)
from adjudge.analysis.table import Scores, ScoreTable
from adjudge.errors import InputError
from adjudge.store import StoredRun
from adjudge.store.catalog import find_experiment
from adjudge.viewer import render

router = APIRouter()

Group = Literal["all", "answers", "outcomes", "failed"]
ALL_METRICS = "*"


@dataclass
class View:
    """How a person has chosen to see the grid. `by` is a metric, or `ALL_METRICS`."""

    show: Group = "all"
    by: str = ""
    sort: str = "-gap"
    force: bool = False
    page: int = 1


@dataclass(frozen=True)
class Grid:
    runs: list[StoredRun]
    """The best first."""
    ranking: Ranking | None
    refusal: str | None
    """Why there is no ranking."""
    indexes: NDArray[np.intp]
    """A row for each case that all the runs have, with its index in each."""
    groups: dict[Group, NDArray[np.intp]]
    columns: dict[str, NDArray[np.float64]]
    """What the rows can be sorted by."""


@router.get("/experiments/{ref}")
def experiment(ref: str, view: Annotated[View, Depends()]) -> Response:
    try:
        runs = find_experiment(ref)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    view.by = view.by or experiment_metric([stored.run for stored in _started(runs)]) or ""
    return _page(runs, view, f"/experiments/{ref}", None)


@router.get("/grid")
def chosen(run: Annotated[list[str], Query()], view: Annotated[View, Depends()]) -> Response:
    if len(run) > MAX_RUNS:
        raise InputError(f"Tick at most {MAX_RUNS} runs.")
    runs = list(dict.fromkeys(map(render.open_run, run)))
    return _page(runs, view, "/grid", [stored.id for stored in runs])


def _page(runs: list[StoredRun], view: View, path: str, ids: list[str] | None) -> Response:
    metrics = [name for name in _started(runs)[0].run.summary if _in_all(name, runs)]
    by = "" if view.by == ALL_METRICS else view.by
    counted = matching_metrics(metrics, by) if by else []
    grid = _grid(tuple(runs), by, view.force)
    paged = render.Paged(
        render.by_column(grid.groups[view.show], grid.columns, view.sort), view.page
    )
    shown = grid.indexes[paged.rows]
    columns = [stored.pick(shown[:, n].tolist()) for n, stored in enumerate(grid.runs)]
    return render.page(
        "grid.html",
        grid=grid,
        variant=None if ids else runs[0].run.variant,
        metrics=metrics,
        counted=counted,
        all_metrics=ALL_METRICS,
        counts={group: len(rows) for group, rows in grid.groups.items()},
        left_out=max(stored.run.cases.total for stored in runs) - len(grid.indexes),
        paged=paged,
        rows=list(zip(*columns, strict=True)),
        path=path,
        query=vars(view) | {"run": ids, "force": view.force or None, "page": None},
    )


def _started(runs: Sequence[StoredRun]) -> Sequence[StoredRun]:
    """A run with no result yet would leave the grid without rows."""
    return [stored for stored in runs if stored.run.cases.total] or runs


def _in_all(metric: str, runs: Sequence[StoredRun]) -> bool:
    return all(metric in stored.run.summary for stored in _started(runs))


@lru_cache(maxsize=4)
def _grid(runs: tuple[StoredRun, ...], by: str, force: bool) -> Grid:
    tables = {stored: stored.table() for stored in runs}
    ranking = refusal = None
    try:
        ranking = rank(list(tables.values()), by or None, force=force)
        order = [standing.run.run_id for standing in ranking.standings]
        runs = tuple(sorted(runs, key=lambda stored: order.index(stored.run.run_id)))
    except InputError as error:
        refusal = str(error)
    shown = list(_started(runs))
    places = shared_cases([tables[stored] for stored in shown])
    sides = [(tables[stored], places[:, n]) for n, stored in enumerate(shown)]
    indexes = np.column_stack([table.indexes[rows] for table, rows in sides])
    answers = np.array([np.array(table.contents)[rows] for table, rows in sides])
    fails = np.array([_fails(table, by)[rows] for table, rows in sides])
    scores = np.array([_lowest(table, by)[rows] for table, rows in sides])
    flags: dict[Group, NDArray[np.bool_]] = {
        "all": np.ones(len(places), bool),
        "answers": (answers != answers[0]).any(axis=0),
        "outcomes": (fails != fails[0]).any(axis=0),
        "failed": fails.sum(axis=0) == len(shown),
    }
    columns = {
        "input": indexes[:, 0].astype(np.float64),
        "gap": np.fmax.reduce(scores) - np.fmin.reduce(scores),
        **{stored.id: column for stored, column in zip(shown, scores, strict=True)},
    }
    groups = {group: np.flatnonzero(rows) for group, rows in flags.items()}
    return Grid(shown, ranking, refusal, indexes, groups, columns)


def _counted(table: ScoreTable, by: str) -> list[Scores]:
    """The metrics that `by` names, or those that decide a case."""
    deciding = [name for name, row in table.run.summary.items() if not row.report_only]
    names = matching_metrics(list(table.metrics), by) if by else deciding
    return [table.metrics[name] for name in names]


def _fails(table: ScoreTable, by: str) -> NDArray[np.bool_]:
    below = (metric.score < metric.threshold for metric in _counted(table, by))
    return reduce(np.logical_or, below, table.own_failure)


def _lowest(table: ScoreTable, by: str) -> NDArray[np.float64]:
    scores = (metric.score for metric in _counted(table, by))
    return reduce(np.fmin, scores, np.where(table.own_failure, 0, np.nan))
