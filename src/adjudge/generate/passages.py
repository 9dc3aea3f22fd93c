"""Cut a folder of text and Markdown into passages to ask about."""

from __future__ import annotations

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from adjudge.dataset import read_text
from adjudge.errors import InputError
from adjudge.text import sentences

SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
LONGEST = 1500
_SHORTEST = 20
_FRONT_MATTER = re.compile(r"---[ \t]*\n\w+:.*?\n---[ \t]*\n", re.DOTALL)
_HEADING = re.compile(r"^#{1,6}[ \t].*", re.MULTILINE)
_HEADING_OR_CODE = re.compile(r"^(```|~~~).*?(?:^\1|\Z)|^#{1,6}[ \t]", re.MULTILINE | re.DOTALL)


class Source(NamedTuple):
    text: str
    file: str
    line: int


def read_passages(path: str | PathLike[str]) -> list[Source]:
    """Each different passage of a file, or of a folder and those within it that aren't hidden."""
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{root}: no such file or folder.")
    folder, names = root, [file.relative_to(root) for file in sorted(root.rglob("*"))]
    if root.is_file():
        folder, names = root.parent, [Path(root.name)]
    found: dict[str, Source] = {}
    for name in names:
        hidden = any(part.startswith(".") for part in name.parts)
        if name.suffix.lower() in SUFFIXES and not hidden and (folder / name).is_file():
            for text, line in _cut(re.sub(r"\r\n?", "\n", read_text(folder / name))):
                found.setdefault(text, Source(text, name.as_posix(), line))
    if not found:
        raise InputError(f"{root} holds no text in files that end in {', '.join(SUFFIXES)}.")
    return list(found.values())


def _cut(text: str) -> Iterator[tuple[str, int]]:
    """A passage ends at a heading, or at the last sentence that fits. A title joins its text."""
    start = end = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    headings = {found.start() for found in _HEADING_OR_CODE.finditer(text) if not found[1]}
    spans = []
    for sentence in sentences(text):
        begins, ends = sentence.start or 0, sentence.end or 0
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
