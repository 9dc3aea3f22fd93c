"""Any chat model as a judge."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from adjudge._internal.call_options import current_options, using
from adjudge._internal.loop import run_sync
from adjudge.errors import JudgeError, gravest
from adjudge.images import images_in
from adjudge.models import vision
from adjudge.models.chat import ChatReply, ChatRequest
from adjudge.models.prompting.parse import read
from adjudge.models.prompting.render import render, split
from adjudge.questions import Answer, Judge, Question, Rate, Write
from adjudge.usage import Usage

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T")

UNWEIGHTED = "The score is not weighted: the judge gave no token probabilities for it."
_FREE = Usage()


class LLM(Judge):
    """Turns a question into one chat request, and its reply into an answer."""

    skip_multimodal_check = False
    """Send images without first checking that the model can see them."""
    sees_images: bool | None = None
    """`None` until it is known."""
    probe_problem = ""
    probe_after = 0.0
    """The time until which a probe that failed for no clear cause counts as blindness."""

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

    def identity(self) -> str | None:
        """What tells this model from every other, or `None` if nothing does."""
        return None

    async def answer(self, question: Question[T]) -> Answer[T]:
        parts = split(question)
        if len(parts) == 1:
            return await self._answer(parts[0])
        outcomes = await asyncio.gather(*map(self._answer, parts), return_exceptions=True)
        return _joined(outcomes, self.get_model_name())

    async def _answer(self, question: Question[Any]) -> Answer[Any]:
        request = render(question)
        if current_options().repeat and not request.lasting:
            # At temperature 0 a repeat would mostly echo the first reply, and hide any doubt.
            request = replace(request, temperature=None)
        probing = await vision.require(self) if question.images and request.has_images else _FREE
        try:
            reading, reply = await self.exchange(request, partial(read, question))
        except JudgeError as error:
            error.usage += probing
            raise
        notes = reply.notes
        if isinstance(question, Rate) and question.top_logprobs and not reading.value.weighted:
            notes += (UNWEIGHTED,)
        return Answer(reading.value, reply.model, reply.usage + probing, notes)

    def generate(self, prompt: str, schema: type[BaseModel] | None = None) -> Any:
        """Text, or an instance of `schema`. Always a new call: the cache is for questions."""
        return run_sync(self.a_generate(prompt, schema))

    async def a_generate(self, prompt: str, schema: type[BaseModel] | None = None) -> Any:
        question = Write(instructions=prompt, schema=schema, images=images_in([prompt]))
        intercept = current_options().intercept
        with using(cache=False):
            return (await (intercept(self, question) if intercept else self.answer(question))).value

    def supports_multimodal(self) -> bool:
        """Whether images can be sent, as far as is known without a call."""
        return vision.known_to_see(self)

    async def resolve_multimodal_support(self) -> bool:
        """Whether images can be sent. If that is not known, one probe finds out."""
        return await vision.can_see(self)

    async def require_sight(self, request: ChatRequest) -> None:
        """Raise rather than send an image to a model that can't see it."""
        if request.has_images:
            await vision.require(self)


def _joined(outcomes: Sequence[Answer[Any] | BaseException], name: str) -> Answer[Any]:
    """The parts of a long check as one answer, or as one error that bears the cost of them all."""
    usage = sum((o.usage for o in outcomes if isinstance(o, Answer | JudgeError)), _FREE)
    answers = [outcome for outcome in outcomes if isinstance(outcome, Answer)]
    if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        error = gravest(errors)
        if isinstance(error, JudgeError):
            error.usage = usage
        raise error
    return Answer(
        [verdict for answer in answers for verdict in answer.value],
        ", ".join(dict.fromkeys(answer.model for answer in answers)) or name,
        usage,
        tuple(dict.fromkeys(note for answer in answers for note in answer.notes)),
    )
