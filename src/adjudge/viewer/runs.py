"""The front page: the runs, and how each metric has moved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Response

from adjudge._internal.paths import home_dir
from adjudge.errors import InputError
from adjudge.store import StoredRun
from adjudge.store.catalog import open_runs, run_files
from adjudge.viewer import render
from adjudge.viewer.chart import Chart
from adjudge.viewer.traffic import traffic
from adjudge.viewer.trends import trends

router = APIRouter()

_ended: dict[Path, StoredRun] = {}
"""A run that has ended is read once."""


@router.get("/")
def front(
    name: str = "",
    verdict: str = "",
    metric: str = "",
    span: Literal["hour", "day", "week", "all"] = "day",
    sort: str = "-started",
    page: int = 1,
) -> Response:
    global _ended
    runs, problems = open_runs(run_files(), lambda path: _ended.get(path) or StoredRun(path))
    _ended = {stored.path: stored for stored in runs if not stored.running}
    named = [stored for stored in runs if name in ("", _name(stored))]
    decided = [stored for stored in runs if verdict in ("", render.standing(stored))]
    charted = name or next(map(_name, sorted(runs, key=lambda one: bool(one.run.variant))), "")
    series = [stored for stored in reversed(runs) if _name(stored) == charted]
    if series and series[-1].run.monitored and series[-1].has_outlines:
        points, period = traffic([stored for stored in series if stored.run.monitored], span)
    else:
        points, period = trends(series), None
    metric = metric if metric in points else next(iter(points), "")
    shown = [stored for stored in named if verdict in ("", render.standing(stored))]
    names, verdicts = Counter(map(_name, decided)), Counter(map(render.standing, named))
    return render.page(
        "runs.html",
        total=len(runs),
        problems=problems,
        paged=render.Paged(_sorted(shown, sort, metric), page),
        query={
            "name": name,
            "verdict": verdict,
            "metric": metric,
            "span": period and span,
            "sort": sort,
        },
        names={"": len(decided)} | {_name(stored): names[_name(stored)] for stored in runs},
        verdicts={"": len(named)} | {key: verdicts[key] for key in render.VERDICTS},
        experiments=_experiments(runs),
        charted=charted,
        trends=points,
        period=period,
        chart=Chart(points[metric], to_scale=bool(period)) if points else None,
        home=home_dir(),
    )


def _name(stored: StoredRun) -> str:
    return stored.run.identifier or "Unnamed"


def _experiments(runs: list[StoredRun]) -> list[tuple[str, list[StoredRun]]]:
    """The id and runs of the latest few. An older one is a click away from any of its runs."""
    found: dict[str, list[StoredRun]] = {}
    for stored in runs:
        if stored.run.variant:
            found.setdefault(stored.run.variant.experiment, []).append(stored)
    return list(found.items())[:5]


def _sorted(runs: list[StoredRun], sort: str, metric: str) -> list[StoredRun]:
    """Runs that lack the value come last in either direction."""
    columns: dict[str, Callable[[StoredRun], Any]] = {
        "name": lambda stored: _name(stored).casefold(),
        "verdict": lambda stored: list(render.VERDICTS).index(render.standing(stored)),
        "started": lambda stored: stored.run.started_at,
        "passed": lambda stored: (
            (run := stored.run).cases.passed / (run.planned or run.cases.total or 1)
        ),
        "mean": lambda stored: (row := stored.run.summary.get(metric)) and row.mean,
    }
    if (value := columns.get(sort.removeprefix("-"))) is None:
        raise InputError(f"The runs can't be sorted by {sort!r}.")
    known = sorted((s for s in runs if value(s) is not None), key=value, reverse=sort[0] == "-")
    return known + [stored for stored in runs if value(stored) is None]
