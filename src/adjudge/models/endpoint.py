"""The base of every single model: the cache, around retries, around one attempt."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import TypeVar

from adjudge._internal.call_options import current_options
from adjudge.errors import InputError, JudgeError
from adjudge.models.calling.cache import through_cache
from adjudge.models.calling.endpoint import Gate
from adjudge.models.calling.limits import Limits
from adjudge.models.calling.retry import RETRIES, Call
from adjudge.models.chat import ChatReply, ChatRequest
from adjudge.models.llm import LLM
from adjudge.models.providers.prices import Tokens, list_price

T = TypeVar("T")


class Endpoint(LLM):
    """A subclass implements `send`.

    Its replies are cached if `identity` gives the endpoint, the model and every setting that
    changes them. That never holds a key.
    """

    vendor: str | None = None
    """Whose list prices apply, as genai-prices names them."""
    batch_api: str | None = None
    """Whose batch API it has."""

    def __init__(
        self,
        model: str,
        *,
        max_retries: int = RETRIES,
        timeout: float | None = 120.0,
        requests_per_minute: float | None = None,
        max_cost: float | None = None,
        cost_per_input_token: float | None = None,
        cost_per_output_token: float | None = None,
        skip_multimodal_check: bool = False,
    ) -> None:
        if not isinstance(max_retries, int) or max_retries < 0:
            raise InputError("`max_retries` must be a whole number, 0 or more.")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError("`timeout` must be a number of seconds above 0, or None.")
        prices = [p for p in (cost_per_input_token, cost_per_output_token) if p is not None]
        if len(prices) == 1 or not all(price >= 0 for price in prices):
            raise InputError(
                "Give both `cost_per_input_token` and `cost_per_output_token`, each 0 or more."
            )
        self.name = model
        self.max_retries = max_retries
        self.timeout = timeout
        self.skip_multimodal_check = skip_multimodal_check
        self._prices = prices
        unlimited = requests_per_minute is None and max_cost is None
        self.limits = None if unlimited else Limits(requests_per_minute, max_cost)
        self._gate = Gate()

    def get_model_name(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    async def send(self, request: ChatRequest) -> ChatReply:
        """Make one attempt. Raise the errors of `chat`, with `usage` if it was billed."""

    async def send_stream(self, request: ChatRequest) -> AsyncGenerator[str | ChatReply]:
        """One attempt, as pieces of text and then the whole reply."""
        reply = await self.send(request)
        if reply.text:
            yield reply.text
        yield reply

    @property
    def batched(self) -> bool:
        return bool(self.batch_api and current_options().batch)

    def gate(self) -> Gate:
        """What paces this model's attempts. It is asked for before any deadline starts."""
        return self._gate

    def fixed_cap(self, request: ChatRequest) -> int | None:
        """An output cap that the user chose, which a retry must not raise."""
        return None

    def price(self, tokens: Tokens, model: str | None = None) -> float | None:
        """What these tokens cost in US dollars, if known. `model` is the one a reply names."""
        if self._prices:
            cost: float | None = tokens.input * self._prices[0] + tokens.output * self._prices[1]
        else:
            cost = list_price(self.vendor, model or self.name, tokens) if self.vendor else None
        return cost / 2 if cost and self.batched else cost

    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], T]
    ) -> tuple[T, ChatReply]:
        async def fetch() -> tuple[T, ChatReply]:
            call = self._call(request)
            while True:
                try:
                    async with call:
                        reply = call.reply = await call.in_time(self.send(call.request))
                    return read(reply), call.total(reply)
                except JudgeError as error:
                    await call.recover(error)

        await self.require_sight(request)
        return await through_cache(self.identity(), request, read, fetch)

    async def stream(self, request: ChatRequest) -> AsyncIterator[str | ChatReply]:
        await self.require_sight(request)
        call, started = self._call(request), False
        while call.reply is None:
            try:
                async with call, aclosing(self.send_stream(request)) as pieces:
                    while isinstance(piece := await call.in_time(anext(pieces)), str):
                        started = True
                        yield piece
                    call.reply = piece
            except JudgeError as error:
                await call.recover(error, final=started)
        yield call.total(call.reply)

    def _call(self, request: ChatRequest) -> Call:
        allowances = [each for each in (self.limits, current_options().allowance) if each]
        parked = self.batched  # It waits for hours, and says nothing of the endpoint's health.
        return Call(
            request,
            Gate() if parked else self.gate(),
            () if parked else allowances,
            max_retries=self.max_retries,
            timeout=None if parked else self.timeout,
            fixed_cap=self.fixed_cap(request),
        )
