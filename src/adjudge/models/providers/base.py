"""What an `LLM` needs from the thing that answers it."""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping

from adjudge.errors import JudgeError
from adjudge.models.chat import ChatReply, ChatRequest, OnText, TransientError, TruncatedError
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.failures import LONGEST_RETRY_AFTER, Failure
from adjudge.models.providers.prices import Tokens, list_price
from adjudge.usage import Usage

BATCH_DISCOUNT = 0.5
_NOTHING_KNOWN = Abilities()


class Provider(ABC):
    """Makes one request. Caching, retries, limits and pacing are wrapped around it.

    Args:
        name: The model's name.
    """

    vendor: str | None = None
    """Whose list prices apply, as genai-prices names them."""
    tiers: Mapping[str, float] = {}
    """What each service tier multiplies the list price by."""
    token_prices: tuple[float, float] | None = None
    """The user's own prices for an input and an output token."""
    batch_api: str | None = None
    """Whose batch API it has."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._address = uuid.uuid4().hex
        self._answered_as = name

    @abstractmethod
    async def send(
        self, request: ChatRequest, abilities: Abilities, on_text: OnText | None
    ) -> ChatReply:
        """Make one attempt. Raise `Failure` for an error response, or else an error of `chat`.

        Args:
            request: What to ask.
            abilities: Which of the request's optional settings to send.
            on_text: If given, a provider that can stream calls it with each piece of text.
        """

    def classify(self, failure: Failure) -> JudgeError:
        """The error to raise for an error response."""
        text, wait = self.describe(failure), failure.retry_after
        too_long = wait and wait > LONGEST_RETRY_AFTER
        error = failure.kind(f"{text} It asks for a wait of {wait:.0f} s." if too_long else text)
        if isinstance(error, TransientError):
            error.retry_after = wait
        elif isinstance(error, TruncatedError):  # The model ran, and no tokens were counted.
            error.usage = Usage(calls=1, cost=None)
        return error

    def describe(self, failure: Failure) -> str:
        return f"{self.name} answered {failure.status}: {failure.message.rstrip('.')}."

    async def prepare(self) -> None:  # noqa: B027
        """Raise `InputError` if a setting that a call needs is missing."""

    def load(self) -> None:  # noqa: B027
        """Import whatever is slow to import."""

    def identity(self) -> str | None:
        """The server, the model and each setting that changes replies. `None` is never cached."""
        return None

    def address(self) -> Hashable:
        """Calls with the same address share their pacing and what is learned of the server."""
        return self._address

    def abilities(self, request: ChatRequest) -> Abilities:
        """What the server is assumed to take, until it rejects something."""
        return _NOTHING_KNOWN

    def with_own_settings(self, request: ChatRequest) -> ChatRequest:
        """The request, with its optional settings giving way to those that the user chose."""
        return request

    def own_cap(self, request: ChatRequest) -> int | None:
        """An output cap that the user chose, which is never changed."""
        return None

    def fixed_output(self, request: ChatRequest) -> int:
        """The output tokens that the user's settings allow, on top of any cap that is added."""
        return self.own_cap(request) or 0

    def price(
        self, tokens: Tokens, model: str | None = None, tier: str | None = None
    ) -> float | None:
        """What these tokens cost in US dollars, if that is known.

        Args:
            tokens: The tokens of one request.
            model: The model that the reply names. By default, the one that the last reply named.
            tier: The service tier that the reply names, or `batch`.
        """
        discount = BATCH_DISCOUNT if tier == "batch" else 1
        if prices := self.token_prices:
            return (tokens.input * prices[0] + tokens.output * prices[1]) * discount
        if self.vendor is None:
            return None
        for name in (model or self._answered_as, self.name):
            if (cost := list_price(self.vendor, name, tokens)) is not None:
                return cost * discount * self.tiers.get(tier or "", 1)
        return None

    def usage(self, tokens: Tokens | None, model: str, tier: str | None = None) -> Usage:
        """What one reply took. With no `tokens`, it gave no counts."""
        if tokens is None:
            return Usage(calls=1, cost=None)
        self._answered_as = model
        return Usage(1, tokens.input, tokens.output, self.price(tokens, model, tier))
