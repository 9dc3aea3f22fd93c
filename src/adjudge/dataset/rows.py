"""The one reader of files: rows as dicts, each with its place."""

from __future__ import annotations

import importlib.util
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from adjudge.dataset.cells import name_key, parse_json, unescape_cell
from adjudge.errors import InputError

MAX_STREAMED_BYTES = 4 * 2**30
MAX_LOADED_BYTES = 512 * 2**20
MAX_LINE = 50_000_000
HEADER_WITHIN = 30
SAVED_COLUMNS = ("context", "retrieval_context", "metadata")
"""`save_cases` always writes these, and only a table that has them all is unescaped."""

StrPath = str | os.PathLike[str]
Rows = Iterator[tuple[str, dict[str, Any]]]
Records = Iterator[tuple[str, list[str]]]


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
        _check_size(file, file.stat().st_size, whole=suffix in (".json", ".xlsx"))
        if suffix in (".csv", ".tsv", ".txt"):
            yield from _delimited(file, encoding or _encoding(file), keys)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            yield from _json(file, encoding or _encoding(file), keys)
        elif suffix == ".xlsx":
            yield from _workbook(file, sheet, keys)
        else:
            raise InputError(f"{file}: the name must end in .csv, .tsv, .xlsx, .json or .jsonl.")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from error


def read_text(path: StrPath) -> str:
    """A whole text file, decoded as files of cases are."""
    file = Path(path).expanduser()
    try:
        _check_size(file, file.stat().st_size, whole=True)
        return "".join(_lines(file, _encoding(file)))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from error


def _check_size(file: Path, size: int, *, whole: bool) -> None:
    if size > (limit := MAX_LOADED_BYTES if whole else MAX_STREAMED_BYTES):
        raise InputError(f"{file} holds {size:,} bytes; the limit is {limit // 2**20:,} MiB.")


