"""Reports for programs and spreadsheets: JSON, JSON Lines and CSV."""

from __future__ import annotations

import codecs
import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from adjudge._internal.serialize import to_json
from adjudge._internal.values import to_text
from adjudge.dataset.cells import escape_cell
from adjudge.report.file import FileWriter
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult


class JsonWriter(FileWriter):
    """The shape of `EvaluationResult`. The results come first, so that they can stream."""

    def start(self, run: EvaluationResult) -> None:
        self.file.write(b'{"test_results":[')
        self._separator = b"\n"

    def write(self, result: TestResult) -> None:
        self.file.write(self._separator + to_json(result))
        self._separator = b",\n"

    def finish(self, run: EvaluationResult) -> None:
        rest = to_json(replace(run, test_results=[]), indent=1, exclude={"test_results"})
        self.file.write(b"\n]," + rest.removeprefix(b"{") + b"\n")


class JsonLinesWriter(FileWriter):
    """One `TestResult` a line."""

    def write(self, result: TestResult) -> None:
        self.file.write(to_json(result) + b"\n")


class TableWriter(FileWriter):
    """CSV in which a spreadsheet runs no cell as a formula."""

    columns: ClassVar[Sequence[str]]

    def start(self, run: EvaluationResult) -> None:
        # The byte-order mark is how a spreadsheet knows UTF-8.
        self._rows = csv.writer(codecs.getwriter("utf-8-sig")(self.file, "replace"))
        self._rows.writerow(self.columns)

    def write_row(self, cells: Iterable[object]) -> None:
        self._rows.writerow("" if cell is None else escape_cell(to_text(cell)) for cell in cells)


class CsvWriter(TableWriter):
    """One row for each metric on each case."""

    RESULT = ("status", "score", "threshold", "success", "reason", "error")
    COST = ("evaluation_model", "evaluation_cost")
    CASE = ("input", "actual_output", "expected_output", "metadata")
    VERDICT = ("case_success", "case_failure")
    columns = ("index", "id", "metric", *RESULT, *COST, "offending", *CASE, *VERDICT)

    def write(self, result: TestResult) -> None:
        for data in result.metrics_data:
            row = [
                *(result.index, result.id, data.name),
                *(getattr(data, name) for name in (*self.RESULT, *self.COST)),
                [item.text for item in data.offending] or None,
                *(getattr(result.test_case, name, None) for name in self.CASE),
                *(result.success, result.failure),
            ]
            self.write_row(row)
