"""The file formats. To add one, write a module with `read(source)` and list it in `FORMATS`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from adjudge.dataset.decoding import detect_encoding

FORMATS = {
    "delimited": (".csv", ".tsv", ".txt"),
    "workbook": (".xlsx",),
    "json_rows": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet",),
}
"""Each module of this package that reads files, and how their names end."""

ENDINGS = ", ".join(ending for endings in FORMATS.values() for ending in endings)


@dataclass(frozen=True)
class InputFile:
    """A file to read, and what the user said about it."""

    file: Path
    keys: set[str]
    """The `name_key` of each column to expect, by which a header is told from a title."""
    sheet: str | None
    encoding: str | None

    def text_encoding(self) -> str:
        return self.encoding or detect_encoding(self.file)
