"""A chain of judges, each tried when those before it fail."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from adjudge.errors import DeclinedError, InputError, JudgeError, describe
from adjudge.models import vision
from adjudge.models.calling.retry import has_fallback
from adjudge.models.chat import BudgetError, ChatReply, ChatRequest, RejectedError
from adjudge.models.llm import LLM
from adjudge.models.spec import resolve_judge
from adjudge.questions import Answer, Judge, Question, Task
from adjudge.text import shorten
from adjudge.usage import Usage

T = TypeVar("T")

PATIENCE = 3
"""Failures in a row before a judge is skipped."""
REST = 30.0
"""Seconds before one call tries it again."""


@dataclass
class _Member:
    judge: Judge
    failures: int = 0
    fatal: bool = False
    problem: str = ""
    resting_until: float = 0.0

    def take_turn(self) -> bool:
        """Whether to call it now. After a rest, only the first caller does."""
        if not (self.fatal or self.failures >= PATIENCE):
            return True
        if time.time() < self.resting_until:
            return False
        self.resting_until = time.time() + REST
        return True

    def failed(self, error: Exception) -> None:
        if not isinstance(error, RejectedError | InputError):  # Those are about one request.
            self.failures += 1
            self.fatal = isinstance(error, JudgeError) and error.fatal
            self.problem = describe(error)
            self.resting_until = time.time() + REST


@dataclass(frozen=True)
class _Failures:
    """What happened before a judge answered."""

    usage: Usage
    notes: tuple[str, ...]

    def added_to(self, answer: Any) -> Any:
        if not self.notes:
            return answer
        return replace(answer, usage=self.usage + answer.usage, notes=self.notes + answer.notes)


class FallbackModel(LLM):
    """Tries each judge in order. Each is a spec, a judge, or your own object."""

    def __init__(self, primary: Any, *fallbacks: Any, skip_multimodal_check: bool = False) -> None:
        if any(isinstance(model, list | tuple) or model is None for model in (primary, *fallbacks)):
            raise InputError("Give each judge as an argument: FallbackModel(first, second, ...).")
        self._members = [_Member(resolve_judge(model)) for model in (primary, *fallbacks)]
        self._winner: _Member | None = None
        self.skip_multimodal_check = skip_multimodal_check

    def __repr__(self) -> str:
        return f"FallbackModel({', '.join(map(repr, self.judges))})"

    @property
    def judges(self) -> list[Judge]:
        return [member.judge for member in self._members]

    @property
    def winning_invoker(self) -> Any:
        """The judge or user's object that answered last, or `None` if none has."""
        return self._winner and getattr(self._winner.judge, "inner", self._winner.judge)

    def get_model_name(self) -> str:
        """The first judge's. Each answer names the one that gave it."""
        return self._members[0].judge.get_model_name()

    def declines(self, task: Task | None) -> str | None:
        reasons = [judge.declines(task) for judge in self.judges]
        return reasons[0] if all(reasons) else None

    async def prepare(self) -> None:
        """One ready judge is enough. The others get ready if they are ever needed."""
        errors = []
        for judge in self.judges:
            try:
                return await judge.prepare()
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def supports_multimodal(self) -> bool:
        with vision.unchecked(self.skip_multimodal_check):
            return any(judge.supports_multimodal() for judge in self._writers())

    async def resolve_multimodal_support(self) -> bool:
        with vision.unchecked(self.skip_multimodal_check):
            for judge in self._writers():
                if await judge.resolve_multimodal_support():
                    return True
        return False

    def _writers(self) -> list[LLM]:
        return [judge for judge in self.judges if isinstance(judge, LLM)]

    async def answer(self, question: Question[T]) -> Answer[T]:
        async def ask(judge: Judge) -> Answer[T]:
            if why := judge.declines(getattr(question, "task", None)):
                raise DeclinedError(why)
            return await (_llm(judge, "see images") if question.images else judge).answer(question)

        answer, failures = await self._first(ask)
        whole: Answer[T] = failures.added_to(answer)
        return whole

    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], T]
    ) -> tuple[T, ChatReply]:
        (value, reply), failures = await self._first(lambda j: _llm(j).exchange(request, read))
        return value, failures.added_to(reply)

    async def stream(self, request: ChatRequest) -> AsyncIterator[str | ChatReply]:
        async def start(judge: Judge) -> tuple[str | ChatReply, AsyncIterator[str | ChatReply]]:
            pieces = _llm(judge).stream(request)
            return await anext(pieces), pieces

        piece: str | ChatReply | None
        (piece, pieces), failures = await self._first(start)
        try:
            while piece is not None:
                yield piece if isinstance(piece, str) else failures.added_to(piece)
                piece = await anext(pieces, None)
        finally:
            if close := getattr(pieces, "aclose", None):
                await close()

    async def _first(self, ask: Callable[[Judge], Awaitable[T]]) -> tuple[T, _Failures]:
        """Skipped judges come last, so a case is lost only if no judge at all can score it."""
        usage = Usage()
        problems: dict[int, str] = {}
        errors: list[Exception] = []
        turns = [(place, member, False) for place, member in enumerate(self._members)]
        for place, member, last_resort in turns:  # The list grows as judges are skipped.
            if not (last_resort or member.take_turn()):
                problems[place] = member.problem
                if not member.fatal:
                    turns.append((place, member, True))
                continue
            others = any(not later.failures for later in self._members[place + 1 :])
            token = has_fallback.set(others or has_fallback.get())
            try:
                with vision.unchecked(self.skip_multimodal_check):
                    result = await ask(member.judge)
            except Exception as error:
                if isinstance(error, JudgeError):
                    usage += error.usage
                if isinstance(error, BudgetError):  # The run's money is spent, whoever is asked.
                    error.usage = usage
                    raise
                member.failed(error)
                problems[place] = describe(error)
                errors.append(error)
                continue
            finally:
                has_fallback.reset(token)
            member.failures, member.fatal, self._winner = 0, False, member
            problems.pop(place, None)
            notes = (f"Fell back from {line}" for line in self._lines(problems, 200))
            return result, _Failures(usage, tuple(notes))
        if len(errors) == len(self._members) and all(isinstance(e, InputError) for e in errors):
            raise errors[0]
        failure = _kind(errors)("Every judge failed. " + " | ".join(self._lines(problems, 600)))
        failure.fatal, failure.usage = all(member.fatal for member in self._members), usage
        raise failure from (errors[0] if errors else None)

    def _lines(self, problems: dict[int, str], length: int) -> list[str]:
        return [
            f"{self._members[place].judge.get_model_name()}: {shorten(problem, length)}"
            for place, problem in problems.items()
        ]


def _kind(errors: list[Exception]) -> type[JudgeError]:
    """A request that every judge refuses is at fault itself, and callers may want to know."""
    refused = errors and all(isinstance(error, RejectedError | InputError) for error in errors)
    return RejectedError if refused else JudgeError


def _llm(judge: Judge, needed: str = "write text") -> LLM:
    if not isinstance(judge, LLM):
        raise DeclinedError(f"{judge.get_model_name()} can't {needed}.")
    return judge
