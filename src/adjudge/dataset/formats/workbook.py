"""Rows from an xlsx workbook, read a row at a time."""

from __future__ import annotations

import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime
from itertools import chain, islice
from typing import Any

from adjudge.dataset.cells import Rows
from adjudge.dataset.decoding import check_size
from adjudge.dataset.formats import InputFile
from adjudge.dataset.formats.tables import HEADER_WITHIN, Records, find_header, table_rows
from adjudge.errors import InputError

MAX_CELLS = 50_000_000
"""Counted to the last cell of each row, since the empty ones before it are read too."""
_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
"""How Excel stores a control character, such as a carriage return."""


def read(source: InputFile) -> Rows:
    from openpyxl import load_workbook

    file = source.file
    try:
        with zipfile.ZipFile(file) as archive:
            check_size(file, sum(part.file_size for part in archive.infolist()), whole=True)
        with warnings.catch_warnings(action="ignore"):  # About styles, which don't matter here.
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield from table_rows(_table(source, book))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets the errors of zip, XML and its own checks through.
        raise InputError(f"{file}: damaged, locked or not xlsx ({error}).") from None


def _table(source: InputFile, book: Any) -> Records:
    """The records of the one sheet that holds a table, from its header on."""
    file, sheet = source.file, source.sheet
    if sheet is not None and sheet not in book.sheetnames:
        raise InputError(f"{file} has no sheet {sheet!r}, only {book.sheetnames}.")
    shown = [page for page in book.worksheets if page.sheet_state == "visible"]
    tables, matching = {}, []
    for page in shown if sheet is None else [book[sheet]]:
        top = list(islice(rest := _records(f"{file}, sheet {page.title!r}", page), HEADER_WITHIN))
        header = find_header([cells for _, cells in top], source.keys)
        if header.width:
            width = max(len(cells) for _, cells in top[header.position :])
            tables[page.title] = _padded(chain(top[header.position :], rest), width)
        if header.matches:
            matching.append(page.title)
    if len(names := matching or list(tables)) > 1:
        raise InputError(f"{file} has several tables: {names}. Name one with --sheet or sheet=.")
    return tables[names[0]] if names else iter(())


def _records(place: str, page: Any) -> Records:
    page.reset_dimensions()  # The size that a file states may be wrong, or swollen by a stray cell.
    count = 0
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        if (count := count + len(values)) > MAX_CELLS:
            raise InputError(f"{place}: over {MAX_CELLS:,} cells. Delete the unused columns.")
        cells = list(map(_shown, values))
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield f"{place}, row {number}", cells


def _padded(records: Records, width: int) -> Records:
    """A sheet doesn't store the empty cells at the end of a row."""
    return ((place, cells + [""] * (width - len(cells))) for place, cells in records)


def _shown(value: Any) -> str:
    """A cell as text, without the `.0` and `00:00:00` that storing it adds."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return _CONTROL.sub(lambda code: chr(int(code[1], 16)), str(value))
