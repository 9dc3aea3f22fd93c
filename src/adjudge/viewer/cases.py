"""One run's pages: its cases, and one case."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from adjudge.store import StoredRun
from adjudge.store.marking import Mark, Marks
from adjudge.store.search import Found, Search, distributions, matching
from adjudge.viewer import render
from adjudge.viewer.render import Run

router = APIRouter(prefix="/runs/{ref}")

Filters = Annotated[Search, Depends()]
"""They follow a person from the list to each case."""


def _find(
    stored: StoredRun, search: Search, including: int | None = None
) -> tuple[Found, dict[int, Mark]]:
    marks = {mark.index: mark for mark in Marks(stored).all()}
    labels = {index: mark.good for index, mark in marks.items()}
    return matching(stored, search, labels, including), marks


@router.get("")
def run(stored: Run, search: Filters, page: int = 1) -> Response:
    found, marks = _find(stored, search)
    paged = render.Paged(found.indexes, page)
    return render.page(
        "run.html",
        stored=stored,
        bands=distributions(stored),
        query=asdict(search),
        counts=found.counts,
        marks=marks,
        paged=paged,
        results=stored.pick(paged.rows),
    )


@router.get("/cases/{index}")
def case(stored: Run, search: Filters, index: int, stale: bool = False) -> Response:
    result = render.case_of(stored, index)
    (order, _), marks = _find(stored, search, including=index)
    place = order.index(index) if index in order else None
    return render.page(
        "one.html",
        stored=stored,
        result=result,
        query=asdict(search),
        mark=marks.get(index),
        order=order,
        place=place,
        list_page=(place or 0) // render.PAGE_SIZE + 1,
        stale=stale,
    )
