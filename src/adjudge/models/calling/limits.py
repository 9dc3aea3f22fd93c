"""The user's limits on concurrency, rate and spend. Every request is admitted here."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from time import monotonic
from typing import Any, NamedTuple, Protocol

from adjudge._internal.call_options import CallOptions, current_options, using
from adjudge.errors import InputError
from adjudge.models.calling.budget import Budget, Quote, Reservation, quote_for
from adjudge.models.calling.call import Call, Send
from adjudge.models.calling.waiting import SlotQueue
from adjudge.models.chat import ChatReply
from adjudge.usage import Usage

_NOT_SENT = Usage()
_NO_RESERVATION = Reservation(None, 0.0, None)


class Permit(NamedTuple):
    """Permission to send one request."""

    number: int
    cap: int | None
    """A lower output cap that the request must keep to, for the budget to cover it."""


class Limiter(Protocol):
    """`Limits`, or a proxy for one in another process."""

    max_concurrent: int | None
    max_cost: float | None

    async def admit(self, quote: Quote | None) -> Permit: ...

    def release(self, permit: Permit, usage: Usage) -> None: ...


class Limits:
    """Limits that hold across event loops and threads. Deep copies share them.

    Args:
        max_concurrent: How many requests may be in flight at once.
        requests_per_minute: How many may start in a minute. They are spread evenly.
        max_cost: How many US dollars all requests together may cost.
    """

    def __init__(
        self,
        max_concurrent: int | None = None,
        requests_per_minute: float | None = None,
        max_cost: float | None = None,
    ) -> None:
        if requests_per_minute is not None and not requests_per_minute > 0:
            raise InputError("`requests_per_minute` must be above 0.")
        if max_cost is not None and not max_cost >= 0:
            raise InputError("`max_cost` must be 0 or more US dollars.")
        self.max_concurrent = max_concurrent
        self.requests_per_minute = requests_per_minute
        self.max_cost = max_cost
        self.budget = None if max_cost is None else Budget(max_cost)
        self._next_start = -math.inf
        self._queue = SlotQueue[Reservation]()

    async def admit(self, quote: Quote | None) -> Permit:
        """Wait until a request may be sent. Raise `BudgetError` if it can never be afforded."""
        number, reservation = await self._queue.acquire(lambda: self._try_admit(quote))
        return Permit(number, reservation.cap)

    def _try_admit(self, quote: Quote | None) -> Reservation | float:
        in_flight = self._queue.taken.values()
        if self.max_concurrent and len(in_flight) >= self.max_concurrent:
            return math.inf
        reservation: Reservation | None = _NO_RESERVATION
        if self.budget and quote:
            reservation = self.budget.reserve(quote, in_flight)
        if reservation is None:
            return math.inf
        if self.requests_per_minute:
            now, interval = monotonic(), 60 / self.requests_per_minute
            if now < self._next_start:
                return self._next_start - now
            on_time = now - self._next_start < interval / 2  # Then a late timer is made up for.
            self._next_start = (self._next_start if on_time else now) + interval
        return reservation

    def release(self, permit: Permit, usage: Usage) -> None:
        """Record the end of an admitted request, and what it took."""
        with self._queue.lock:
            if (reservation := self._queue.release(permit.number)) and self.budget:
                self.budget.settle(reservation, usage)

    def __deepcopy__(self, memo: Any) -> Limits:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.max_concurrent, self.requests_per_minute, self.max_cost
        return Limits, arguments, {"budget": self.budget}


def within(*limits: Limiter) -> AbstractContextManager[None]:
    """Add these limits to every request in this block and the tasks that it starts."""
    return using(limits=(*limits_in_force(current_options()), *limits), admitted=False)


def limits_in_force(options: CallOptions) -> tuple[Limiter, ...]:
    return () if options.admitted else options.limits


async def limited(call: Call, send: Send) -> ChatReply:
    """Hold a permit from each of the call's limits while its request is in flight."""
    if call.batched:
        return await send(call)
    permits: list[tuple[Limiter, Permit]] = []
    earlier = len(call.attempts)
    try:
        for limits in call.limits:
            permit = await limits.admit(None if limits.max_cost is None else quote_for(call))
            permits.append((limits, permit))
            call.cap = permit.cap or call.cap
        return await send(call)
    finally:
        usage = call.attempts[-1] if len(call.attempts) > earlier else _NOT_SENT
        for limits, permit in permits:
            limits.release(permit, usage)