def _encoding(file: Path) -> str:
    """Judged from the first stretch that is not plain ASCII, however far in that is."""
    with file.open("rb") as stream:
        while (sample := bytearray(stream.read(2**16))) and sample.isascii():
            pass
        while not sample[-2:].isascii() and (more := stream.read(2)):  # End on a whole character.
            sample += more
    # The library takes some valid UTF-8 for cp1252. A stray byte is reported later, by its line.
    text = sample.decode(errors="ignore")
    valid = len(text.encode())
    if valid - len(text) >= len(sample) - valid:
        return "utf-8"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=["utf_16", "utf_32", "cp1252"], threshold=0.6).best()
    if match is None:
        raise InputError(f"{file}: not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return match.encoding


def _lines(file: Path, encoding: str) -> Iterator[str]:
    try:
        with file.open(encoding=encoding, errors="surrogateescape", newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE and file.suffix.lower() != ".json":
                    raise InputError(f"{file}, line {number}: over {MAX_LINE:,} characters long.")
                if not line.isascii():
                    line.encode()  # Fails on the bytes that did not decode.
                    line = line.removeprefix("\ufeff") if number == 1 else line
                yield line
    except UnicodeEncodeError:
        raise InputError(f"{file}, line {number}: not {encoding} text. Save it as UTF-8.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file}: can't be read as {encoding}: {error}.") from None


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
    for place, cells in records:
        if not any(map(str.strip, cells)) or cells == header:
            continue
        if len(cells) < named:
            raise InputError(
                f"{place}, column {names[len(cells)]!r}: the row ends before this column. "
                "Add the missing separator, or put quotes around text with line breaks."
            )
        if any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"{place}, after column {names[-1]!r}: {len(cells)} cells under a header of "
                f"{len(names)}. Put quotes around text that holds the separator."
            )
        yield (
            place,
            {
                name: (unescape_cell(cell) if escaped else cell) if cell else None
                for name, title, cell in zip(names, header, cells, strict=False)
                if title or cell
            },
        )


@cache
def _csv() -> Any:
    """A private copy of the standard parser, whose limit on cells is otherwise process-wide."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE)
    return module


def _delimited(file: Path, encoding: str, keys: set[str]) -> Rows:
    def top(separator: str) -> list[list[str]]:
        found: list[list[str]] = []
        reader = _csv().reader(_lines(file, encoding), delimiter=separator)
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
        lines = _lines(file, encoding)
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


def _workbook(file: Path, sheet: str | None, keys: set[str]) -> Rows:
    import zipfile

    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    def records(name: str) -> Records:
        page = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Iterator[Any] = page.iter_rows(preserve_errors=True)
        for number, cells in enumerate(rows, 1):
            yield f"{file}, sheet {name!r}, row {number}", [_shown(cell) for cell in cells]

    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(file, sum(part.file_size for part in archive.infolist()), whole=True)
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
                raise InputError(f"{file} has several tables: {names}. Keep one, or give `sheet`.")
            if names:
                yield from _table(tables[names[0]])
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: damaged, locked, too large or not xlsx ({error}).") from None


def _bad_json(place: str, error: ValueError) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        return InputError(f"{place}, column {error.colno}: not valid JSON ({error.msg}).")
    return InputError(f"{place}: {error}")


def _object(place: str, row: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(row, dict):
        raise InputError(f"{place}: expected a JSON object, not {row!r:.60}.")
    return place, row


def _json_lines(file: Path, encoding: str) -> Rows:
    for number, line in enumerate(_lines(file, encoding), 1):
        if line := line.rstrip():
            place = f"{file}, line {number}"
            try:
                row = parse_json(line)
            except ValueError as error:
                raise _bad_json(place, error) from None
            yield _object(place, row)


def _json(file: Path, encoding: str, keys: set[str]) -> Rows:
    first = next(filter(str.strip, _lines(file, encoding)), "").strip()
    if file.suffix.lower() != ".json" and first != "{" and not first.startswith("["):
        return _json_lines(file, encoding)
    _check_size(file, file.stat().st_size, whole=True)
    text = "".join(_lines(file, encoding))
    try:
        data = parse_json(text) if text.strip() else []
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            return _json_lines(file, encoding)  # What Hugging Face's `to_json` writes.
        raise _bad_json(f"{file}, line {error.lineno}", error) from None
    except ValueError as error:
        raise _bad_json(str(file), error) from None
    rows = data if isinstance(data, list) else _unwrap(*_object(str(file), data), keys)
    return (_object(f"{file}, item {number}", row) for number, row in enumerate(rows, 1))


def _unwrap(place: str, data: dict[str, Any], keys: set[str]) -> list[Any]:
    """The rows in a JSON object: a list under some name, a list for each column, or itself."""
    ours = {name for name in data if name_key(name) in keys}
    lists = {name: v for name, v in data.items() if v and isinstance(v, list)}
    records = {name: v for name, v in lists.items() if isinstance(v[0], dict)}
    wrapped = [
        name
        for name, rows in records.items()
        if name not in ours and (not keys or keys.intersection(map(name_key, rows[0])))
    ]
    if len(wrapped) > 1:
        raise InputError(f"{place} has several lists of rows: {wrapped}. Keep one.")
    if wrapped:
        return records[wrapped[0]]
    if data and all(isinstance(column, dict) for column in data.values()):  # pandas's default.
        index = dict.fromkeys(chain.from_iterable(data.values()))
        if all(label.isdigit() for label in index):
            return [{name: column.get(label) for name, column in data.items()} for label in index]
    if (len(lists) < len(data) and not (ours and ours <= lists.keys())) or ours & records.keys():
        return [data]
    if len({len(column) for column in lists.values()}) > 1:
        sizes = {name: len(column) for name, column in lists.items()}
        raise InputError(f"{place}: the columns differ in length: {sizes}.")
    rows = zip(*lists.values(), strict=True)
    return [data | dict(zip(lists, cells, strict=True)) for cells in rows]
