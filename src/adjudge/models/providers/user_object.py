"""A provider that calls an object of the user's."""

from __future__ import annotations

import re
from abc import abstractmethod
from typing import Any

from adjudge._internal.call_options import using
from adjudge.errors import InputError, JudgeError, describe
from adjudge.models.chat import (
    BadReplyError,
    ChatReply,
    ChatRequest,
    OnText,
    RejectedError,
    TransientError,
)
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Provider
from adjudge.models.providers.failures import Failure
from adjudge.usage import Usage

_NO_CAP = Abilities(cap_names=())
_TRANSIENT = re.compile(r"Timeout|Connection|Transport")
"""In the names that Python and the SDKs give to the classes of transient faults."""


class UserObject(Provider):
    """Sends it only a prompt, and sorts whatever it raises.

    Args:
        inner: The user's object.
    """

    def __init__(self, inner: Any) -> None:
        self.inner = inner
        name = self.model_name()
        super().__init__(name if name and isinstance(name, str) else type(inner).__name__)

    @abstractmethod
    def model_name(self) -> Any:
        """The name that the object gives, if any."""

    @abstractmethod
    async def ask(self, request: ChatRequest) -> ChatReply:
        """Call the object."""

    def declared(self, name: str) -> Any:
        """An attribute or a method's value. An inherited one may need an `__init__` never run."""
        try:
            value = getattr(self.inner, name)
            return value() if callable(value) else value
        except (AttributeError, NotImplementedError):
            return None

    def identity(self) -> str | None:
        declared = self.declared("cache_identity")
        if declared is not None and not isinstance(declared, str):
            raise InputError(f"`cache_identity` must be text, not {type(declared).__name__}.")
        return f"custom {declared}" if declared else None

    def abilities(self, request: ChatRequest) -> Abilities:
        return _NO_CAP

    async def send(
        self, request: ChatRequest, abilities: Abilities, on_text: OnText | None
    ) -> ChatReply:
        if request.parameters:
            raise RejectedError(f"{self.name} takes a prompt, not {', '.join(request.parameters)}.")
        if any(message.role == "tool" or message.fields for message in request.messages):
            raise RejectedError(f"{self.name} takes a prompt, not tool calls or named messages.")
        try:
            with using(admitted=True):
                return await self.ask(request)
        except Exception as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> JudgeError:
        """Only a plainly transient fault is tried again: a bug in the user's code is not."""
        kind, usage = JudgeError, Usage(calls=1, cost=None)
        status = getattr(error, "status_code", None) or getattr(error, "status", None)
        if isinstance(error, JudgeError):
            kind, usage = type(error), error.usage
        elif isinstance(status, int):  # A server turned it away, which is free.
            kind, usage = Failure(status, str(error)).kind, Usage(calls=1)
        elif any(_TRANSIENT.search(base.__name__) for base in _classes(error)):
            kind = TransientError
        elif type(error).__name__ in ("ValidationError", "JSONDecodeError"):
            kind = BadReplyError
        failure = kind(f"{self.name} failed: {describe(error)}")
        failure.usage = usage
        return failure


def _classes(error: Exception) -> tuple[type, ...]:
    """Those of an error and of its cause, since frameworks wrap their SDK's."""
    return type(error).__mro__ + type(error.__cause__).__mro__
