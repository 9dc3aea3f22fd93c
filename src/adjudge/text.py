"""Split text into the units that are judged, keeping their offsets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import sentencex

from adjudge.results import Passage

# A line ends a sentence unless the next one plainly carries on, as in hard-wrapped prose.
# An opening "No." is one too, which the library would take for "number".
_BLOCK = re.compile(r"No\.(?= +[A-Z]\D)|[^\n]+(?:\n[ \t]*[a-z](?![.)]\s)[^\n]*)*")
_LIST_MARKER = re.compile(r"[#*\s]*(?:\d{1,3}|[a-zA-Z])[.)]")
_GERMAN_DATE = re.compile(
    r"(?<=\d\. )(?:Januar|Februar|März|April|Mai|Ju[nl]i|August|(?:Septem|Okto|Novem|Dezem)ber)\b"
)
_WINDOW = 2000
"""The library takes quadratic time on some scripts, so it gets this much text at once."""

CITATION = re.compile(
    r"[\[【]\^?(?:(?i:doc|source|chunk) ?)?(\d{1,3}(?: ?[-,;\u2013] ?\d{1,3}){0,20})[\]】]"
    r"|【[\d:]{1,9}†[^】\n]{0,100}】"
)
"""A mark such as [2], [1, 3], [^2], [doc2] or 【4:0†source】."""

_TRAILER = re.compile(rf"(?:[*_]{{1,3}}(?!\w)|\s*(?:{CITATION.pattern})(?!:))*")


def sentences(text: str, field: str | None = None, index: int | None = None) -> list[Passage]:
    """Split a text in any language into its sentences, list items and table rows.

    Args:
        text: The text.
        field: The case's field that it comes from, so that evidence can point at it.
        index: Its position in that field, if that is a list.
    """
    return [Passage(text[a:b], field, index, a, b) for a, b in sentence_spans(text)]


@lru_cache(maxsize=128)
def sentence_spans(text: str) -> tuple[tuple[int, int], ...]:
    """Where each sentence starts and ends. Kept, since a case's metrics split the same texts."""
    found = []
    for block in _BLOCK.finditer(text):
        line, start = block.group(), 0
        for end in _ends(line):
            words = line[start:end].strip()
            if end < len(line) and (_LIST_MARKER.fullmatch(words) or _GERMAN_DATE.match(line, end)):
                continue
            if not words:
                continue
            # Closing emphasis and citation marks after the full stop belong to this sentence.
            start = line.index(words, start)
            trailer = _TRAILER.match(line, start + len(words))
            end = trailer.end() if trailer else end
            found.append((block.start() + start, block.start() + end))
            start = end
    return tuple(found)


def _ends(line: str) -> Iterator[int]:
    """Where each sentence of a line ends, the space after it included."""
    start, is_table_row = 0, line.lstrip().startswith("|")
    while not is_table_row:
        bounds = sentencex.get_sentence_boundaries("en", line[start : start + _WINDOW])
        ends = [start + bound["end_index"] for bound in bounds[:-1]]
        yield from ends
        if start + _WINDOW >= len(line):
            break
        start = ends[-1] if ends else start + _WINDOW - 100
    yield len(line)


def cited(text: str) -> list[int]:
    """The numbers that a text's citation marks name, each once. Brackets in code are no marks."""
    numbers: list[int] = []
    for mark in CITATION.finditer(re.sub(r"`[^`]*`", "", text)):
        for first, last in re.findall(r"(\d+)(?: ?[-\u2013] ?(\d+))?", mark[1] or ""):
            numbers += range(int(first), max(int(first), int(last or first)) + 1)
    return list(dict.fromkeys(numbers))


def chunks(texts: Sequence[str], field: str) -> list[Passage]:
    """Each text of a list field, whole."""
    return [Passage(text, field, index, 0, len(text)) for index, text in enumerate(texts)]


def whole(text: str, field: str) -> Passage:
    return Passage(text, field, None, 0, len(text))


def shorten(text: str, length: int = 160) -> str:
    """One line of a text, for a reason or a table. An ellipsis shows any cut."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"
