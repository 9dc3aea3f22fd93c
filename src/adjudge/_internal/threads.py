"""Keep the work that an application gives to a thread pool with its case."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import wraps
from typing import Any

from adjudge.spans import Recording, awaiting_task, current_recording

_lock = threading.Lock()
_wrappers: list[Any] = []


@contextmanager
def following(recording: Recording, pools: bool = True) -> Iterator[None]:
    """Mark a case's application as running.

    With `pools`, `ThreadPoolExecutor.submit` carries its context to the pool meanwhile. A pool has
    no hook for this, and without it a span that fails on a pool would go unscored. All other work
    is untouched, and the method is put back when the last application ends.
    """
    pool: Any = ThreadPoolExecutor
    with _lock:
        if pools and pool.submit not in _wrappers:
            pool.submit = _with_context(pool.submit)
            _wrappers.append(pool.submit)
        awaiting_task.add(recording)
    try:
        yield
    finally:
        with _lock:
            awaiting_task.discard(recording)
            # If another library has wrapped ours since, its wrapper must stay.
            if not awaiting_task and pool.submit in _wrappers:
                _wrappers.remove(pool.submit)
                pool.submit = pool.submit.__wrapped__


def _with_context(submit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(submit)
    def submit_with_context(pool: ThreadPoolExecutor, /, *args: Any, **kwargs: Any) -> Any:
        carrier = [copy_context().run] if current_recording() in awaiting_task else []
        return submit(pool, *carrier, *args, **kwargs)

    return submit_with_context
