"""Adds up the judge calls of one measurement, in a context variable and not on the metric."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable
from contextvars import ContextVar, Token
from typing import Any, TypeVar

from adjudge.errors import JudgeError
from adjudge.questions import Answer, Question
from adjudge.spans import span
from adjudge.test_case import Case
from adjudge.usage import Usage

T = TypeVar("T")

_NOTHING = Usage()


class Ledger:
    """One measurement's usage, models and notes. A nested one also counts toward its parent."""

    _token: Token[Ledger | None]

    def __init__(self, case: Case) -> None:
        self.case = case
        self.usage = _NOTHING
        self.models: dict[str, None] = {}
        self.notes: dict[str, None] = {}
        self.features: list[tuple[str, Any]] = []

    def add(self, usage: Usage, models: Iterable[str] = (), notes: Iterable[str] = ()) -> None:
        self.usage = usage if self.usage is _NOTHING else self.usage + usage
        self.models.update(dict.fromkeys(models))
        self.notes.update(dict.fromkeys(notes))

    def __enter__(self) -> Ledger:
        self._token = _current.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _current.reset(self._token)
        if outer := _current.get():
            outer.add(self.usage, self.models, self.notes)
            outer.features += self.features


_current: ContextVar[Ledger | None] = ContextVar("adjudge_ledger", default=None)
current_ledger = _current.get


async def accounted(question: Question[Any], answering: Awaitable[Answer[T]]) -> Answer[T]:
    """Trace a judge's work, and enter its cost in the current ledger even if it fails."""
    ledger = _current.get()
    with span(type(question).__name__.lower(), "judge") as traced:
        traced["question"] = question
        try:
            traced["answer"] = answer = await answering
        except JudgeError as error:
            if ledger:
                ledger.add(error.usage)
            raise
    if ledger:
        ledger.add(answer.usage, [answer.model], answer.notes)
        ledger.features += answer.features
    return answer
