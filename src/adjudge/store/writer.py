"""Save a run as its results arrive."""

from __future__ import annotations

import json
import logging
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from adjudge._internal.atomic import atomic_write
from adjudge._internal.git import git_commit
from adjudge._internal.serialize import to_json
from adjudge.analysis.summary import Tally
from adjudge.analysis.table import outline
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.store import database
from adjudge.store.outcome import outcome
from adjudge.store.searched import searched

_COMMIT_SECONDS = 0.25
_COMMIT_BYTES = 2**21
_log = logging.getLogger("adjudge")


class RunWriter:
    """Saves a run in the store as its results arrive, in any order.

    If it can't write, it warns once and saves no more. `save=True` uses one.
    """

    def __init__(self) -> None:
        self.path: Path | None = None
        """The run's file, unless saving failed."""
        self._resources = ExitStack()
        self._mutex = threading.Lock()
        self._closing = threading.Event()
        self._rows = defaultdict[str, list[tuple[Any, ...]]](list)
        self._waiting_bytes = 0
        self._tally = Tally()

    def open(self, run: EvaluationResult) -> None:
        """Make the run's file, and mark the run as running."""
        self._run, self._started = run, time.perf_counter()
        with self._stopping_on_error():
            path = database.make_folder() / f"{run.run_id}{database.SUFFIX}"
            self._resources.callback(database.lock_path(path).unlink, missing_ok=True)
            self._resources.enter_context(closing(database.hold_lock(path)))
            _create(path, run)
            self._connection = self._resources.enter_context(closing(database.connect(path)))
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self.path = path
            threading.Thread(
                target=self._keep_committing, name="adjudge-store", daemon=True
            ).start()

    def add(self, result: TestResult, replaces: bool = False) -> None:
        """Store one result.

        Args:
            result: The result.
            replaces: Whether its case was stored before. The summary then follows at `close`.
        """
        with self._stopping_on_error():
            if not self.path:
                return
            index, rows, text = result.index, self._rows, to_json(result).decode()
            scores = [data.score for data in result.metrics_data if data.score is not None]
            rows["results"].append((index, text))
            rows["cases"].append((index, outcome(result), min(scores, default=None)))
            rows["outlines"].append((index, json.dumps(outline(result), separators=(",", ":"))))
            rows["texts"].append((index, searched(result)))
            if self._run.monitored:
                rows["minutes"].append((index, _minute(result)))
            for data in result.metrics_data:
                rows["scores"].append((data.name, index, outcome(data), data.score))
            if not replaces:
                self._tally.add(result)
            self._waiting_bytes += len(text)
            if self._waiting_bytes > _COMMIT_BYTES:
                self._commit()

    def flush(self) -> bool:
        """Commit now. Returns whether every result so far is saved."""
        with self._stopping_on_error():
            if self._rows:
                self._commit()
        return self.path is not None

    def close(self, run: EvaluationResult) -> None:
        """Store the summary and the verdict, and release the file."""
        self._closing.set()
        with self._stopping_on_error(), self._resources:
            if self.path:
                self._commit(run)
                if not self.path.exists():
                    self._restore(self.path)
                    return
                with suppress(sqlite3.OperationalError):  # Someone is reading it just now.
                    self._connection.execute("PRAGMA journal_mode = DELETE")

    def _restore(self, path: Path) -> None:
        """The file was removed during the run, but the open connection still has all of it."""
        database.make_folder()
        for leftover in ("-wal", "-shm"):
            Path(f"{path}{leftover}").unlink(missing_ok=True)
        with atomic_write(path) as draft, closing(database.connect(draft)) as copy:
            self._connection.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        _log.warning("%s was removed during the run, and has been written again.", path)

    def _keep_committing(self) -> None:
        while not self._closing.wait(_COMMIT_SECONDS):
            self.flush()

    def _commit(self, final: EvaluationResult | None = None) -> None:
        """The summary goes with the rows, so the two agree wherever the process is killed."""
        elapsed = time.perf_counter() - self._started
        run = final or self._tally.onto(replace(self._run, duration=elapsed))
        with self._connection as connection:
            for table, rows in self._rows.items():
                slots = ", ".join("?" * len(rows[0]))
                connection.executemany(f"REPLACE INTO {table} VALUES ({slots})", rows)
            connection.execute("UPDATE run SET json = ?, closed = ?", (_header(run), bool(final)))
        self._rows.clear()
        self._waiting_bytes = 0

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        with self._mutex:
            try:
                yield
            except (sqlite3.Error, OSError, ValueError) as error:
                _log.warning(
                    "Going on without saving this run in %s: %s. ADJUDGE_HOME names the folder.",
                    *(database.runs_dir().parent, error),
                )
                self.path = None
                self._rows.clear()
                self._closing.set()
                with suppress(OSError):
                    self._resources.close()


def _create(path: Path, run: EvaluationResult) -> None:
    """No reader meets a file without tables."""
    with atomic_write(path) as draft, closing(database.connect(draft)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {database.TABLES}")
        with connection:
            connection.execute("INSERT INTO run VALUES (?, ?, 0)", (_header(run), git_commit()))
        connection.execute("PRAGMA journal_mode = WAL")


def _minute(result: TestResult) -> int:
    """When a trace began, in minutes since the epoch. A clock that is ahead or unset gives now."""
    spans = getattr(result.test_case, "trace", None) or ()
    start = min((span.start for span in spans if span.start > 0), default=time.time())
    return int(min(start, time.time()) // 60)


def _header(run: EvaluationResult) -> str:
    return to_json(replace(run, test_results=[])).decode()
