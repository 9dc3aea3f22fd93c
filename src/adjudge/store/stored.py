"""Read one stored run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pydantic_core

from adjudge._internal.serialize import from_json
from adjudge.analysis.table import ScoreTable, outline
from adjudge.errors import InputError
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.store import database

_BATCH = 200


@dataclass(init=False, unsafe_hash=True)
class StoredRun:
    """A run as it stood when it was opened. `run` has its summary, and no results.

    Args:
        path: The run's file. `find_run` finds it by id or name.
    """

    # Two are equal if they hold the same results, so one can be the key of a cache.
    path: Path
    last_index: int
    unfinished: frozenset[int]
    """The indexes below `last_index` that a running run had no result for yet."""
    running: bool
    """Whether it is still being written. Until it ends, a result may be replaced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        alive = database.is_locked(path)  # Asked first: a run that ends meanwhile reads as closed.
        with database.opened(path) as connection:
            connection.execute("BEGIN")  # So that the summary and the indexes agree.
            header, commit, closed, last = connection.execute(
                "SELECT json, git_commit, closed, (SELECT max(idx) FROM results) FROM run"
            ).fetchone()
            self.run = from_json(EvaluationResult, header)
            self.last_index = -1 if last is None else last
            self.unfinished = frozenset()
            if alive and self.run.cases.total <= self.last_index:
                stored = (index for (index,) in connection.execute("SELECT idx FROM cases"))
                self.unfinished = frozenset(range(self.last_index)).difference(stored)
        self.git_commit: str | None = commit
        self.running = alive and not closed
        if not closed:
            why = "It is still running." if alive else "Interrupted."
            self.run = replace(self.run, stopped=why)

    @property
    def id(self) -> str:
        """The run's id."""
        return self.path.stem

    @property
    def state(self) -> str:
        """`running`, `interrupted` or `finished`."""
        return "running" if self.running else "interrupted" if self.run.stopped else "finished"

    @property
    def has_outlines(self) -> bool:
        """Whether it has the table that speeds up comparisons. Runs stored by 0.1.0 don't."""
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = 'outlines'"))

    def query(self, sql: str, values: Any = ()) -> list[Any]:
        """Run a query on the run's database, and return its rows.

        Args:
            sql: The query.
            values: The values of its placeholders.
        """
        with database.opened(self.path) as connection:
            return connection.execute(sql, values).fetchall()

    def results(self) -> Iterator[TestResult]:
        """Yield the results in input order, reading a few at a time."""
        return (from_json(TestResult, text) for text in self.records())

    def records(self) -> Iterator[str]:
        """Yield each result's JSON. A few are read at a time, and no lock is held between."""
        sql = f"SELECT * FROM results WHERE idx > ? AND idx <= ? ORDER BY idx LIMIT {_BATCH}"
        after = -1
        while rows := self.query(sql, (after, self.last_index)):
            after = rows[-1][0]
            yield from (text for index, text in rows if index not in self.unfinished)

    def table(self) -> ScoreTable:
        """Return the scores and the cases' fingerprints, without reading the results."""
        if not self.has_outlines:
            return ScoreTable(self.run, list(map(outline, self.results())), self.pick)
        rows = self.query(
            "SELECT idx, json FROM outlines WHERE idx <= ? ORDER BY idx", [self.last_index]
        )
        texts = (text for index, text in rows if index not in self.unfinished)
        outlines = pydantic_core.from_json(f"[{','.join(texts)}]")
        return ScoreTable(self.run, outlines, self.pick)

    def pick(self, indexes: Iterable[int]) -> list[TestResult]:
        """Read some of the results.

        Args:
            indexes: Their positions, in the order wanted. Those that the run lacks are left out.
        """
        with database.opened(self.path) as connection:
            return [
                from_json(TestResult, text)
                for index in indexes
                if 0 <= index <= self.last_index and index not in self.unfinished
                for (text,) in connection.execute("SELECT json FROM results WHERE idx = ?", [index])
            ]

    def delete(self) -> None:
        """Remove the run from the store, unless it is still running."""
        if self.running:
            raise InputError(f"Run {self.id} is still running.")
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        database.lock_path(self.path).unlink(missing_ok=True)
