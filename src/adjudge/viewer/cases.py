"""One run's pages: its cases, and one case."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from adjudge.store.marking import Marks
from adjudge.store.search import Search, distributions, matching
from adjudge.viewer import render
from adjudge.viewer.render import Run

router = APIRouter(prefix="/runs/{ref}")


class Listing:
    """The cases that a person has filtered for. It follows them from the list to each case."""

    def __init__(
        self,
        stored: Run,
        text: str = "",
        metric: str = "",
        outcome: str = "",
        band: Annotated[int | None, Query(ge=0, le=9)] = None,
        sort: Literal["worst", "best", "input"] = "worst",
        mark: Literal["", "none", "right", "wrong"] = "",
    ) -> None:
        search = Search(text, metric, outcome, band, sort)
        self.query = asdict(search) | {"mark": mark}
        self.marks = {mark.index: mark for mark in Marks(stored).all()}
        self._found = matching(stored, search)
        self._wanted = mark

    def indexes(self, including: int | None = None) -> list[int]:
        """`including` keeps its place when a new mark takes it out of the filter."""
        if not self._wanted:
            return list(self._found)
        labels = {index: "right" if mark.good else "wrong" for index, mark in self.marks.items()}
        return [i for i in self._found if labels.get(i, "none") == self._wanted or i == including]


Filtered = Annotated[Listing, Depends()]


@router.get("")
def run(stored: Run, listing: Filtered, page: int = 1) -> Response:
    paged = render.Paged(listing.indexes(), page)
    return render.page(
        "run.html",
        stored=stored,
        bands=distributions(stored),
        listing=listing,
        paged=paged,
        results=stored.pick(paged.rows),
    )


@router.get("/cases/{index}")
def case(stored: Run, listing: Filtered, index: int, stale: bool = False) -> Response:
    result, order = render.case_of(stored, index), listing.indexes(including=index)
    place = order.index(index) if index in order else None
    return render.page(
        "one.html",
        stored=stored,
        result=result,
        listing=listing,
        order=order,
        place=place,
        list_page=(place or 0) // render.PAGE_SIZE + 1,
        stale=stale,
    )
