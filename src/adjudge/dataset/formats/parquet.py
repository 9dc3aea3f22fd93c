"""Rows from Parquet, read a batch at a time."""

from __future__ import annotations

from itertools import chain
from typing import Any

from adjudge.dataset.cells import Rows
from adjudge.dataset.decoding import check_size
from adjudge.dataset.formats import InputFile
from adjudge.errors import InputError, require


def read(source: InputFile) -> Rows:
    require("parquet", "pyarrow")
    import pyarrow.parquet

    file = source.file
    try:
        with file.open("rb") as stream, pyarrow.parquet.ParquetFile(stream) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_size(file, sum(group.total_byte_size for group in groups), whole=False)
            batches = table.iter_batches(batch_size=256, use_threads=False)
            rows = chain.from_iterable(each.to_pylist(maps_as_pydicts="lossy") for each in batches)
            for number, row in enumerate(rows, 1):
                cells = {name: _as_json(cell) for name, cell in row.items()}
                yield f"{file}, row {number}", cells
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise InputError(f"{file}: damaged or not Parquet ({error}).") from None


def _as_json(value: Any) -> Any:
    """Parquet gives each object every key that any row has, so null keys are dropped."""
    if isinstance(value, dict):
        return {str(name): _as_json(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str | int | float | None) else str(value)
