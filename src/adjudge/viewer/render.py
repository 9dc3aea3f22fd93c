"""What the viewer's pages have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

import numpy as np
from fastapi import Depends, HTTPException
from fastapi.responses import HTMLResponse
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.report.pages import environment
from adjudge.results import TestResult
from adjudge.store import StoredRun, find_run

T = TypeVar("T")

FOLDER = Path(__file__).parent
PAGE_SIZE = 50
VERDICTS = {"passed": "Passed", "failed": "Failed", "error": "Errors", "unfinished": "Unfinished"}


def address(path: str, *groups: dict[str, Any], **values: Any) -> str:
    """A path with a query. Later values win, and empty ones are left out."""
    merged = {name: value for group in (*groups, values) for name, value in group.items()}
    query = urlencode({k: v for k, v in merged.items() if v not in ("", None)}, doseq=True)
    return f"{path}?{query}" if query else path


def standing(stored: StoredRun) -> str:
    """A key of `VERDICTS`: the run's own verdict, unless it has yet to end or never did."""
    return "unfinished" if stored.run.stopped else stored.run.verdict.status


_pages = environment(FOLDER / "templates", max_text=200_000, max_items=1_000)
_pages.globals.update(address=address, VERDICTS=VERDICTS)


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(
        _pages.get_template(template).render(values).encode(errors="replace"), status
    )


@dataclass
class Paged(Generic[T]):
    """One page of a list. A number past the end gives the last page."""

    everything: Sequence[T]
    number: int

    def __post_init__(self) -> None:
        self.total = len(self.everything)
        self.last = max(1, -(-self.total // PAGE_SIZE))
        self.number = min(max(self.number, 1), self.last)
        self.skipped = (self.number - 1) * PAGE_SIZE
        self.rows = self.everything[self.skipped : self.skipped + PAGE_SIZE]


def by_column(
    rows: NDArray[np.intp], columns: Mapping[str, NDArray[np.float64]], sort: str
) -> list[int]:
    """Sort rows by the column that `sort` names, downwards after a `-`. NaN comes last."""
    if (column := columns.get(sort.removeprefix("-"))) is None:
        raise InputError(f"The cases can't be sorted by {sort!r}.")
    keys = -column[rows] if sort.startswith("-") else column[rows]
    order: list[int] = rows[np.argsort(keys, kind="stable")].tolist()
    return order


def open_run(ref: str) -> StoredRun:
    try:
        return find_run(ref)
    except InputError as error:
        raise HTTPException(404, str(error)) from None


Run = Annotated[StoredRun, Depends(open_run)]


def case_of(stored: StoredRun, index: int) -> TestResult:
    if found := stored.pick([index]):
        return found[0]
    raise HTTPException(404, f"Run {stored.id} has no case {index}.")
