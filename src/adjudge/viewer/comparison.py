"""Two runs side by side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import RedirectResponse
from numpy.typing import NDArray

from adjudge.analysis.compare import PairedRuns
from adjudge.errors import InputError
from adjudge.gate import GateResult
from adjudge.store import StoredRun
from adjudge.viewer import render

router = APIRouter(prefix="/compare")

Group = Literal["worse", "better", "unscored", "same", "removed", "added"]


@dataclass(frozen=True)
class Sides:
    verdict: GateResult
    indexes: NDArray[np.intp]
    """A row for each case: its index before and its index after, or -1 where a run lacks it."""
    groups: dict[Group, NDArray[np.intp]]
    """The rows of each group, largest change first."""
    columns: dict[str, NDArray[np.float64]]
    """What the rows can be sorted by."""


@router.get("")
def runs(
    run: Annotated[list[str] | None, Query()] = None,
    show: Group = "worse",
    sort: str = "",
    force: bool = False,
    page: int = 1,
) -> Response:
    if len(run or ()) > 2:
        return RedirectResponse(render.address("/grid", run=run))
    if len(run or ()) < 2:
        raise InputError("Tick two or more runs to compare.")
    before, after = sorted(map(render.open_run, run or ()), key=lambda one: one.run.started_at)
    sides = _sides(before, after, force)
    rows = sides.groups[show]
    paged = render.Paged(
        render.by_column(rows, sides.columns, sort) if sort else rows.tolist(), page
    )
    shown = sides.indexes[paged.rows].tolist()
    old, new = (
        {result.index: result for result in stored.pick(pair[side] for pair in shown)}
        for side, stored in enumerate((before, after))
    )
    return render.page(
        "compare.html",
        before=before,
        after=after,
        sides=sides,
        counts={group: len(rows) for group, rows in sides.groups.items()},
        paged=paged,
        rows=[(old.get(first), new.get(second)) for first, second in shown],
        query={"run": [before.id, after.id], "show": show, "sort": sort, "force": force or None},
    )


@router.get("/{cases:path}")
def side_by_side(cases: str) -> Response:
    """The path is a run's id and a case's index, once for each side."""
    parts = cases.split("/")
    if len(parts) % 2 or not all(index.isdecimal() and len(index) < 20 for index in parts[1::2]):
        raise HTTPException(404, "This address names no cases.")
    stored = map(render.open_run, parts[::2])
    sides = [(run, render.case_of(run, int(n))) for run, n in zip(stored, parts[1::2], strict=True)]
    return render.page("sides.html", sides=sides)


@lru_cache(maxsize=8)
def _sides(before: StoredRun, after: StoredRun, force: bool) -> Sides:
    paired = PairedRuns(before.table(), after.table(), force)
    pairing = paired.pairing
    pairs, removed, added = map(len, (pairing.after, pairing.only_before, pairing.only_after))
    old = paired.before.indexes[np.concatenate([pairing.before, pairing.only_before])]
    new = paired.after.indexes[np.concatenate([pairing.after, pairing.only_after])]
    indexes = np.column_stack([np.append(old, [-1] * added), np.insert(new, pairs, [-1] * removed)])
    groups = _groups(paired)
    groups["removed"] = pairs + np.arange(removed)
    groups["added"] = pairs + removed + np.arange(added)
    columns = {"input": np.where(indexes[:, 1] < 0, *indexes.T).astype(np.float64)}
    for name, metric in paired.metrics.items():
        # A pair goes by its change, and a case of one run alone by its score.
        columns[f"score:{name}"] = np.concatenate(
            [
                np.where(metric.counted, metric.differences, np.nan),
                paired.before.metrics[name].score[pairing.only_before],
                paired.after.metrics[name].score[pairing.only_after],
            ]
        )
    return Sides(paired.verdict(paired.gate), indexes.astype(np.intp), groups, columns)


def _groups(paired: PairedRuns) -> dict[Group, NDArray[np.intp]]:
    """A case can be worse by one metric and better by another: a gain never hides a loss."""
    loss, gain, unscored = np.zeros((3, len(paired.pairing.after)))
    for metric in paired.metrics.values():
        loss, gain = np.maximum(loss, -metric.differences), np.maximum(gain, metric.differences)
        unscored += metric.error | metric.other_judge | (metric.old_scored != metric.new_scored)
    # A blank answer fails its case, though its metrics may have had nothing to score.
    old, new = (
        paired.before.own_failure[paired.pairing.before],
        paired.after.own_failure[paired.pairing.after],
    )
    loss, gain = np.maximum(loss, new & ~old), np.maximum(gain, old & ~new)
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
