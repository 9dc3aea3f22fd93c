"""Two runs side by side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, get_args

from fastapi import APIRouter, Query, Response

from adjudge.analysis.compare import Comparison, MetricChange, compare
from adjudge.analysis.pairing import pair_cases
from adjudge.errors import AdjudgeError, InputError
from adjudge.results import TestResult
from adjudge.store import StoredRun
from adjudge.viewer import render
from adjudge.viewer.outline import outline

router = APIRouter(prefix="/compare")


Group = Literal["worse", "better", "unscored", "same"]


class Pair(NamedTuple):
    rank: float
    old: int
    new: int


@dataclass(frozen=True)
class Sides:
    comparison: Comparison | None
    refusal: str | None
    pairs: dict[Group, list[Pair]]

    @staticmethod
    def now_pass(change: MetricChange) -> int:
        return sum(flip.passes_now for flip in change.flips)


@router.get("")
def runs(
    run: Annotated[list[str] | None, Query()] = None,
    show: Group = "worse",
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
    first, second = outline(before), outline(after)
    try:
        comparison, refusal = compare(first, second, force=force), None
    except AdjudgeError as error:
        comparison, refusal = None, str(error)
    groups: dict[Group, list[Pair]] = {group: [] for group in get_args(Group)}
    for old, new in pair_cases(first.test_results, second.test_results).pairs:
        for group, size in _movements(old, new).items():
            groups[group].append(Pair(-size, old.index, new.index))
    return Sides(comparison, refusal, {group: sorted(pairs) for group, pairs in groups.items()})


def _movements(old: TestResult, new: TestResult) -> dict[Group, float]:
    """A case can be worse by one metric and better by another: a gain never hides a loss."""
    earlier = {data.name: data.score for data in old.metrics_data}
    moves: dict[Group, float] = {}
    for data in new.metrics_data:
        before, after = earlier.get(data.name, data.score), data.score
        if before is None or after is None:
            if before != after or data.error:
                moves["unscored"] = 0
        elif change := round(after - before, 12):
            group: Group = "better" if change > 0 else "worse"
            moves[group] = max(abs(change), moves.get(group, 0))
    return moves or {"same": 0}
