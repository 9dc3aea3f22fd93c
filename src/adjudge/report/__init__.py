"""A run as a file. The extension names the format."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from adjudge._internal.lazy import load
from adjudge.errors import InputError

if TYPE_CHECKING:
    from adjudge.results import TestResult
    from adjudge.run_record import EvaluationResult, Sink

_WRITERS = {
    ".json": "data:JsonWriter",
    ".jsonl": "data:JsonLinesWriter",
    ".csv": "data:CsvWriter",
    ".html": "html:HtmlWriter",
    ".xml": "junit:JUnitWriter",
    ".md": "markdown:MarkdownWriter",
}
OUTPUT_ENDINGS = ", ".join(_WRITERS)


def writer_for(path: str | PathLike[str]) -> Sink:
    target = _WRITERS.get(Path(path).suffix.lower())
    if target is None:
        raise InputError(f"Can't write {path}: end its name with one of {OUTPUT_ENDINGS}.")
    writer: Sink = load(f"adjudge.report.{target}")(Path(path))
    return writer


def export(run: EvaluationResult, path: str | PathLike[str]) -> None:
    if len(run.test_results) != run.cases.total:
        raise InputError("This run kept no results to export. Give `evaluate` an `output` instead.")
    write(writer_for(path), run, run.test_results)


def write(writer: Sink, run: EvaluationResult, results: Iterable[TestResult]) -> None:
    writer.open(run)
    for result in results:
        writer.add(result)
    writer.close(run)
