"""Learns how much one endpoint can take, and holds all its calls to that, on any loop or thread."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from time import monotonic
from typing import Any

from adjudge.models.chat import ThrottledError, TransientError

# The gap between requests grows with each 429 and shrinks with each success. The two balance when
# about a quarter are refused, so a real limit is found, and stray 429s slow nothing.
SLOWER, FASTER = 1.15, 0.95
SHORTEST_GAP, LONGEST_GAP = 0.001, 5.0
HEADROOM = 1.25
"""After a success, requests go at least this much faster than successes have been coming."""
SPAN = 2.0
"""Over about how many seconds that pace is measured."""
PATIENCE = 70.0
"""An endpoint that only fails for this many seconds is down."""
MEMORY = 10.0
"""For how many seconds being down or throttled is remembered."""


class DeadlineError(TransientError):
    """An attempt ran out of time."""


@dataclass(frozen=True, slots=True)
class Slot:
    """How things stood when an attempt began."""

    start: float
    gap: float
    successes: int
    timeout: float


class Gate:
    def __init__(self) -> None:
        self.successes = 0
        self._lock = threading.Lock()
        self._queue: deque[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = deque()
        self._in_flight = 0
        self._width = math.inf
        self._gap = self._pace = 0.0
        self._last_start = self._last_success = self._last_throttled = (
            self._paused_until
        ) = -math.inf
        # These describe the failures since the last success.
        self._failures = self._given_up = 0
        self._failing_since = self._last_failed = self._down_until = -math.inf
        self._complaint = ""

    @property
    def down(self) -> bool:
        """Calls to an endpoint that is down get one attempt, or none if they would have to wait."""
        return monotonic() < self._down_until

    async def enter(self, timeout: float) -> Slot:
        """Wait for a turn. Each must be followed by `leave`."""
        with self._lock:
            if not self._queue and not self._wait():
                return self._take(timeout)
            woken = asyncio.Event()
            self._queue.append(me := (asyncio.get_running_loop(), woken))
        try:
            while True:
                with self._lock:
                    if not (wait := self._wait()):
                        return self._take(timeout)
                    # The rest look up now and then, in case the first one's loop is blocked.
                    wait = min(wait, 1) if self._queue[0] is me else 1
                    woken.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await woken.wait()
        finally:
            with self._lock:
                self._queue.remove(me)
                self._wake()

    def _wait(self) -> float:
        now = monotonic()
        wait = max(self._paused_until - now, self._last_start + self._gap - now, 0)
        if now >= self._down_until:
            return wait if self._in_flight < self._width else math.inf
        if wait:
            raise TransientError(f"Not sent, because the judge keeps failing: {self._complaint}")
        return 0

    def _take(self, timeout: float) -> Slot:
        self._in_flight += 1
        self._last_start = monotonic()
        return Slot(self._last_start, self._gap, self.successes, timeout)

    def _wake(self) -> None:
        if self._queue:
            loop, woken = self._queue[0]
            with contextlib.suppress(RuntimeError):  # Its loop is closed.
                loop.call_soon_threadsafe(woken.set)

    def leave(self, slot: Slot, error: BaseException | None) -> None:
        with self._lock:
            self._in_flight -= 1
            if error is None:
                self._succeeded(slot)
            elif isinstance(error, TransientError):
                self._failed(slot, error)
            self._wake()

    def give_up(self, successes: int) -> None:
        """A call that began after this many successes has used up its retries."""
        with self._lock:
            self._given_up += successes == self.successes
            if self._given_up >= 3 and self._failures >= 10:  # One bad request proves nothing.
                self._down_until = max(monotonic(), self._paused_until) + MEMORY
                self._wake()

    def _succeeded(self, slot: Slot) -> None:
        self.successes += 1
        self._failures = self._given_up = 0
        if self.down:
            self._gap, self._width, self._paused_until = 0, math.inf, -math.inf
        self._down_until = -math.inf
        now = monotonic()
        self._pace = self._pace * math.exp((self._last_success - now) / SPAN) + 1 / SPAN
        self._last_success = now
        self._width += 1 if now - slot.start < slot.timeout / 2 else 0.05
        # A late answer says little about today's gap, so it moves it only so far from its own.
        self._gap = min(
            self._gap, max(self._gap * FASTER, slot.gap / 2), 1 / (self._pace * HEADROOM)
        )
        if self._gap < SHORTEST_GAP:
            self._gap = 0

    def _failed(self, slot: Slot, error: TransientError) -> None:
        now, asked = monotonic(), error.retry_after or 0
        if slot.start > max(self._last_failed, self._paused_until) + MEMORY:
            self._failures = self._given_up = 0
        if not self._failures:
            self._failing_since = now + asked
        self._failures += 1
        self._last_failed, self._complaint = now, str(error)
        # Every call pauses for a first Retry-After. For a repeat, its own call waits and the gap
        # does the rest, unless that shows a real limit and the wait is more than a rounded-up 1 s.
        if (asked > 1 and self._gap > 10 * SHORTEST_GAP) or now > self._last_throttled + MEMORY:
            self._paused_until = max(self._paused_until, now + asked)
        if isinstance(error, ThrottledError):
            self._last_throttled = now
            ceiling = min(max(slot.gap * 2, SHORTEST_GAP * 4), LONGEST_GAP)
            self._gap = max(self._gap, min(max(self._gap, SHORTEST_GAP) * SLOWER, ceiling))
        elif isinstance(error, DeadlineError):
            # Allow half as many at once as the endpoint finished while this one waited.
            self._width = min(self._width, max((self.successes - slot.successes) / 2, 1))
        patience = min(PATIENCE, 12 * slot.timeout)
        if self.down or (self._failures >= 10 and now > self._failing_since + patience):
            if isinstance(error, DeadlineError):  # Finding out again would take as long again.
                self._paused_until = now + slot.timeout
            self._down_until = max(now, self._paused_until) + MEMORY

    def __reduce__(self) -> tuple[Any, ...]:
        return Gate, ()


@lru_cache(maxsize=1024)
def shared_gate(address: Hashable) -> Gate:
    return Gate()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared_gate.cache_clear)
