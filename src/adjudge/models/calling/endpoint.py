"""Learns how much one endpoint can take, and holds all its calls to that, on any loop or thread."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import threading
from collections import deque
from collections.abc import Hashable
from functools import lru_cache
from time import monotonic
from typing import Any, NamedTuple

from adjudge.models.calling.pacing import Pace
from adjudge.models.chat import ThrottledError, TransientError

PATIENCE = 70.0
"""An endpoint that only fails for this many seconds is down."""
MEMORY = 10.0
"""For how many seconds being down is remembered."""


class DeadlineError(TransientError):
    """An attempt ran out of time."""


class Slot(NamedTuple):
    """How things stood when an attempt began."""

    start: float
    successes: int
    timeout: float


class Gate:
    def __init__(self) -> None:
        self.successes = 0
        self.failures = 0
        """Since the last success."""
        self._lock = threading.Lock()
        self._queue: deque[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = deque()
        self._in_flight = 0
        self._width = math.inf
        self._pace = Pace()
        self._paused_until = -math.inf
        self._given_up = 0
        self._failing_since = self._last_failed = self._down_until = -math.inf
        self._complaint = ""

    @property
    def down(self) -> bool:
        """Calls to an endpoint that is down get one attempt, or none if they would have to wait."""
        return monotonic() < self._down_until

    @property
    def interrupted(self) -> bool:
        """It has worked, and has not been failing for long."""
        return self.successes > 0 and monotonic() < self._failing_since + PATIENCE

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
                    if self._queue[0] is not me:
                        # All wake when a pause ends, and in case the first one's loop is blocked.
                        pause = self._paused_until - monotonic()
                        wait = pause if pause > 0 else 1
                    wait = min(wait, 1)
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
        wait = max(self._paused_until - now, self._pace.wait(now), 0)
        if now >= self._down_until:
            return wait if self._in_flight < self._width else math.inf
        if wait:
            raise TransientError(f"Not sent, because the judge keeps failing: {self._complaint}")
        return 0

    def _take(self, timeout: float) -> Slot:
        self._in_flight += 1
        self._pace.sent(now := monotonic())
        return Slot(now, self.successes, timeout)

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

    def give_up(self) -> None:
        """A call has used up its retries, and no other got through meanwhile."""
        with self._lock:
            self._given_up += 1
            if self._given_up >= 3 and self.failures >= 10:  # One bad request proves nothing.
                self._down_until = max(monotonic(), self._paused_until) + MEMORY
                self._wake()

    def _succeeded(self, slot: Slot) -> None:
        self.successes += 1
        self.failures = self._given_up = 0
        if self.down:
            self._pace, self._width = Pace(), math.inf
        self._down_until = -math.inf
        self._width += 1 if monotonic() - slot.start < slot.timeout / 2 else 0.05

    def _failed(self, slot: Slot, error: TransientError) -> None:
        now, asked = monotonic(), error.retry_after or 0
        if slot.start > max(self._last_failed, self._paused_until) + PATIENCE:
            self.failures = self._given_up = 0
        if not self.failures:
            self._failing_since = now + asked
        self.failures += 1
        self._last_failed, self._complaint = now, str(error)
        self._paused_until = max(self._paused_until, now + asked)
        if isinstance(error, ThrottledError):
            self._pace.refused(slot.start, now, asked)
        elif isinstance(error, DeadlineError):
            # Allow half as many at once as the endpoint finished while this one waited.
            self._width = min(self._width, max((self.successes - slot.successes) / 2, 1))
        patience = min(PATIENCE, 12 * slot.timeout)
        if self.down or (self.failures >= 10 and now > self._failing_since + patience):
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
