"""Give a function the parts of a conversation that its parameters name."""

from __future__ import annotations

import inspect
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from adjudge._internal.lazy import load
from adjudge._internal.literals import parse_cell
from adjudge._internal.loop import call
from adjudge._internal.values import as_texts
from adjudge.errors import InputError
from adjudge.runner.live import CaseTask
from adjudge.test_case import LLMTestCase, Turn

MEMORY = ("turns", "messages", "history", "thread_id")
"""The arguments by which an application knows what was said before."""
HOOKS = ("extra_system_prompt", "extra_documents")
"""The arguments by which a case's metadata plants text in an application."""
_ALIASES = {"chat_history": "history", "session_id": "thread_id", "conversation_id": "thread_id"}
_TEXT_NAME = re.compile(r"(\w+_)?(input|message|msg|question|query|q|prompt|text|utterance)")


def arguments_of(case: LLMTestCase, names: Iterable[str]) -> dict[str, Any]:
    """The named arguments for one exchange. The application may change them freely."""
    return {name: _argument(case, name) for name in names}


def _argument(case: LLMTestCase, name: str) -> Any:
    earlier, given = case.history or (), (case.metadata or {}).get(name)
    match name:
        case "input":
            return case.input
        case "turns":
            return [*map(_copied, earlier), Turn("user", case.input)]
        case "messages":
            return [*_argument(case, "history"), {"role": "user", "content": case.input}]
        case "history":
            return [{"role": turn.role, "content": turn.content} for turn in earlier]
        case "thread_id":
            return str(given or uuid.uuid4())
        case "extra_documents":
            return as_texts("documents", parse_cell(given)) or []
    return given or ""


def _copied(turn: Turn) -> Turn:
    """Several times faster than `copy.copy`, which took a third of a long conversation's CPU."""
    twin = object.__new__(type(turn))
    twin.__dict__ = turn.__dict__.copy()
    return twin


def named(function: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the offered arguments that the function has a parameter for."""
    return {name: offered[name] for name in _parameters(function) if name in offered}


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        found = inspect.signature(function).parameters
    except (TypeError, ValueError):  # A built-in.
        return {}
    return {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


class Chatbot(CaseTask):
    """A function as a task that can hold a conversation.

    Args:
        function: The user's own.
        default: What its first parameter gets if neither its name nor its type says.
    """

    def __init__(self, function: Callable[..., Any], default: str = "input") -> None:
        self.function = function
        parameters = _parameters(function)
        given = function.keywords if isinstance(function, partial) else {}
        names = {n: n if n in given else _ALIASES.get(n, n) for n in parameters}
        gets = {n: meant for n, meant in names.items() if meant in ("input", *MEMORY, *HOOKS)}
        self.takes = list(gets.values())
        self._first: str | None = default
        if first := next(iter(parameters.values()), None):
            self._first = self._meaning(first, gets.get(first.name), default)
            if self._first:
                gets.pop(first.name, None)
        if not {"input", "turns", "messages"} & {self._first, *gets.values()}:
            if text := next((n for n in parameters if _TEXT_NAME.fullmatch(n)), None):
                gets[text] = "input"  # As in `reply(session_id, message)`.
            elif self._first == "history":
                self._first = "messages"  # It has no other way to get the latest message.
        self._by_name = gets

    def _meaning(self, first: inspect.Parameter, own: str | None, default: str) -> str | None:
        """The argument that the first parameter stands for, unless it must be given by name."""
        if first.kind is first.KEYWORD_ONLY:
            return None
        if first.annotation in (str, "str") and own != "thread_id":
            return "input"
        is_text = _TEXT_NAME.fullmatch(first.name) or set(MEMORY).intersection(self.takes)
        return own or ("input" if is_text else default)

    async def answer(self, case: LLMTestCase) -> Any:
        first, others = self.arguments(case)
        return await call(self.function, *first, **others)

    def arguments(self, case: LLMTestCase) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments that the function gets for a case."""
        first = [_argument(case, self._first)] if self._first else []
        return first, {name: _argument(case, meant) for name, meant in self._by_name.items()}


def is_url(task: object) -> bool:
    return isinstance(task, str) and task.lower().startswith(("http://", "https://"))


def as_task(task: Any) -> Callable[..., Any] | None:
    """What the user gave as `task`: a function, or the URL of an application."""
    if is_url(task):
        task = load("adjudge.runner.http_task:HttpTask")(task)
    if task is not None and not callable(task):
        raise InputError("`task` is a function that takes a case's input, or a URL.")
    return task  # type: ignore[no-any-return]


def as_chatbot(task: Callable[..., Any], default: str = "input") -> CaseTask:
    return task if isinstance(task, CaseTask) else Chatbot(task, default)


def for_one_input(task: Callable[..., Any]) -> Callable[..., Any]:
    """The task, made ready for a single-turn case. A plain function of the input stays as it is."""
    bot = as_chatbot(task)
    return bot if set(bot.takes) - {"input"} else task
