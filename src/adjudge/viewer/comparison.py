"""Two runs side by side."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Query, Response

from adjudge.analysis.compare import Comparison, compare
from adjudge.analysis.pairing import pair_cases
from adjudge.errors import InputError
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.store import StoredRun
from adjudge.viewer import render

router = APIRouter(prefix="/compare")


class Pair(NamedTuple):
    change: float
    """The largest change in one metric's score."""
    old: int
    new: int


@dataclass(frozen=True)
class Sides:
    comparison: Comparison | None
    refusal: str | None
    pairs: dict[str, list[Pair]]


@router.get("")
def runs(
    run: Annotated[list[str] | None, Query()] = None,
    show: Literal["worse", "better", "same"] = "worse",
    force: bool = False,
    page: int = 1,
) -> Response:
    if len(run or ()) != 2:
        raise InputError("Tick two runs to compare.")
    before, after = sorted(map(render.open_run, run or ()), key=lambda one: one.run.started_at)
    sides = _sides(before, after, force)
    paged = render.Paged(sides.pairs[show], page)
    old, new = before.pick(p.old for p in paged.rows), after.pick(p.new for p in paged.rows)
    return render.page(
        "compare.html",
        before=before,
        after=after,
        sides=sides,
        paged=paged,
        rows=list(zip(old, new, strict=True)),
        query={"run": [before.id, after.id], "show": show, "force": force or None},
    )


@router.get("/{first}/{old}/{second}/{new}")
def cases(first: str, old: int, second: str, new: int) -> Response:
    before, after = render.open_run(first), render.open_run(second)
    sides = [(before, render.case_of(before, old)), (after, render.case_of(after, new))]
    return render.page("pair.html", sides=sides)


@lru_cache(maxsize=8)
def _sides(before: StoredRun, after: StoredRun, force: bool) -> Sides:
    first, second = _scores_only(before), _scores_only(after)
    try:
        comparison, refusal = compare(first, second, force=force), None
    except InputError as error:
        comparison, refusal = None, str(error)
    pairs = sorted(
        Pair(_largest_change(old, new), old.index, new.index)
        for old, new in pair_cases(first.test_results, second.test_results).pairs
    )
    groups = {
        "worse": [pair for pair in pairs if pair.change < 0],
        "better": [pair for pair in reversed(pairs) if pair.change > 0],
        "same": [pair for pair in pairs if not pair.change],
    }
    return Sides(comparison, refusal, groups)


def _scores_only(stored: StoredRun) -> EvaluationResult:
    return replace(stored.run, test_results=list(stored.results()))


def _largest_change(old: TestResult, new: TestResult) -> float:
    earlier = {data.name: data.score for data in old.metrics_data}
    changes = [
        round(data.score - score, 12)
        for data in new.metrics_data
        if data.score is not None and (score := earlier.get(data.name)) is not None
    ]
    return max(changes, key=abs, default=0)
