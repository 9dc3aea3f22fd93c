"""Cut documents into passages to ask about."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from adjudge.errors import AdjudgeError, InputError
from adjudge.generate.documents import READERS, read_document
from adjudge.text import sentence_spans

LONGEST = 1500
_SHORTEST = 20
_FRONT_MATTER = re.compile(r"---[ \t]*\n\w+:.*?\n---[ \t]*\n", re.DOTALL)
_HEADING = re.compile(r"^#{1,6}[ \t].*", re.MULTILINE)
_HEADING_OR_CODE = re.compile(r"^(```|~~~).*?(?:^\1|\Z)|^#{1,6}[ \t]", re.MULTILINE | re.DOTALL)


class Source(NamedTuple):
    """A passage of a document, and where it begins.

    Attributes:
        text: The passage.
        file: The document's path.
        line: Its first line, in a text file.
        page: Its page, in a PDF.
    """

    text: str
    file: str
    line: int | None = None
    page: int | None = None

    @property
    def place(self) -> str:
        """The file, with the page or line if that is known."""
        where = f", page {self.page}" if self.page else f", line {self.line}" if self.line else ""
        return self.file + where


def read_passages(
    path: str | PathLike[str], skipped: Callable[[str], object] = warnings.warn
) -> list[Source]:
    """Each different passage of a file, or of a folder and those within it that aren't hidden.

    Args:
        path: A text, Markdown, PDF, HTML or Word file, or a folder.
        skipped: Told of each file in a folder that can't be read, and why.
    """
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{root}: no such file or folder.")
    folder, names = root, [file.relative_to(root) for file in sorted(root.rglob("*"))]
    if root.is_file():
        folder, names = root.parent, [Path(root.name)]
    found: dict[str, Source] = {}
    for name in names:
        hidden = any(part.startswith((".", "~$")) for part in name.parts)  # `~$`: Word's lock.
        if name.suffix.lower() not in READERS or hidden or not (folder / name).is_file():
            continue
        try:
            sections = read_document(folder / name)
        except AdjudgeError as error:
            if root.is_file():
                raise
            skipped(f"Skipped {name.as_posix()}. {error}")
            continue
        for section in sections:
            for text, line in _cut(section.text):
                place = line if section.verbatim else None, section.page
                found.setdefault(text, Source(text, name.as_posix(), *place))
    if not found:
        raise InputError(f"{root} holds no text in files that end in {', '.join(READERS)}.")
    return list(found.values())


def spread(passages: Sequence[Source], most: int | None) -> list[Source]:
    """At most this many of the passages, evenly spaced."""
    count = min(most or len(passages), len(passages))
    return [passages[n * len(passages) // count] for n in range(count)]


def _cut(text: str) -> Iterator[tuple[str, int]]:
    """A passage ends at a heading, or at the last sentence that fits. A title joins its text."""
    start = end = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    headings = {found.start() for found in _HEADING_OR_CODE.finditer(text) if not found[1]}
    spans = []
    for begins, ends in sentence_spans(text):
        if begins < end:
            continue
        if start == end:
            start = begins
        elif ends - start > LONGEST or (begins in headings and _body(text[start:end])):
            spans.append((start, end))
            start = begins
        end = ends
    line, counted = 1, 0
    for first, last in (*spans, (start, end)):
        for at in range(first, last, 2 * LONGEST):  # Text with no sentence ends is cut anyhow.
            line, counted = line + text.count("\n", counted, at), at
            if len(_body(piece := text[at : min(last, at + 2 * LONGEST)]).encode()) >= _SHORTEST:
                yield piece, line


def _body(text: str) -> str:
    return _HEADING.sub("", text).strip()
