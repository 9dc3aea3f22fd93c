"""A run's settings for its judge calls. They travel in the context, past the metrics."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Protocol

from adjudge.questions import Answer, Judge, Question
from adjudge.usage import Usage


class Allowance(Protocol):
    """Limits on rate and spend."""

    async def admit(self) -> None:
        """Wait for the turn of one request. Raise a fatal `JudgeError` if the money is spent."""

    def charge(self, usage: Usage | None) -> None:
        """Count an admitted request. `None` is one that was abandoned, at an unknown cost."""


@dataclass(frozen=True, slots=True)
class CallOptions:
    cache: bool = True
    repeat: int = 0
    """Which repeat this is. Each has its own cache entry."""
    batch: Callable[[Any, dict[str, Any]], Awaitable[Any]] | None = None
    """Sends a model's request through its provider's batch API, and gives the reply's body."""
    allowance: Allowance | None = None
    intercept: Callable[[Judge, Question[Any]], Awaitable[Answer[Any]]] | None = None
    """Answers in every judge's place, as a dry run does."""
    resolve: Callable[[str | None], Judge] | None = None
    """Decides what each model spec means, where the specs come from someone untrusted."""


_options = ContextVar("adjudge_call_options", default=CallOptions())  # noqa: B039
current_options = _options.get


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change options for this block and the tasks that it starts."""
    token = _options.set(replace(_options.get(), **changes))
    try:
        yield
    finally:
        _options.reset(token)
