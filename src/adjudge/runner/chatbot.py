"""Give a function the parts of a conversation that its parameters name."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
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
_TEXT_NAMES = ("input", "message", "question", "query", "prompt", "text", "user_input")


def arguments_of(case: LLMTestCase) -> dict[str, Any]:
    """All that an application may ask to be given for one exchange. It may change them freely."""
    turns = [*map(replace, case.history or ()), Turn("user", case.input)]
    messages = [{"role": turn.role, "content": turn.content} for turn in turns]
    metadata = case.metadata or {}
    return {
        "input": case.input,
        "turns": turns,
        "messages": messages,
        "history": messages[:-1],
        "thread_id": str(metadata.get("thread_id") or uuid.uuid4()),
        "extra_system_prompt": metadata.get("extra_system_prompt") or "",
        "extra_documents": as_texts("documents", parse_cell(metadata.get("extra_documents"))) or [],
    }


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
        self.takes: Collection[str] = [n for n in parameters if n in ("input", *MEMORY, *HOOKS)]
        first = next(iter(parameters.values()), None)
        self._first = self._meaning(first, default) if first else default
        self._named = [n for n in self.takes if not (first and self._first and n == first.name)]

    def _meaning(self, first: inspect.Parameter, default: str) -> str | None:
        """The argument that the first parameter stands for, unless it must be given by name."""
        if first.kind is first.KEYWORD_ONLY:
            return None
        is_text = first.name in _TEXT_NAMES or first.annotation in (str, "str")
        if first.name == "thread_id" or (first.name in self.takes and not is_text):
            return first.name
        return "input" if is_text or set(MEMORY).intersection(self.takes) else default

    async def answer(self, case: LLMTestCase) -> Any:
        first, others = self.arguments(case)
        return await call(self.function, *first, **others)

    def arguments(self, case: LLMTestCase) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments that the function gets for a case."""
        offered = arguments_of(case)
        first = [offered[self._first]] if self._first else []
        return first, {name: offered[name] for name in self._named}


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
