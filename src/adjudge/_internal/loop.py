"""Async inside, written once: the bridges between sync callers, threads and event loops."""

from __future__ import annotations

import asyncio
import atexit
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def _private_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[_loop], name="adjudge", daemon=True).start()
        return _loop


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    """A user's coroutine that exits reaches its own caller, and must not stop the loop."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _forget_loop() -> None:
    global _loop, _lock
    _loop, _lock = None, threading.Lock()


@atexit.register
def _close_clients() -> None:
    """HTTP clients close with their loop's async generators, as under `asyncio.run`."""
    if _loop is not None:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(_loop.shutdown_asyncgens(), _loop).result(2)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loop)


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the private loop and wait. Ctrl-C cancels it and lets it clean up."""
    loop = _private_loop()
    if asyncio._get_running_loop() is loop:
        work.close()
        raise RuntimeError("Inside an async metric, judge or task, await the `a_` form instead.")
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        except SystemExit as error:  # Its exit code could be taken for the gate's.
            raise RuntimeError(f"The function raised {error!r}.") from error
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), loop)
    try:
        while not future.done():  # A wait with no time-out can sleep through Ctrl-C.
            with suppress(TimeoutError):
                future.exception(0.5)
        return future.result()
    finally:
        if future.cancel():
            ended.wait(10)


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run blocking code on a thread of its own, so a hang can't hold up others or the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def work() -> None:
        try:
            future.set_result(context.run(function, *args, **kwargs))
        except (StopIteration, SystemExit) as error:  # Either would break the awaiting loop.
            future.set_exception(RuntimeError(f"The function raised {error!r}."))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result


class SharedWork(Generic[T]):
    """Callers with the same key share one piece of work in flight, across loops and threads."""

    def __init__(self) -> None:
        self._flights: dict[Hashable, Future[tuple[T] | None]] = {}

    async def run(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Do the work or wait for it. If its owner is cancelled, a waiter takes over."""
        mine: Future[tuple[T] | None] = Future()
        mine.set_running_or_notify_cancel()
        while (flight := self._flights.setdefault(key, mine)) is not mine:
            if done := await asyncio.wrap_future(flight):
                return done[0]
        try:
            try:
                value = await work()
            finally:
                del self._flights[key]
        except Exception as error:
            mine.set_exception(error)
            raise
        except BaseException:
            mine.set_result(None)
            raise
        mine.set_result((value,))
        return value
