"""The base of the file reports."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from adjudge.errors import InputError
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult


class FileWriter:
    """Writes beside its target and renames at the end, so a crash never spoils an older file."""

    file: BinaryIO

    def __init__(self, path: Path) -> None:
        self.path = path
        self._partial = path.with_name(f"{path.name}.{os.urandom(3).hex()}.partial")

    def start(self, run: EvaluationResult) -> None:
        """Write what comes before the results."""

    def add(self, result: TestResult) -> None:
        raise NotImplementedError

    def finish(self, run: EvaluationResult) -> None:
        """Write what comes after them."""

    def open(self, run: EvaluationResult) -> None:
        if self.path.is_dir():
            raise InputError(f"Can't write {self.path}: it is a folder.")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.file = self._partial.open("wb")
            if self.path.exists():
                shutil.copymode(self.path, self._partial)
        except FileExistsError as error:
            raise InputError(f"Can't write {self.path}: {error.filename} is no folder.") from None
        except OSError as error:
            raise InputError(f"Can't write {self.path}: {error.strerror}.") from error
        self.start(run)

    def close(self, run: EvaluationResult) -> None:
        with self.file:
            self.finish(run)
        if run.stopped and not run.cases.total:
            self._partial.unlink()
        else:
            self._partial.replace(self.path)
