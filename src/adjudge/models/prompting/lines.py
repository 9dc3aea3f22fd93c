"""Numbers the lines of a context, so that a judge can give its evidence as a number."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count

from adjudge.questions import Check, Task
from adjudge.text import sentence_spans

_SHORTEST = 40
"""Characters. A shorter sentence shares its line with the next, since each number costs tokens."""
_PART = re.compile(r".{120,}?(?:[,;](?=\s)|[，；、]|,(?=\"))|.+", re.DOTALL)
_LONGEST = 300
"""A longer sentence, such as a JSON record, is cut at its commas."""


def context_lines(check: Check) -> list[str]:
    """The context's lines, of which the first is number 1. Only support checks have any."""
    return [line for chunk in _chunks(check) for line in _lines(chunk)]


def numbered_context(check: Check) -> str:
    """The context with a number before each line, and a blank line between chunks."""
    numbers = count(1)
    chunks = filter(None, map(_lines, _chunks(check)))
    return "\n\n".join("\n".join(f"{next(numbers)}: {line}" for line in each) for each in chunks)


def _chunks(check: Check) -> Sequence[str]:
    context = check.material.get("context", ()) if check.task is Task.SUPPORT else ()
    return [context] if isinstance(context, str) else context


@lru_cache(maxsize=128)
def _lines(chunk: str) -> tuple[str, ...]:
    """Parts of the chunk that hold all its text and indentation. Kept, since metrics share it."""
    lines, start = [], 0
    for end in _ends(chunk):
        if end - start >= _SHORTEST or end == len(chunk):
            text, start = chunk[start:end].rstrip(), end
            indent, newline, words = text.partition("\n")
            lines.append(words.lstrip("\r\n") if newline and not indent.strip() else text.lstrip())
    return tuple(filter(None, lines))


def _ends(chunk: str) -> Iterator[int]:
    for start, end in sentence_spans(chunk):
        if end - start > _LONGEST:
            yield from (part.end() for part in _PART.finditer(chunk, start, end))
        else:
            yield end
    yield len(chunk)
