"""Numbers the lines of a context, so that a judge can give its evidence as a number."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any

from adjudge.questions import Check, Question, Task
from adjudge.text import sentence_spans

_SHORTEST = 40
"""Characters. A shorter sentence shares its line with the next, since each number costs tokens."""
_PART = re.compile(r".{120,}?(?:[,;](?=\s)|[，；、]|,(?=\"))|.+", re.DOTALL)
_LONGEST = 300
"""A longer sentence, such as a JSON record, is cut at its commas."""


def cites_lines(question: Question[Any]) -> bool:
    """Whether each verdict names a line of the context."""
    supports = isinstance(question, Check) and question.task is Task.SUPPORT
    return supports and any(chunk and not chunk.isspace() for chunk in _chunks(question))


def context_lines(question: Question[Any]) -> list[str]:
    """The context's lines, of which the first is number 1. None, unless verdicts name them."""
    chunks = _chunks(question) if cites_lines(question) else ()
    return [line for chunk in chunks for line in _lines(chunk)]


def numbered_context(question: Question[Any]) -> list[str]:
    """Each chunk of the context, with a number before each of its lines."""
    numbers = count(1)
    return [
        "\n".join(f"{next(numbers)}: {line}" for line in _lines(chunk))
        for chunk in _chunks(question)
    ]


def _chunks(question: Question[Any]) -> list[str]:
    context = question.material.get("context", ())
    return [context] if isinstance(context, str) else list(context)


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
