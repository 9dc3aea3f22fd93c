"""A queue of requests that wait for a slot, on any event loop or thread."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_POLL = 1.0
"""Seconds between each waiter's own checks, in case the loop of the first one is blocked."""

_queues: weakref.WeakSet[SlotQueue[object]] = weakref.WeakSet()


class SlotQueue(Generic[T]):
    """First come, first served. Its owner decides when a slot is free, and holds `lock` to look."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self.reset()
        _queues.add(self)  # type: ignore[arg-type]

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.taken: dict[int, T] = {}
        """The slots in use, by number."""
        self._waiters: deque[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = deque()

    async def acquire(self, try_take: Callable[[], T | float]) -> tuple[int, T]:
        """Wait for a slot, and return its number and value. The caller must `release` it.

        Args:
            try_take: Called with the lock held. Returns the new slot's value, or else the seconds
                until it is worth calling again if no slot is released first.
        """
        with self.lock:
            if not self._waiters and not isinstance(slot := try_take(), float):
                return self._take(slot)
            woken = asyncio.Event()
            self._waiters.append(me := (asyncio.get_running_loop(), woken))
        try:
            while True:
                with self.lock:
                    if not isinstance(slot := try_take(), float):
                        return self._take(slot)
                    wait = min(slot, _POLL) if self._waiters[0] is me else _POLL
                    woken.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await woken.wait()
        finally:
            with self.lock:
                self._waiters.remove(me)
                self.wake()

    def _take(self, slot: T) -> tuple[int, T]:
        self.taken[number := next(self._numbers)] = slot
        return number, slot

    def release(self, number: int) -> T | None:
        """Free a slot, with the lock held. Its value is `None` if it dates from before a fork."""
        self.wake()
        return self.taken.pop(number, None)

    def wake(self) -> None:
        """Have the first waiter look again. The caller holds the lock."""
        if self._waiters:
            loop, woken = self._waiters[0]
            with contextlib.suppress(RuntimeError):  # Its loop is closed.
                loop.call_soon_threadsafe(woken.set)


def _reset_all() -> None:
    """A forked child has none of its parent's requests, so it must not wait for them."""
    for queue in list(_queues):
        queue.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
