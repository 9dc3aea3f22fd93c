"""Normalized claims as a file: one row a post."""

from __future__ import annotations

import codecs
import csv
from pathlib import Path
from typing import Any

from adjudge.dataset.cells import escape_cell
from adjudge.errors import InputError
from adjudge.report.file import FileWriter
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.serialize import to_json
from adjudge.values import to_text

COLUMNS = ("id", "post", "claim", "score", "passed", "error", "reference", "meteor", "history")


def claim_row(result: TestResult) -> dict[str, Any]:
    notes = result.metadata
    meteor = next((data.score for data in result.metrics_data if data.name == "METEOR"), None)
    cells = (
        *(result.id, result.input, result.actual_output, notes["refinement_score"]),
        *(result.success, notes["refinement_error"], result.expected_output, meteor),
        notes["refinement_history"],
    )
    return dict(zip(COLUMNS, cells, strict=True))


class _Table(FileWriter):
    def start(self, run: EvaluationResult) -> None:
        self._rows = csv.writer(codecs.getwriter("utf-8-sig")(self.file, "replace"))
        self._rows.writerow(COLUMNS)

    def add(self, result: TestResult) -> None:
        cells = claim_row(result).values()
        self._rows.writerow("" if cell is None else escape_cell(to_text(cell)) for cell in cells)


class _Lines(FileWriter):
    def add(self, result: TestResult) -> None:
        self.file.write(to_json(claim_row(result)) + b"\n")


class _Array(FileWriter):
    _separator = b"[\n"

    def add(self, result: TestResult) -> None:
        self.file.write(self._separator + to_json(claim_row(result)))
        self._separator = b",\n"

    def finish(self, run: EvaluationResult) -> None:
        self.file.write(b"\n]\n")


def claims_writer(path: Path) -> FileWriter:
    kinds = {".csv": _Table, ".json": _Array, ".jsonl": _Lines}
    if path.suffix.lower() not in kinds:
        raise InputError(f"Can't write {path}: end its name with one of {', '.join(kinds)}.")
    return kinds[path.suffix.lower()](path)
