"""The one reader of files: rows as dicts, each with its place."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from adjudge._internal.literals import name_key
from adjudge.dataset.cells import Rows
from adjudge.dataset.decoding import check_size, detect_encoding, read_lines
from adjudge.dataset.json_rows import json_rows
from adjudge.dataset.tables import delimited_rows, workbook_rows
from adjudge.errors import InputError

StrPath = str | os.PathLike[str]


def read_rows(
    path: StrPath,
    known: Iterable[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Rows:
    """Yield `(place, row)`. A table's cells are text, or `None` where empty.

    `known` names columns to expect, which tell the header from a title above it.
    """
    file, keys = Path(path).expanduser(), {name_key(name) for name in known}
    suffix = file.suffix.lower()
    try:
        if not file.is_file():
            raise InputError(f"{file}: {'not a file' if file.exists() else 'no such file'}.")
        check_size(file, file.stat().st_size, whole=suffix in (".json", ".xlsx"))
        if suffix in (".csv", ".tsv", ".txt"):
            yield from delimited_rows(file, encoding or detect_encoding(file), keys)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            yield from json_rows(file, encoding or detect_encoding(file), keys)
        elif suffix == ".xlsx":
            yield from workbook_rows(file, sheet, keys)
        else:
            raise InputError(f"{file}: the name must end in .csv, .tsv, .xlsx, .json or .jsonl.")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from error


def read_text(path: StrPath) -> str:
    """A whole text file, decoded as files of cases are."""
    file = Path(path).expanduser()
    try:
        check_size(file, file.stat().st_size, whole=True)
        return "".join(read_lines(file, detect_encoding(file)))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from error
