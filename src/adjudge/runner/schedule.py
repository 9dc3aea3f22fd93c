"""Run jobs concurrently and hand on their results in input order, in bounded memory."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from adjudge._internal.loop import in_thread

T = TypeVar("T")
R = TypeVar("R")

_READ_AHEAD = 128
_HELD_BACK = 2000
"""How many finished results may wait for a slow earlier one before new jobs wait too."""


async def _pull(items: Iterable[T]) -> AsyncIterator[T]:
    """A lazy source may block or be the user's code, so it is read off the loop."""
    if isinstance(items, Sequence):
        for item in items:
            yield item
        return
    source = iter(items)
    read: list[T] = []
    while True:
        try:
            await in_thread(read.extend, islice(source, _READ_AHEAD))
        except Exception:
            for item in read:
                yield item
            raise
        if not read:
            return
        for item in read:
            yield item
        read.clear()


async def in_order(
    items: Iterable[T],
    job: Callable[[int, T], Awaitable[R]],
    emit: Callable[[R], None],
    *,
    width: int,
    pause: float = 0,
) -> None:
    """At most `width` jobs run at once. However this ends, every finished result is emitted."""
    pending: deque[asyncio.Future[R]] = deque()
    running = 0
    changed = asyncio.Event()

    def finished(_: object) -> None:
        nonlocal running
        running -= 1
        changed.set()

    def has_room() -> bool:
        return running < width and len(pending) < width + _HELD_BACK

    async def drain(until: Callable[[], bool]) -> None:
        while True:
            while pending and pending[0].done():
                emit(pending.popleft().result())
            if until():
                return
            changed.clear()
            await changed.wait()

    try:
        index = 0
        try:
            async for item in _pull(items):
                pending.append(asyncio.ensure_future(job(index, item)))
                pending[-1].add_done_callback(finished)
                index, running = index + 1, running + 1
                if pause:
                    await asyncio.sleep(pause)
                await drain(has_room)
        except Exception:  # A source that breaks midway: what was started is paid for.
            await drain(lambda: not pending)
            raise
        await drain(lambda: not pending)
    finally:
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        for task in pending:
            if not task.cancelled() and not task.exception():
                emit(task.result())
