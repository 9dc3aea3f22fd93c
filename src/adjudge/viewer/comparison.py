"""Two runs side by side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response
from numpy.typing import NDArray

from adjudge.analysis.compare import PairedRuns
from adjudge.errors import InputError
from adjudge.gate import GateResult
from adjudge.store import StoredRun
from adjudge.viewer import render

router = APIRouter(prefix="/compare")


Group = Literal["worse", "better", "unscored", "same"]


@dataclass(frozen=True)
class Sides:
    verdict: GateResult
    pairs: dict[Group, NDArray[np.intp]]
    """A row for each pair of cases: its index before, and its index after."""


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
    paged = render.Paged(range(len(sides.pairs[show])), page)
    shown = sides.pairs[show][list(paged.rows)]
    old, new = before.pick(shown[:, 0].tolist()), after.pick(shown[:, 1].tolist())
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
    paired = PairedRuns(before.table(), after.table(), force)
    old = paired.before.indexes[paired.pairing.before]
    indexes = np.column_stack([old, paired.after.indexes[paired.pairing.after]])
    groups = {group: indexes[places] for group, places in _groups(paired).items()}
    return Sides(paired.verdict(paired.gate), groups)


def _groups(paired: PairedRuns) -> dict[Group, NDArray[np.intp]]:
    """A case can be worse by one metric and better by another: a gain never hides a loss."""
    loss, gain, unscored = np.zeros((3, len(paired.pairing.after)))
    for metric in paired.metrics.values():
        loss, gain = np.maximum(loss, -metric.differences), np.maximum(gain, metric.differences)
        unscored += metric.error | metric.other_judge | (metric.old_scored != metric.new_scored)
    sizes: dict[Group, NDArray[np.float64]] = {
        "worse": loss,
        "better": gain,
        "unscored": np.sign(unscored),
        "same": 1.0 * (loss + gain + unscored == 0),
    }
    return {
        group: np.argsort(-size, kind="stable")[: np.count_nonzero(size)]
        for group, size in sizes.items()
    }
