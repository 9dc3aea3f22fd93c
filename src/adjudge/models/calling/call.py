"""One call to a model, as it passes through the wrappers."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import TYPE_CHECKING, Any

from adjudge._internal.call_options import CallOptions
from adjudge.models.chat import ChatReply, ChatRequest, OnText
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Provider
from adjudge.models.providers.failures import Failure
from adjudge.usage import Usage

if TYPE_CHECKING:
    from adjudge.models.calling.endpoint import Endpoint
    from adjudge.models.calling.limits import Limiter


@dataclass(slots=True)
class Call:
    """What to ask and with which settings, followed by the state that the wrappers fill in."""

    provider: Provider
    request: ChatRequest
    read: Callable[[ChatReply], Any]
    """Gives a reply's value, or raises `BadReplyError` to have the request made again."""
    on_text: OnText | None
    options: CallOptions
    limits: Sequence[Limiter]
    max_retries: int
    timeout: float | None

    endpoint: Endpoint = field(init=False)
    """The server's shared state. A call that the cache answers has none."""
    abilities: Abilities = field(init=False)
    cap: int | None = None
    """The output cap of the next attempt."""
    raised_cap: int = 0
    """The least cap to send, after a reply was cut off."""
    attempts: list[Usage] = field(default_factory=list)
    """What each attempt took."""
    failure: Failure | None = None
    """The server's error response to the last attempt."""
    reply: ChatReply | None = None
    """The last attempt's reply, even if `read` refused it."""
    value: Any = None
    last_text_at: float = -math.inf
    """When the last piece of a stream arrived."""

    @property
    def batched(self) -> bool:
        return self.options.batch is not None and self.provider.batch_api is not None

    @property
    def streamed(self) -> bool:
        """Whether the caller already has some of the reply, so that it can't start again."""
        return self.last_text_at > -math.inf

    @property
    def usage(self) -> Usage:
        return self.attempts[0] if len(self.attempts) == 1 else sum(self.attempts, Usage())

    def capped_request(self) -> ChatRequest:
        return replace(self.request, max_tokens=self.cap)

    def relay(self, text: str) -> None:
        """Pass a piece of a stream on to the caller."""
        if self.on_text:
            self.last_text_at = monotonic()
            self.on_text(text)


Send = Callable[[Call], Awaitable[ChatReply]]
