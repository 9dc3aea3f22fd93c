"""Split text into the units that are judged, keeping their offsets."""

from __future__ import annotations

import re
from collections.abc import Sequence

import sentencex

from adjudge.results import Passage

# A line ends a sentence unless the next one plainly carries on, as in hard-wrapped prose.
# An opening "No." is one too, which the library would take for "number".
_BLOCK = re.compile(r"No\.(?= +[A-Z]\D)|[^\n]+(?:\n[ \t]*[a-z](?![.)]\s)[^\n]*)*")
_LIST_MARKER = re.compile(r"(?:\d{1,3}|[a-zA-Z])[.)]")


def sentences(text: str, field: str | None = None, index: int | None = None) -> list[Passage]:
    """The sentences and list items of a text, in any language."""
    found = []
    for block in _BLOCK.finditer(text):
        start = None
        bounds = sentencex.get_sentence_boundaries("en", block.group())
        for bound in bounds:
            if start is None:
                start = block.start() + bound["start_index"]
            piece = text[start : block.start() + bound["end_index"]]
            words = piece.strip()
            if bound is not bounds[-1] and _LIST_MARKER.fullmatch(words):
                continue
            if words:
                start += len(piece) - len(piece.lstrip())
                found.append(Passage(words, field, index, start, start + len(words)))
            start = None
    return found


def chunks(texts: Sequence[str], field: str) -> list[Passage]:
    """Each text of a list field, whole."""
    return [Passage(text, field, index, 0, len(text)) for index, text in enumerate(texts)]


def whole(text: str, field: str) -> Passage:
    return Passage(text, field, None, 0, len(text))


def shorten(text: str, length: int = 160) -> str:
    """One line of a text, for a reason or a table. An ellipsis shows any cut."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"
