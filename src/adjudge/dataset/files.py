"""Load and save files of cases."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, TextIO

from adjudge._internal.atomic import atomic_write
from adjudge._internal.literals import name_key
from adjudge._internal.values import plain, to_text
from adjudge.dataset.cells import SAVED_COLUMNS, Rows, escape_cell
from adjudge.dataset.columns import ALIASES, KNOWN, VERBATIM, Columns, to_case
from adjudge.dataset.exports import with_paths
from adjudge.dataset.rows import StrPath, read_rows
from adjudge.dataset.traces import MARKS, join_traces
from adjudge.errors import InputError
from adjudge.test_case import Case


@dataclass
class CaseFile:
    """A file's cases, read afresh and one at a time whenever it is iterated.

    Args:
        path: The file. Its extension chooses the format.
        columns: Maps a field to its column, or to `None` to leave that field empty.
        sheet: The sheet of a workbook, if several hold cases.
        encoding: The text's encoding. By default it is detected.
    """

    path: StrPath
    columns: Columns | None = None
    _: KW_ONLY
    sheet: str | None = None
    encoding: str | None = None

    def __iter__(self) -> Iterator[Case]:
        return (case for _, case in self.located())

    def located(self) -> Iterator[tuple[str, Case]]:
        """Yield `(place, case)` for each case. A place reads like `cases.csv, row 7`."""
        return ((place, to_case(row, self.columns, place)) for place, row in self.rows())

    def rows(self) -> Rows:
        """Each row as it was read, with its place in the file."""
        unseen = {name_key(name): name for name in (self.columns or {}).values() if name}
        known, row = [*KNOWN, *MARKS, *unseen], None
        rows = read_rows(self.path, known, sheet=self.sheet, encoding=self.encoding)
        for place, row in join_traces(rows):
            if unseen:  # Rows of JSON may differ, so only the end shows that a column is absent.
                for name in with_paths(row, self.columns or {}):
                    unseen.pop(name_key(name), None)
            yield place, row
        if row is None:
            raise InputError(f"{self.path} holds no cases.")
        if unseen:
            name = next(iter(unseen.values()))
            raise InputError(f"{self.path} has no column {name!r}, only {list(row)!r:.300}.")


def load_cases(
    path: StrPath,
    columns: Columns | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> list[Case]:
    """Read the cases in a file: one for each row, or for each trace.

    Args:
        path: A CSV, TSV, xlsx, JSON, JSONL or Parquet file.
        columns: Maps a field to its column, or to `None` to leave that field empty.
        sheet: The sheet of a workbook that has several tables.
        encoding: Of a text file, where it can't be detected.
    """
    return list(CaseFile(path, columns, sheet=sheet, encoding=encoding))


def save_cases(cases: Iterable[Case], path: StrPath) -> None:
    """Write cases to a file that loads back the same. A failure keeps any earlier file.

    Args:
        cases: The cases. They can't have images.
        path: A `.csv`, `.tsv`, `.json` or `.jsonl` file.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".json", ".jsonl"):
        raise InputError(f"{path}: the name must end in .csv, .tsv, .json or .jsonl.")
    with (
        atomic_write(Path(path).expanduser()) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        _write(map(_row, cases), stream, suffix)


def _row(case: Case) -> dict[str, Any]:
    row: dict[str, Any] = plain(case)
    if row.pop("images"):
        raise InputError("A case with images can't be saved: files of cases hold only text.")
    if "context" in row:  # A `context` column on its own would be read as retrieved chunks too.
        row.setdefault("retrieval_context", None)
    row = {name: row[name] for name in ALIASES if name in row}
    with suppress(InputError):
        if plain(to_case(json.loads(to_text(row)))) == plain(case):
            return row
    return row | {name: row.get(name) for name in sorted(VERBATIM)}  # Some text looks like a list.


def _write(rows: Iterable[dict[str, Any]], stream: TextIO, suffix: str) -> None:
    if suffix == ".jsonl":
        stream.writelines(f"{to_text(row)}\n" for row in rows)
    elif suffix == ".json":
        json.dump(list(rows), stream, ensure_ascii=False, indent=2, default=plain)
        stream.write("\n")
    else:
        rows = list(rows)
        used = set(SAVED_COLUMNS).union(*rows)
        names = [name for name in ALIASES if name in used]
        stream.write("\ufeff")  # Without the mark, Excel doesn't read UTF-8.
        writer = csv.writer(stream, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerow(names)
        writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


def _cell(value: Any) -> str:
    """An empty cell is a missing value, so empty text is an apostrophe alone."""
    return "" if value is None else escape_cell(to_text(value)) or "'"
