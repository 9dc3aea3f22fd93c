"""Any chat model as a judge."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from adjudge.models.chat import ChatReply, ChatRequest
from adjudge.questions import Judge

T = TypeVar("T")


class LLM(Judge):
    """Turns a question into one chat request, and its reply into an answer."""

    @abstractmethod
    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], T]
    ) -> tuple[T, ChatReply]:
        """Get a reply that `read` accepts, through the cache, retries and any fallbacks.

        `read` raises `BadReplyError` to have the request made again. The reply's usage, or
        that of the `JudgeError` raised, covers every attempt.
        """

    async def chat(self, request: ChatRequest) -> ChatReply:
        """The reply as it comes, even if it is cut off."""
        return (await self.exchange(request, lambda reply: None))[1]

    @abstractmethod
    def stream(self, request: ChatRequest) -> AsyncIterator[str | ChatReply]:
        """Pieces of text, then the whole reply. Never cached, and retried only until it starts."""
