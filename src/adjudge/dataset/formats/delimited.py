"""Rows from CSV and TSV, with whichever separator the header has."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from adjudge.dataset.cells import Rows
from adjudge.dataset.decoding import MAX_LINE, read_lines
from adjudge.dataset.formats import InputFile
from adjudge.dataset.formats.tables import (
    HEADER_WITHIN,
    Records,
    find_header,
    names_separator,
    table_rows,
)
from adjudge.errors import InputError


@cache
def _csv() -> Any:
    """A private copy of the standard parser, whose limit on cells is otherwise process-wide."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE)
    return module


def read(source: InputFile) -> Rows:
    file, encoding, keys = source.file, source.text_encoding(), source.keys

    def top(separator: str) -> list[list[str]]:
        found: list[list[str]] = []
        reader = _csv().reader(read_lines(file, encoding), delimiter=separator)
        with suppress(_csv().Error):
            found.extend(islice(reader, HEADER_WITHIN))
        return [[] if names_separator(cells) else cells for cells in found]

    tops = {mark: top(mark) for mark in ("\t,;|" if file.suffix.lower() == ".tsv" else ",;\t|")}
    headers = {mark: find_header(rows, keys) for mark, rows in tops.items()}
    ranks = {mark: (h.matches, h.width > 1, -h.position, h.width) for mark, h in headers.items()}
    separator = max(ranks, key=ranks.__getitem__)
    start = headers[separator].position
    header = tops[separator][start] if tops[separator] else []
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])

    return table_rows(_records(source, read_lines(file, encoding), separator, start, spaced))


def _records(
    source: InputFile, lines: Iterator[str], mark: str, start: int, spaced: bool
) -> Records:
    """The records from the header on. `spaced` says that a space follows each separator."""
    titles = _csv().reader(lines, delimiter=mark)
    row = sum(1 for _ in islice(titles, start)) + 1
    line = titles.line_num + 1
    taken: list[str] = []  # The lines of the record in hand.

    def noted() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    rest = noted()
    parse = partial(_csv().reader, delimiter=mark, skipinitialspace=spaced)
    padded = re.compile(rf'((?:^|[{mark}]) *"(?>(?:[^"]++|"")*)") *+')
    reader = parse(rest, strict=True)
    while True:
        place = f"{source.file}, row {row}" + ("" if row == line else f" (line {line})")
        try:
            try:
                cells = next(reader, None)
            except _csv().Error:  # Spaces after a closing quote are the one mistake allowed.
                next(parse(chain(taken.copy(), rest)))  # Reads on to the record's end.
                cells = next(parse([padded.sub(r"\1", "".join(taken))], strict=True))
        except _csv().Error as error:
            raise InputError(
                f"{place}: a quoted cell is not closed properly ({error}). "
                'Inside quotes, write a quote as "".'
            ) from None
        if cells is None:
            return
        yield place, cells
        row, line = row + 1, line + len(taken)
        taken.clear()
