"""Marks on cases, and the random queue. A change names the mark that its page showed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from adjudge.store.marking import Marks, StaleMarkError
from adjudge.viewer import render
from adjudge.viewer.render import Run

router = APIRouter(prefix="/runs/{ref}")

Label = Literal["right", "wrong"]


@router.post("/cases/{index}/{label}")
def mark(request: Request, stored: Run, index: int, label: Label) -> Response:
    render.case_of(stored, index)
    page = f"/runs/{stored.id}/cases/{index}"
    return _change(Marks(stored).set, index, label, page, request)


@router.post("/cases/{index}/{label}/undo")
def unmark(request: Request, stored: Run, index: int, label: Label) -> Response:
    page = f"/runs/{stored.id}/cases/{index}"
    return _change(Marks(stored).clear, index, label, page, request)


@router.get("/queue")
def queue(stored: Run, stale: bool = False) -> Response:
    marks = Marks(stored)
    index, last = marks.offered(), marks.last()
    return render.page(
        "queue.html",
        stored=stored,
        result=None if index is None else render.case_of(stored, index),
        last=last,
        last_result=last and render.case_of(stored, last.index),
        done=marks.sampled(),
        stale=stale,
    )


@router.post("/queue/{index}/{label}")
def answer(request: Request, stored: Run, index: int, label: Label) -> Response:
    return _change(Marks(stored).answer, index, label, f"/runs/{stored.id}/queue", request)


@router.post("/queue/{index}/{label}/undo")
def undo(request: Request, stored: Run, index: int, label: Label) -> Response:
    return _change(Marks(stored).undo, index, label, f"/runs/{stored.id}/queue", request)


def _change(
    change: Callable[[int, bool], None], index: int, label: Label, page: str, request: Request
) -> Response:
    """Make the change, and go back to the page, which says so if it was refused."""
    stale = None
    try:
        change(index, label == "right")
    except StaleMarkError:
        stale = True
    return RedirectResponse(render.address(page, dict(request.query_params), stale=stale), 303)
