"""Keep the work that an application does on other threads, and through libraries, with its case."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import wraps
from typing import Any

from adjudge.spans import Recording, awaiting_task, current_recording

Wrap = tuple[type, str, Callable[..., Any]]
"""A class, the name of its method, and a function that is given the method and its arguments."""

_lock = threading.Lock()
_wrappers: dict[Wrap, Any] = {}


@contextmanager
def following(recording: Recording, methods: Sequence[Wrap] = ()) -> Iterator[None]:
    """Mark a case's application as running.

    Args:
        recording: The case's.
        methods: Those to wrap meanwhile. They are put back when the last application ends.
    """
    with _lock:
        for wrap in methods:
            if wrap not in _wrappers:
                owner, name, around = wrap
                _wrappers[wrap] = _wrapper(getattr(owner, name), around)
                setattr(owner, name, _wrappers[wrap])
        awaiting_task.add(recording)
    try:
        yield
    finally:
        with _lock:
            awaiting_task.discard(recording)
            for wrap, wrapper in () if awaiting_task else list(_wrappers.items()):
                owner, name, _ = wrap
                # If another library has wrapped ours since, its wrapper must stay.
                if getattr(owner, name) is wrapper:
                    setattr(owner, name, _wrappers.pop(wrap).__wrapped__)


def _wrapper(method: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(method, *args, **kwargs)

    return wrapper


def _submit(submit: Callable[..., Any], pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    carrier = [copy_context().run] if current_recording() in awaiting_task else []
    return submit(pool, *carrier, *args, **kwargs)


POOLS: Wrap = (ThreadPoolExecutor, "submit", _submit)
"""Carries an application's context to a pool, which has no hook for this. Without it, a span that
fails on a pool would go unscored. All other work is untouched."""
