"""The base of the file reports."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from adjudge._internal.atomic import atomic_write
from adjudge.errors import OutputError
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult


class FileWriter:
    """A sink that puts its file in place at the end, whole, or raises `OutputError`."""

    file: BinaryIO

    def __init__(self, path: Path) -> None:
        self.path = path
        self._draft = ExitStack()

    def start(self, run: EvaluationResult) -> None:
        """Write what comes before the results."""

    def write(self, result: TestResult) -> None:
        raise NotImplementedError

    def finish(self, run: EvaluationResult) -> None:
        """Write what comes after them."""

    def open(self, run: EvaluationResult) -> None:
        with self._discarding_on_error():
            draft = self._draft.enter_context(atomic_write(self.path))
            self.file = self._draft.enter_context(draft.open("wb"))
            self.start(run)

    def add(self, result: TestResult) -> None:
        with self._discarding_on_error():
            self.write(result)

    def close(self, run: EvaluationResult) -> None:
        if run.stopped and not run.cases.total:  # An older file is worth more than an empty one.
            with suppress(OutputError), self._draft:
                raise OutputError
        else:
            with self._draft:
                self.finish(run)

    @contextmanager
    def _discarding_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with self._draft:
                raise
