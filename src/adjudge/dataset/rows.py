"""The one reader of files: rows as dicts, each with its place."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from adjudge._internal.literals import name_key
from adjudge.dataset.cells import Rows
from adjudge.dataset.decoding import check_size, detect_encoding, read_lines
from adjudge.dataset.formats import ENDINGS, FORMATS, InputFile
from adjudge.errors import InputError

StrPath = str | os.PathLike[str]


def read_rows(
    path: StrPath,
    known: Iterable[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Rows:
    """Yield `(place, row)` for each row of a file. A table's cells are text, or `None` where empty.

    Args:
        path: A file in any format of `load_cases`.
        known: Names of columns to expect, which tell the header from a title above it.
        sheet: The sheet of a workbook that has several tables.
        encoding: Of a text file, where it can't be detected.
    """
    file, keys = Path(path).expanduser(), {name_key(name) for name in known}
    suffix = file.suffix.lower()
    try:
        if not file.is_file():
            raise InputError(f"{file}: {'not a file' if file.exists() else 'no such file'}.")
        if (name := next((n for n, ends in FORMATS.items() if suffix in ends), None)) is None:
            raise InputError(f"{file}: the name must end in one of {ENDINGS}.")
        check_size(file, file.stat().st_size, whole=False)
        reader = import_module(f"adjudge.dataset.formats.{name}")
        yield from reader.read(InputFile(file, keys, sheet, encoding))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from error


def read_text(path: StrPath) -> str:
    """Read a whole text file, detecting its encoding as for a file of cases.

    Args:
        path: The file.
    """
    file = Path(path).expanduser()
    try:
        check_size(file, file.stat().st_size, whole=True)
        return "".join(read_lines(file, detect_encoding(file)))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from error
