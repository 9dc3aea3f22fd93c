"""What the viewer's pages have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, HTTPException
from fastapi.responses import HTMLResponse

from adjudge.errors import InputError
from adjudge.report.pages import environment
from adjudge.results import TestResult
from adjudge.store import StoredRun, find_run

T = TypeVar("T")

FOLDER = Path(__file__).parent
PAGE_SIZE = 50


def address(path: str, *groups: dict[str, Any], **values: Any) -> str:
    """A path with a query. Later values win, and empty ones are left out."""
    merged = {name: value for group in (*groups, values) for name, value in group.items()}
    query = urlencode({k: v for k, v in merged.items() if v not in ("", None)}, doseq=True)
    return f"{path}?{query}" if query else path


_pages = environment(FOLDER / "templates", max_text=200_000, max_items=1_000)
_pages.globals["address"] = address


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_pages.get_template(template).render(values), status)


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
