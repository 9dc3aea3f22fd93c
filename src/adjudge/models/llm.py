"""Any chat model as a judge."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from adjudge._internal.call_options import current_options, using
from adjudge._internal.loop import run_sync
from adjudge.errors import InputError, JudgeError
from adjudge.images import images_in
from adjudge.models.calling.call import Call
from adjudge.models.calling.limits import Limits, limits_in_force
from adjudge.models.calling.pipeline import send_call
from adjudge.models.calling.retry import RETRIES
from adjudge.models.calling.vision import Vision
from adjudge.models.chat import ChatReply, ChatRequest, OnText
from adjudge.models.prompting.long_checks import answer_in_parts
from adjudge.models.prompting.parse import read
from adjudge.models.prompting.render import render
from adjudge.models.providers.base import Provider
from adjudge.models.providers.registry import make_provider, split_spec, unknown_model
from adjudge.questions import Answer, Check, Judge, Question, Rate, Write
from adjudge.spans import note_model

if TYPE_CHECKING:
    from pydantic import BaseModel

    from adjudge.models.providers.connection import Key

T = TypeVar("T")

UNWEIGHTED = "The score is not weighted: the judge gave no token probabilities for it."


class LLM(Judge):
    """A chat model. It turns a question into a request to its provider, and reads the reply.

    Args:
        model: A spec such as `mistral:mistral-medium-3-5`, or a `Provider`. For a subclass that
            is named after a service, such as `OpenAIModel`, just the model's name.
        api_key: The key, or a function that gives it. By default, the service's variable.
        base_url: Another URL for the service. It gets only the key that is given here.
        temperature: Replaces the temperature that each question asks for.
        max_retries: How often a transient fault is tried again.
        timeout: Seconds without progress before an attempt is given up, or `None`.
        requests_per_minute: A limit for this model and its copies.
        max_cost: The most US dollars that this model and its copies may ever spend.
        cost_per_input_token: With `cost_per_output_token`, replaces the list prices.
        cost_per_output_token: In US dollars a token.
        skip_multimodal_check: Send images without first checking that the model can see them.
        **settings: The provider's own, such as `generation_kwargs` and `default_headers`.
    """

    prefix: ClassVar[str | None] = None
    """The service of a subclass that is named after one."""

    def __init__(
        self,
        model: str | Provider | None = None,
        api_key: Key | None = None,
        base_url: str | None = None,
        temperature: float | None = None,
        *,
        max_retries: int = RETRIES,
        timeout: float | None = 120.0,
        requests_per_minute: float | None = None,
        max_cost: float | None = None,
        cost_per_input_token: float | None = None,
        cost_per_output_token: float | None = None,
        skip_multimodal_check: bool = False,
        **settings: Any,
    ) -> None:
        if not isinstance(max_retries, int) or max_retries < 0:
            raise InputError("`max_retries` must be a whole number, 0 or more.")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError("`timeout` must be a number of seconds above 0, or None.")
        given = {"api_key": api_key, "base_url": base_url, "temperature": temperature}
        settings |= {name: value for name, value in given.items() if value is not None}
        self.provider = self._provider_for(model, settings)
        self.name = self.provider.name
        if (prices := (cost_per_input_token, cost_per_output_token)) != (None, None):
            if not all(price is not None and price >= 0 for price in prices):
                raise InputError(
                    "Give both `cost_per_input_token` and `cost_per_output_token`, each 0 or more."
                )
            self.provider.token_prices = (prices[0] or 0.0, prices[1] or 0.0)
        self.max_retries = max_retries
        self.timeout = timeout
        unlimited = requests_per_minute is None and max_cost is None
        self.limits = None if unlimited else Limits(None, requests_per_minute, max_cost)
        self.skip_multimodal_check = skip_multimodal_check
        self.vision = Vision()

    def _provider_for(self, model: str | Provider | None, settings: dict[str, Any]) -> Provider:
        if isinstance(model, Provider):
            if settings:
                raise InputError(f"{model.name} takes no `{min(settings)}`.")
            return model
        other_name = settings.pop("model_name", None) or settings.get("deployment_name")
        if not isinstance(name := model or other_name, str) or not name.strip():
            raise InputError(f"{type(self).__name__} needs the name of a model.")
        if not (found := (self.prefix, name) if self.prefix else split_spec(name)):
            raise unknown_model(name)
        provider: Provider = make_provider(*found, **settings)
        return provider

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def get_model_name(self) -> str:
        return self.name

    async def prepare(self) -> None:
        await self.provider.prepare()

    async def answer(self, question: Question[T]) -> Answer[T]:
        if isinstance(question, Check):
            return await answer_in_parts(question, self._answer)
        return await self._answer(question)

    async def _answer(self, question: Question[Any]) -> Answer[Any]:
        request = render(question)
        if current_options().repeat and not request.lasting:
            # At temperature 0 a repeat would mostly echo the first reply, and hide any doubt.
            request = replace(request, temperature=None)
        reading, reply = await self.exchange(request, partial(read, question))
        notes = reply.notes
        if isinstance(question, Rate) and question.top_logprobs and not reading.value.weighted:
            notes += (UNWEIGHTED,)
        return Answer(reading.value, reply.model, reply.usage, notes)

    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], T], on_text: OnText | None = None
    ) -> tuple[T, ChatReply]:
        """Get a reply that `read` accepts, and its value. Every call to the model passes here.

        The usage of the reply, or of the `JudgeError` raised, covers every attempt.

        Args:
            request: What to ask.
            read: Gives a reply's value, or raises `BadReplyError` to have it asked for again.
            on_text: Called with each piece of text, if the provider can stream.
        """
        call = self._call(request, read, on_text)
        note_model(self.provider.vendor, self.provider.name)
        try:
            if request.image_count and not self.supports_multimodal():
                await self.vision.require(call, send_call)
            reply = await send_call(call)
        except JudgeError as error:
            error.usage = call.usage
            raise
        usage = call.usage
        return call.value, reply if usage is reply.usage else replace(reply, usage=usage)

    def _call(self, request: ChatRequest, read: Any, on_text: OnText | None) -> Call:
        options = current_options()
        limits = (*filter(None, [self.limits]), *limits_in_force(options))
        return Call(
            self.provider, request, read, on_text, options, limits, self.max_retries, self.timeout
        )

    async def chat(self, request: ChatRequest) -> ChatReply:
        """The reply as it comes, even if it is cut off."""
        return (await self.exchange(request, _as_it_is))[1]

    async def stream(self, request: ChatRequest) -> AsyncIterator[str | ChatReply]:
        """Pieces of text, then the whole reply. Never cached, and retried only until it starts."""
        pieces = asyncio.Queue[str | None]()
        exchange = asyncio.ensure_future(self.exchange(request, _as_it_is, pieces.put_nowait))
        exchange.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            started = False
            while (piece := await pieces.get()) is not None:
                started = True
                yield piece
            reply = exchange.result()[1]
            if reply.text and not started:  # The provider can't stream.
                yield reply.text
            yield reply
        finally:
            exchange.cancel()
            await asyncio.gather(exchange, return_exceptions=True)

    def generate(self, prompt: str, schema: type[BaseModel] | None = None) -> Any:
        """Write text, or an instance of `schema`. It is always a new call, never a cached one.

        Args:
            prompt: What to ask.
            schema: A pydantic class for the reply.
        """
        return run_sync(self.a_generate(prompt, schema))

    async def a_generate(self, prompt: str, schema: type[BaseModel] | None = None) -> Any:
        """`generate`, for async code."""
        question = Write(instructions=prompt, schema=schema, images=images_in([prompt]))
        with using(cache=False):
            return (await self.answer(question)).value

    def supports_multimodal(self) -> bool:
        """Whether images can be sent, as far as is known without a call."""
        unchecked = self.skip_multimodal_check or current_options().skip_multimodal_check
        return unchecked or self.vision.known_to_see(self.provider)

    async def resolve_multimodal_support(self) -> bool:
        """Whether images can be sent. If that is not known, one probe finds out."""
        try:
            if not self.supports_multimodal():
                await self.vision.require(
                    self._call(ChatRequest(messages=()), None, None), send_call
                )
        except JudgeError:
            return False
        return True


def _as_it_is(reply: ChatReply) -> None:
    """Accepts any reply."""
