"""What is known of one server: how much it can take, and whether it is up."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Hashable
from functools import lru_cache
from time import monotonic
from typing import NamedTuple

from adjudge.models.calling.breaker import CircuitBreaker
from adjudge.models.calling.call import Call, Send
from adjudge.models.calling.pacing import Pace
from adjudge.models.calling.waiting import SlotQueue
from adjudge.models.chat import ChatReply, DeadlineError, ThrottledError, TransientError
from adjudge.models.providers.abilities import Abilities

LONGEST_OUTAGE = 70.0
"""Seconds of nothing but failures that are waited out: a little over a limit by the minute."""
_FAILURES_OF_AN_OUTAGE = 10
"""Failed attempts in a row. One bad request with its retries makes fewer."""


class Slot(NamedTuple):
    """How things stood when an attempt began."""

    start: float
    successes: int
    timeout: float


class Endpoint:
    """Shared by all calls to one URL, model and key, on any loop or thread."""

    def __init__(self) -> None:
        self.learned: dict[Abilities, Abilities] = {}
        """For the abilities that a provider assumes, those that the server turned out to have."""
        self.breaker = CircuitBreaker()
        """While it is open, a call gets one attempt, or none if it would have to wait."""
        self.successes = 0
        self.failures = 0
        """Failed attempts since the last success."""
        self.cache_misses = 0
        """Calls that its prompt cache should have served and did not, less those that it did."""
        self.short_form_loss = 0.0
        """Calls that invalid short replies have lately cost, less what valid ones have saved."""
        self.queue = SlotQueue[Slot]()
        self.paused_until = -math.inf
        self._pace = Pace()
        self._max_in_flight = math.inf
        self._peak_in_flight = 0
        self._last_success = self._last_failure = self._failing_since = -math.inf
        self._last_error = ""

    @property
    def may_recover(self) -> bool:
        """It has worked, and has not been failing for long."""
        return self.successes > 0 and monotonic() < self._failing_since + LONGEST_OUTAGE

    def try_enter(self, timeout: float) -> Slot | float:
        """Start an attempt, or say how many seconds it must wait."""
        now, in_flight = monotonic(), len(self.queue.taken)
        wait = max(self.paused_until - now, self._pace.wait(now), 0.0)
        if self.breaker.is_open:
            if wait:
                raise TransientError(
                    f"Not sent, because the judge keeps failing: {self._last_error}"
                )
        elif wait or in_flight >= self._max_in_flight:
            return wait or math.inf
        self._pace.sent(now)
        self._peak_in_flight = max(self._peak_in_flight, in_flight + 1)
        return Slot(now, self.successes, timeout)

    def leave(self, number: int, error: BaseException | None, streamed: bool) -> None:
        """Record how an attempt ended. A stream's length says nothing of the server's queue."""
        with self.queue.lock:
            if not (slot := self.queue.release(number)):
                return
            seconds = 0 if streamed else monotonic() - slot.start
            if seconds > slot.timeout or isinstance(error, DeadlineError):
                # Allow as many at once as the server finishes in a time-out, or after one, half.
                finished = (self.successes - slot.successes) / max(seconds / slot.timeout, 1)
                allowed = finished / 2 if error else finished + 1
                self._max_in_flight = min(self._max_in_flight, max(allowed, 1))
            if error is None:
                self._succeeded(quickly=seconds < slot.timeout / 2)
            elif isinstance(error, TransientError):
                self._failed(slot, error)

    def call_failed(self) -> None:
        """Record that a call used up its retries, while no other got through."""
        with self.queue.lock:
            if self.failures >= _FAILURES_OF_AN_OUTAGE:
                self.breaker.failed()
                if self.breaker.is_open:
                    self.breaker.open(max(self.paused_until - monotonic(), 0))
                    self.queue.wake()

    def queue_moved_at(self, successes_before: int) -> float:
        """When the server last finished a request that may have been queued ahead of one.

        A request that has seen twice as many finish as were ever in flight is lost, not queued.
        """
        finished = self.successes - successes_before
        return self._last_success if 0 < finished <= 2 * self._peak_in_flight else -math.inf

    def _succeeded(self, quickly: bool) -> None:
        if self.breaker.is_open:  # What was learned during the outage no longer holds.
            self._pace, self._max_in_flight = Pace(), math.inf
        self.breaker.succeeded()
        self.successes, self.failures, self._last_success = self.successes + 1, 0, monotonic()
        self._max_in_flight += 1 if quickly else 0.05  # Doubling each wave, or a twentieth more.

    def _failed(self, slot: Slot, error: TransientError) -> None:
        now, pause = monotonic(), error.retry_after or 0
        if slot.start > max(self._last_failure, self.paused_until) + LONGEST_OUTAGE:
            self.failures = 0  # Failures of an earlier run.
            self.breaker.succeeded()
        if not self.failures:
            self._failing_since = now + pause
        self.failures += 1
        self._last_failure, self._last_error = now, str(error)
        self.paused_until = max(self.paused_until, now + pause)
        if isinstance(error, ThrottledError):
            self._pace.rejected(slot.start, now, pause)
        # A short time-out says that the user expects answers soon, so it shortens the wait too.
        too_long = now > self._failing_since + min(LONGEST_OUTAGE, 12 * slot.timeout)
        if self.breaker.is_open or (too_long and self.failures >= _FAILURES_OF_AN_OUTAGE):
            if isinstance(error, DeadlineError):  # Finding out again would take as long again.
                self.paused_until = now + slot.timeout
            self.breaker.open(max(self.paused_until - now, 0))


@lru_cache(maxsize=1024)
def endpoint_at(address: Hashable) -> Endpoint:
    return Endpoint()


async def connected(call: Call, send: Send) -> ChatReply:
    """Find the call's endpoint, and load its SDK before any deadline starts."""
    call.endpoint = endpoint_at(call.provider.address())
    call.provider.load()
    return await send(call)


async def paced(call: Call, send: Send) -> ChatReply:
    """Wait until the server can take the request, and learn from how it ends."""
    if call.batched:
        return await send(call)
    endpoint = call.endpoint
    number, _ = await endpoint.queue.acquire(lambda: endpoint.try_enter(call.timeout or math.inf))
    try:
        reply = await send(call)
    except BaseException as error:
        endpoint.leave(number, error, call.streamed)
        raise
    endpoint.leave(number, None, call.streamed)
    return reply


async def timed(call: Call, send: Send) -> ChatReply:
    """Give up on a request after `timeout` seconds without progress.

    Progress is a piece of its stream, or the server finishing a request that was ahead of it.
    So a server that works through a long queue is waited for, and none of its work is wasted.
    """
    if (timeout := call.timeout) is None or call.batched:
        return await send(call)
    loop, successes = asyncio.get_running_loop(), call.endpoint.successes
    timer: asyncio.TimerHandle

    def expire_unless_progressing() -> None:
        nonlocal timer
        progress = max(call.last_text_at, call.endpoint.queue_moved_at(successes))
        if (left := progress + timeout - monotonic()) > 0:
            timer = loop.call_later(left, expire_unless_progressing)
        else:
            deadline.reschedule(loop.time())

    try:
        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(timeout, expire_unless_progressing)
            try:
                return await send(call)
            finally:
                timer.cancel()
    except TimeoutError as error:
        raise DeadlineError(f"The judge timed out after {timeout:g} s.") from error
