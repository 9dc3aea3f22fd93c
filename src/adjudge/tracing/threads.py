"""Keep an application's other threads from dropping out of its case unseen."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, wraps
from typing import Any

from adjudge.spans import awaiting_task, current_recording


@cache
def follow_thread_pools() -> None:
    """Work that a run's task gives to a pool keeps its context. All other work is untouched."""
    submit: Any = ThreadPoolExecutor.submit

    @wraps(submit)
    def following(pool: ThreadPoolExecutor, /, *args: Any, **kwargs: Any) -> Any:
        carrier = [copy_context().run] if current_recording() in awaiting_task else []
        return submit(pool, *carrier, *args, **kwargs)

    ThreadPoolExecutor.submit = following  # type: ignore[assignment]


def report_stray(name: str) -> None:
    """Nothing tells whose call this was, so no case that is under way may pass without it."""
    for recording in tuple(awaiting_task):
        recording.stray = name
