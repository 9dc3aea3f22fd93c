"""Rows from tables: CSV, TSV and workbooks, with the header wherever it stands."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import chain, groupby, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

from adjudge._internal.literals import name_key
from adjudge.dataset.cells import Rows, unescape_cell
from adjudge.dataset.decoding import MAX_LINE, check_size, read_lines
from adjudge.errors import InputError

HEADER_WITHIN = 30
SAVED_COLUMNS = ("context", "retrieval_context", "metadata")
"""`save_cases` always writes these, and only a table that has them all is unescaped."""

Records = Iterator[tuple[str, list[str]]]


class _Header(NamedTuple):
    matches: int
    width: int
    position: int


def _find_header(top: list[list[str]], keys: set[str]) -> _Header:
    """The first row with two known names, else with one, else the first that is no title."""
    found, widest = [], 0
    for position, cells in enumerate(top):
        if filled := [cell for cell in cells if cell.strip()]:
            matches = min(2, sum(name_key(cell[:200]) in keys for cell in filled))
            if matches == 1 and widest >= max(2, len(filled) - 1):
                matches = 0  # Below a full row, one such word is data.
            found.append(_Header(matches, len(filled), position))
            widest = max(widest, len(filled))
    wide = 2 * sum(row.width > 1 for row in found) > len(found)
    return max(found, key=lambda h: (h.matches, wide and h.width > 1), default=_Header(0, 0, 0))


def _table(records: Records) -> Rows:
    """Rows from records, of which the first is the header."""
    place, header = next(records, ("", []))
    names = [cell.strip() or f"column {number}" for number, cell in enumerate(header, 1)]
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise InputError(f"{place}: two columns are named {twice!r}. Rename one.")
    named = max((number for number, cell in enumerate(header, 1) if cell.strip()), default=0)
    escaped = all(name in names for name in SAVED_COLUMNS)
    filled = (
        (at, cells) for at, cells in records if any(map(str.strip, cells)) and cells != header
    )
    for place, cells in _unbroken(filled, names[:named]):
        if any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"{place}, after column {names[-1]!r}: {len(cells)} cells under a header of "
                f"{len(names)}. Put quotes around text that holds the separator."
            )
        yield (
            place,
            {
                name: (unescape_cell(cell) if escaped else cell) if cell else None
                for name, title, cell in zip(names, header, chain(cells, repeat("")), strict=False)
                if title or cell
            },
        )


def _unbroken(records: Records, names: list[str]) -> Records:
    """A row may leave off empty cells at its end, unless it looks like a piece of a broken one."""
    among_full_rows = False
    for short, group in groupby(records, lambda record: len(record[1]) < len(names)):
        if not short:
            among_full_rows = True
            yield from group
            continue
        top = list(islice(group, len(names)))
        joined = 1 + sum(len(cells) - 1 for _, cells in top)
        for place, cells in chain(top, group):
            if len(cells) == 1 or (among_full_rows and joined == len(names)):
                raise InputError(
                    f"{place}, column {names[len(cells)]!r}: the row ends before this column. "
                    "Add the missing separator, or put quotes around text with line breaks."
                )
            yield place, cells


@cache
def _csv() -> Any:
    """A private copy of the standard parser, whose limit on cells is otherwise process-wide."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE)
    return module


def delimited_rows(file: Path, encoding: str, keys: set[str]) -> Rows:
    def top(separator: str) -> list[list[str]]:
        found: list[list[str]] = []
        reader = _csv().reader(read_lines(file, encoding), delimiter=separator)
        with suppress(_csv().Error):
            found.extend(islice(reader, HEADER_WITHIN))
        return [[] if re.fullmatch("sep=.?", "".join(cells)) else cells for cells in found]

    tops = {mark: top(mark) for mark in ("\t,;|" if file.suffix.lower() == ".tsv" else ",;\t|")}
    headers = {mark: _find_header(rows, keys) for mark, rows in tops.items()}
    ranks = {mark: (h.matches, h.width > 1, -h.position, h.width) for mark, h in headers.items()}
    separator = max(ranks, key=ranks.__getitem__)
    start = headers[separator].position
    header = tops[separator][start] if tops[separator] else []
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])

    def records() -> Records:
        lines = read_lines(file, encoding)
        titles = _csv().reader(lines, delimiter=separator)
        row = sum(1 for _ in islice(titles, start)) + 1
        line = first = titles.line_num + 1
        reader = _csv().reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced)
        while True:
            place = f"{file}, row {row}" if row == line else f"{file}, row {row} (line {line})"
            try:
                yield place, next(reader)
            except StopIteration:
                return
            except _csv().Error as error:
                raise InputError(
                    f"{place}: a quoted cell is not closed properly ({error}). "
                    'Inside quotes, write a quote as "".'
                ) from None
            row, line = row + 1, first + reader.line_num

    return _table(records())


def _shown(value: Any) -> str:
    """A workbook's cell as text, without the `.0` and `00:00:00` that storing it adds."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(getattr(value, "value", value))  # An error cell has a value such as #N/A.


def workbook_rows(file: Path, sheet: str | None, keys: set[str]) -> Rows:
    import zipfile

    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    def records(name: str) -> Records:
        page = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Iterator[Any] = page.iter_rows(preserve_errors=True)
        for number, cells in enumerate(rows, 1):
            yield f"{file}, sheet {name!r}, row {number}", [_shown(cell) for cell in cells]

    try:
        with zipfile.ZipFile(file) as archive:
            check_size(file, sum(part.file_size for part in archive.infolist()), whole=True)
        with load_workbook(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"{file} has no sheet {sheet!r}, only {book.sheet_names}.")
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            tables, matching = {}, []
            for name in shown if sheet is None else [sheet]:
                top = list(islice(rest := records(name), HEADER_WITHIN))
                header = _find_header([cells for _, cells in top], keys)
                if header.width:
                    tables[name] = chain(top[header.position :], rest)
                if header.matches:
                    matching.append(name)
            if len(names := matching or list(tables)) > 1:
                raise InputError(
                    f"{file} has several tables: {names}. Name one with --sheet or sheet=."
                )
            if names:
                yield from _table(tables[names[0]])
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: damaged, locked, too large or not xlsx ({error}).") from None
