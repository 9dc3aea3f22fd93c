"""Run jobs concurrently, in bounded memory."""

from __future__ import annotations

import asyncio
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Sequence,
)
from itertools import islice
from typing import Any, Generic, TypeVar

from adjudge._internal.loop import in_thread

T = TypeVar("T")
R = TypeVar("R")

_READ_AHEAD = 128


class InputOrder(Generic[R]):
    """Takes results in any order, and gives them back by index, counting from 0."""

    def __init__(self) -> None:
        self._waiting: dict[int, R] = {}
        self._next = 0

    def put(self, index: int, result: R) -> Iterator[R]:
        """The results that no longer wait for an earlier one."""
        self._waiting[index] = result
        while self._next in self._waiting:
            self._next += 1
            yield self._waiting.pop(self._next - 1)

    def rest(self) -> Iterator[R]:
        """Those that wait for a result that never came."""
        return map(self._waiting.pop, sorted(self._waiting))


async def _pull(items: Iterable[T] | AsyncIterator[T]) -> AsyncIterator[T]:
    """A lazy source may block or be the user's code, so it is read off the loop."""
    if isinstance(items, AsyncIterator):
        async for item in items:
            yield item
        return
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


async def run_jobs(
    items: Iterable[T] | AsyncIterator[T],
    job: Callable[[int, T], Awaitable[R]],
    emit: Callable[[R], object],
    *,
    width: int,
    pause: float = 0,
    ahead: float = 2000,
) -> None:
    """Run a job for each item, and emit each result the moment that it is ready.

    Args:
        items: Read only a little ahead of the jobs.
        job: Given an item's index and the item. If one raises, the others are cancelled.
        emit: Given each result.
        width: The most jobs that run at once.
        pause: Seconds between the start of one job and the next.
        ahead: How many jobs may finish before a slow earlier one. This bounds the memory of
            putting results back in order.
    """
    running: dict[int, asyncio.Task[None]] = {}
    failures: list[BaseException] = []
    changed = asyncio.Event()

    async def run(index: int, item: T) -> None:
        try:
            emit(await job(index, item))
        except BaseException as error:
            failures.append(error)
        finally:
            del running[index]
            changed.set()

    async def wait(until: Callable[[], bool]) -> None:
        while not (failures or until()):
            changed.clear()
            await changed.wait()

    def has_room() -> bool:
        return len(running) < width and started - next(iter(running), started) < width + ahead

    started = 0
    try:
        try:
            async for item in _pull(items):
                if pause and started:
                    await asyncio.sleep(pause)
                await wait(has_room)
                if failures:
                    break
                running[started] = asyncio.create_task(run(started, item))
                started += 1
        except Exception:  # A source that breaks midway: what was started is paid for.
            await wait(lambda: not running)
            raise
        await wait(lambda: not running)
        if failures:
            raise failures[0]
    finally:
        for task in (tasks := list(running.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def in_order(
    items: Iterable[T],
    job: Callable[[int, T], Awaitable[R]],
    emit: Callable[[R], None],
    *,
    width: int,
) -> None:
    """`run_jobs`, but emit in input order. However it ends, every finished result is emitted."""
    order = InputOrder[R]()

    async def numbered(index: int, item: T) -> tuple[int, R]:
        return index, await job(index, item)

    def emit_ready(finished: tuple[int, R]) -> None:
        for result in order.put(*finished):
            emit(result)

    try:
        await run_jobs(items, numbered, emit_ready, width=width)
    finally:
        for result in order.rest():
            emit(result)


async def with_background(
    work: Coroutine[Any, Any, None], *helpers: Coroutine[Any, Any, None]
) -> None:
    """Run helpers until the work ends. If any fails, all end, and its error is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(helper) for helper in helpers]
            await work
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        error: Exception = errors
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
