"""The front page: the runs, and how each metric has moved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Response

from adjudge._internal.paths import home_dir
from adjudge.analysis.compare import check_comparable
from adjudge.errors import InputError
from adjudge.run_record import MetricDefinition, MetricSummary
from adjudge.store import StoredRun, list_runs
from adjudge.store.catalog import run_files
from adjudge.viewer import render

router = APIRouter()


class Point(NamedTuple):
    stored: StoredRun
    row: MetricSummary
    joined: bool
    """The point before was measured in the same way, so a line between them means something."""


@router.get("/")
def front(page: int = 1, trend: str | None = None) -> Response:
    paged = render.Paged(run_files(), page)
    runs, problems = list_runs(render.PAGE_SIZE, paged.skipped)
    names = list(dict.fromkeys(map(_name, runs)))
    trend = trend if trend in names else next(iter(names), None)
    return render.page(
        "runs.html",
        runs=runs,
        problems=problems,
        paged=paged,
        names=names,
        trend=trend,
        trends=trends([stored for stored in reversed(runs) if _name(stored) == trend]),
        home=home_dir(),
    )


def _name(stored: StoredRun) -> str:
    return stored.run.identifier or "Unnamed"


def trends(runs: Sequence[StoredRun]) -> dict[str, list[Point]]:
    """Each metric's points, from the runs that finished."""
    points: dict[str, list[Point]] = {}
    latest: dict[str, MetricDefinition] = {}
    for stored in runs:
        for metric in stored.run.metrics:
            row = stored.run.summary.get(metric.name)
            if row and row.scored and not stored.run.stopped:
                joined = metric.name in latest and _comparable(latest[metric.name], metric)
                points.setdefault(metric.name, []).append(Point(stored, row, joined))
                latest[metric.name] = metric
    return points


def _comparable(before: MetricDefinition, after: MetricDefinition) -> bool:
    try:
        check_comparable([before], [after])
    except InputError:
        return False
    return True
