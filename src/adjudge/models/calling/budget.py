"""A spend limit. The most that a request could cost is reserved before it is sent."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import NamedTuple

from adjudge.models.calling.call import Call
from adjudge.models.chat import BudgetError
from adjudge.models.prompting.schemas import schema_text
from adjudge.models.providers.prices import Tokens
from adjudge.usage import Usage

IMAGE_TOKENS = 5000
"""Providers scale an image down to about this many tokens at most."""
_FRAMING_TOKENS = 256
"""For the chat template and the provider's own words about the schema."""
_SHORTEST_REPLY = 16
"""Tokens. No verdict fits in fewer."""


class Quote(NamedTuple):
    """The most that a request could take."""

    model: str
    size: int
    """Its prompt's bytes."""
    fixed_cost: float | None
    """The part of the cost that no cap can lower, or `None` if prices can't bound it."""
    cap: int = 0
    """The output tokens on top of that, which a lower cap can cut."""
    token_cost: float = 0.0


class Reservation(NamedTuple):
    quote: Quote | None
    cost: float
    cap: int | None
    """A lower output cap than the request asked for, if only that could be afforded."""


def quote_for(call: Call) -> Quote:
    """Bound a request's cost. No tokenizer makes more than one token of a byte."""
    request, provider = call.request, call.provider
    others = [request.parameters, *(message.fields for message in request.messages)]
    size = _bytes(*request.texts) + IMAGE_TOKENS * request.image_count + 1
    framing = _bytes(schema_text(request.schema or {}), json.dumps(others, default=str))
    read = size + framing + _FRAMING_TOKENS
    fixed, cap = provider.fixed_output(request), call.cap or 0
    least, most = (provider.price(Tokens(read, n, cache_write=read)) for n in (fixed, fixed + cap))
    if least is None or most is None or not fixed + cap:  # With no cap, prices bound nothing.
        return Quote(provider.name, size, None)
    return Quote(provider.name, size, least, cap, (most - least) / cap if cap else 0.0)


def _bytes(*texts: str) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)


class Budget:
    """What has been spent, out of `max_cost`. The caller holds a lock."""

    def __init__(self, max_cost: float) -> None:
        self.max_cost = max_cost
        self.spent: float | None = 0.0
        """`None` once a request's cost can't even be bounded."""
        self._longest_reply = _SHORTEST_REPLY
        self._unpriced: dict[str, tuple[float, float]] = {}
        """For models that only report a cost: the highest so far, and the highest for its size."""

    def reserve(self, quote: Quote, in_flight: Collection[Reservation]) -> Reservation | None:
        """Set money aside for a request. `None` means that it must wait for those in flight."""
        if self.spent is None:
            raise BudgetError(
                "The spend limit can't be kept, because a call's cost is unknown. Give the model "
                "`cost_per_input_token` and `cost_per_output_token`, or remove the limit."
            )
        left = self.max_cost - self.spent
        if left > 0:
            most = self._most(quote, left)
            if most <= left - sum(other.cost for other in in_flight):
                return Reservation(quote, most, None)
            if in_flight:
                return None
            if quote.fixed_cost is not None and quote.token_cost:
                cap = int((left - quote.fixed_cost) / quote.token_cost)
                if cap >= self._longest_reply:
                    return Reservation(quote, left, cap)
        raise BudgetError(
            f"The spend limit of ${self.max_cost:g} is reached: ${self.spent:.4g} is spent or "
            "may be billed, and the next request could cost more than is left."
        )

    def _most(self, quote: Quote, left: float) -> float:
        if quote.fixed_cost is not None:
            return quote.fixed_cost + quote.cap * quote.token_cost
        if seen := self._unpriced.get(quote.model):
            return max(seen[0], seen[1] * quote.size)
        return left  # So it goes alone, and shows the price.

    def settle(self, reservation: Reservation, usage: Usage) -> None:
        """Replace a reservation with the real cost. Where that is unknown, it is spent whole."""
        if self.spent is None or (quote := reservation.quote) is None:
            return
        unpriced = quote.fixed_cost is None
        if usage.cost is None:
            bounded = not unpriced or quote.model in self._unpriced
            self.spent = self.spent + reservation.cost if bounded else None
            return
        self.spent += usage.cost
        self._longest_reply = max(self._longest_reply, usage.output_tokens)
        if unpriced and (usage.cost or usage.input_tokens):
            highest, rate = self._unpriced.get(quote.model, (0.0, 0.0))
            self._unpriced[quote.model] = (
                max(highest, usage.cost),
                max(rate, usage.cost / quote.size),
            )
