"""Refuses a request that would take too much work, from its size alone and before any starts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from adjudge.errors import InputError
from adjudge.models.wire import members

SENTENCE_BYTES = 100
"""What a sentence adds to a text's size, since each gets passages and a verdict of its own."""
MAX_CASE_SIZE = 1_000_000
MAX_WORK = 50_000_000
"""Enough for 1,000 cases of 5 kB with five metrics."""

_SENTENCE_ENDS = tuple(end.encode() for end in (". ", "? ", "! ", "\\n", "。", "？", "！", "।"))


def check_work(cases: Sequence[Any], metrics: Sequence[Any], rounds: int = 1) -> None:
    """Raise `InputError` unless judging these cases is within the service's limits.

    Args:
        cases: Each case's text, as JSON values.
        metrics: The metrics' names and definitions, as the request gives them.
        rounds: How many times each case may be judged.
    """
    sizes = list(map(_size, cases))
    counted = f"A size is its bytes, and {SENTENCE_BYTES} more for each sentence."
    if (largest := max(sizes)) > MAX_CASE_SIZE:
        raise InputError(
            f"One case has a size of {largest:,}, and the limit is {MAX_CASE_SIZE:,}. {counted}"
        )
    work = rounds * sum(_readings(m) * (sum(sizes) + len(sizes) * _size(m)) for m in metrics)
    if work > MAX_WORK:
        raise InputError(
            f"The judges would read a size of {work:,} in all, and the limit is {MAX_WORK:,}. "
            f"{counted} Send fewer cases or metrics at a time."
        )


def _size(value: Any) -> int:
    text = to_json(value)
    return len(text) + SENTENCE_BYTES * sum(map(text.count, _SENTENCE_ENDS))


def _readings(metric: Any) -> int:
    """How many times a metric has a case read: for each question, juror and repeat."""
    fields = members(metric)
    questions = sum(name in ("criteria", "instructions") for name, _ in fields)
    jurors = (len(value) for name, value in fields if name == "models" and isinstance(value, list))
    repeats = (value for name, value in fields if name == "repeats" and isinstance(value, int))
    return max(questions, 1) * math.prod(jurors) * max([1, *repeats])
