"""Collect garbage less often while a run is under way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 20_000


@contextmanager
def less_garbage_collection() -> Iterator[None]:
    """Calls in flight keep thousands of objects alive, and the collector keeps rescanning them.

    With 32 calls at once to a loopback judge, this cuts collecting from 15% of the CPU to 3%.
    Of runs that overlap, the one that raised the threshold puts it back.
    """
    young, *older = gc.get_threshold()
    raising = 0 < young < _ALLOCATIONS
    if raising:
        gc.set_threshold(_ALLOCATIONS, *older)
    try:
        yield
    finally:
        if raising:
            gc.set_threshold(young, *older)
