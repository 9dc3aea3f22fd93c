"""A chain of judges, each tried when those before it fail."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from adjudge._internal.call_options import current_options, using
from adjudge.errors import DeclinedError, InputError, JudgeError, describe
from adjudge.models.calling.breaker import CircuitBreaker
from adjudge.models.chat import BudgetError, ChatReply, ChatRequest, OnText, RejectedError
from adjudge.models.llm import LLM
from adjudge.models.spec import resolve_judge
from adjudge.questions import Answer, Judge, Question, Task
from adjudge.text import shorten
from adjudge.usage import Usage

T = TypeVar("T")
Result = TypeVar("Result", Answer[Any], ChatReply)


@dataclass
class _Member:
    judge: Judge
    breaker: CircuitBreaker = field(default_factory=CircuitBreaker)
    fatal: bool = False
    problem: str = ""

    def failed(self, error: Exception) -> None:
        if isinstance(error, RejectedError | InputError):  # Those are about one request.
            return
        self.fatal, self.problem = isinstance(error, JudgeError) and error.fatal, describe(error)
        self.breaker.failed()
        if self.fatal:
            self.breaker.open()


class FallbackModel(LLM):
    """A chain of judges, each tried when the one before it fails.

    Args:
        primary: The first judge: a spec, a judge, or your own object.
        *fallbacks: The others.
        skip_multimodal_check: Send images without first checking that a member can see them.
    """

    def __init__(self, primary: Any, *fallbacks: Any, skip_multimodal_check: bool = False) -> None:
        if any(isinstance(model, list | tuple) or model is None for model in (primary, *fallbacks)):
            raise InputError("Give each judge as an argument: FallbackModel(first, second, ...).")
        self._members = [_Member(resolve_judge(model)) for model in (primary, *fallbacks)]
        self.name = self._members[0].judge.get_model_name()
        """The first judge's. Each answer names the one that gave it."""
        self._winner: _Member | None = None
        self.skip_multimodal_check = skip_multimodal_check

    def __repr__(self) -> str:
        return f"FallbackModel({', '.join(map(repr, self.judges))})"

    @property
    def judges(self) -> list[Judge]:
        """The members, in order."""
        return [member.judge for member in self._members]

    @property
    def winning_invoker(self) -> Any:
        """The judge or user's object that answered last, or `None` if none has."""
        return self._winner and getattr(self._winner.judge, "inner", self._winner.judge)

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
        with self._options():
            return any(judge.supports_multimodal() for judge in self._writers())

    async def resolve_multimodal_support(self) -> bool:
        with self._options():
            for judge in self._writers():
                if await judge.resolve_multimodal_support():
                    return True
        return False

    def _writers(self) -> list[LLM]:
        return [judge for judge in self.judges if isinstance(judge, LLM)]

    def _options(self, *, has_fallback: bool = False) -> Any:
        """The options for calling a member, within those of any outer chain."""
        outer = current_options()
        return using(
            has_fallback=has_fallback or outer.has_fallback,
            skip_multimodal_check=self.skip_multimodal_check or outer.skip_multimodal_check,
        )

    async def answer(self, question: Question[T]) -> Answer[T]:
        async def ask(judge: Judge) -> Answer[Any]:
            if why := judge.declines(getattr(question, "task", None)):
                raise DeclinedError(why)
            return await (_llm(judge, "see images") if question.images else judge).answer(question)

        return await self._first(ask)

    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], T], on_text: OnText | None = None
    ) -> tuple[T, ChatReply]:
        values: list[T] = []
        pieces: list[str] = []

        def relay(text: str) -> None:
            pieces.append(text)
            if on_text:
                on_text(text)

        async def ask(judge: Judge) -> ChatReply:
            value, reply = await _llm(judge).exchange(request, read, relay if on_text else None)
            values.append(value)
            return reply

        reply = await self._first(ask, has_started=lambda: bool(pieces))
        return values[-1], reply

    async def _first(
        self, ask: Callable[[Judge], Awaitable[Result]], has_started: Callable[[], bool] = bool
    ) -> Result:
        """Skipped judges come last, so a case is lost only if no judge at all can score it."""
        usage = Usage()
        problems: dict[int, str] = {}
        errors: list[Exception] = []
        order = [(place, member, False) for place, member in enumerate(self._members)]
        for place, member, last_resort in order:  # The list grows as judges are skipped.
            if not (last_resort or member.breaker.allow()):
                problems[place] = member.problem
                if not member.fatal:
                    order.append((place, member, True))
                continue
            others = any(not later.breaker.failures for later in self._members[place + 1 :])
            try:
                with self._options(has_fallback=others):
                    result = await ask(member.judge)
            except Exception as error:
                if isinstance(error, JudgeError):
                    usage += error.usage
                    if isinstance(error, BudgetError) or has_started():  # No other judge can help.
                        error.usage = usage
                        raise
                member.failed(error)
                problems[place] = describe(error)
                errors.append(error)
                continue
            member.breaker.succeeded()
            member.fatal, self._winner = False, member
            problems.pop(place, None)
            notes = tuple(f"Fell back from {line}" for line in self._lines(problems, 200))
            return replace(result, usage=usage + result.usage, notes=notes + result.notes)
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
