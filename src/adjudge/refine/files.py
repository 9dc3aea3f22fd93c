"""Normalized claims as a file: one row a post."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from adjudge._internal.serialize import to_json
from adjudge.errors import InputError
from adjudge.report.data import TableWriter
from adjudge.report.file import FileWriter
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult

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


class _Table(TableWriter):
    columns = COLUMNS

    def write(self, result: TestResult) -> None:
        self.write_row(claim_row(result).values())


class _Lines(FileWriter):
    def write(self, result: TestResult) -> None:
        self.file.write(to_json(claim_row(result)) + b"\n")


class _Array(FileWriter):
    _separator = b"[\n"

    def write(self, result: TestResult) -> None:
        self.file.write(self._separator + to_json(claim_row(result)))
        self._separator = b",\n"

    def finish(self, run: EvaluationResult) -> None:
        self.file.write(b"\n]\n")


def claims_writer(path: Path) -> FileWriter:
    kinds = {".csv": _Table, ".json": _Array, ".jsonl": _Lines}
    if path.suffix.lower() not in kinds:
        raise InputError(f"Can't write {path}: end its name with one of {', '.join(kinds)}.")
    return kinds[path.suffix.lower()](path)
