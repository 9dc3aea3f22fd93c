"""Which job holds which line. A job is written down before it is submitted, and its id after."""

from __future__ import annotations

import sqlite3
import time
import uuid
from collections.abc import Collection, Iterable
from typing import NamedTuple

from filelock import AsyncFileLock

from adjudge._internal.paths import home_dir
from adjudge.errors import InputError

FORMAT_VERSION = 1
KEPT = 29 * 86_400
"""For how many seconds providers keep a job's results."""

_TABLES = f"""
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS jobs (label TEXT PRIMARY KEY, written REAL, size INTEGER, ids TEXT);
CREATE TABLE IF NOT EXISTS lines (
    name TEXT PRIMARY KEY, label TEXT REFERENCES jobs ON DELETE CASCADE, used REAL
);
PRAGMA user_version = {FORMAT_VERSION};
"""


class Job(NamedTuple):
    """A batch job: our label for it, when it was recorded, and how many lines it has."""

    label: str
    written: float
    size: int
    ids: str | None
    """The provider's id once it is known, or several that it may be, with spaces between."""


class Journal:
    """The record of batch jobs on disk. It holds digests and ids, and no prompt, reply or key."""

    def __init__(self) -> None:
        self.path = home_dir() / "batches" / "jobs.sqlite3"
        self._opened = time.time()
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.with_name(".gitignore").write_text("*\n", "utf-8")
            self._db = sqlite3.connect(self.path, timeout=60)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise sqlite3.NotSupportedError("a newer adjudge wrote it")
            self._db.executescript(_TABLES)
            with self._db:
                self._db.execute("DELETE FROM jobs WHERE written < ?", (self._opened - KEPT,))
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"Can't keep batch jobs in {self.path}: {error}.") from error

    def lock(self) -> AsyncFileLock:
        """Held from looking lines up to storing their job's id. It ends with its process."""
        return AsyncFileLock(self.path.with_suffix(".lock"))

    def job_of(self, name: str) -> Job | None:
        """The job that holds a line, unless a run that used the line had finished by this one."""
        query = "SELECT jobs.* FROM lines JOIN jobs USING (label) WHERE name = ? AND used > ?"
        row = self._db.execute(query, (name, self._opened)).fetchone()
        return row and Job(*row)

    def ids(self) -> set[str]:
        """The provider's ids of the recorded jobs."""
        return {ids for (ids,) in self._db.execute("SELECT ids FROM jobs")}

    def intend(self, names: Collection[str]) -> Job:
        """Record a job before it is submitted. No run has used its lines, so `used` is infinite."""
        job = Job(uuid.uuid4().hex, time.time(), len(names), None)
        with self._db:
            self._db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", job)
            rows = ((name, job.label, float("inf")) for name in names)
            self._db.executemany("INSERT OR REPLACE INTO lines VALUES (?, ?, ?)", rows)
        return job

    def resolve(self, job: Job, ids: str) -> None:
        """Record a job's id, or with an empty one, forget a job that the provider never took."""
        with self._db:
            self._db.execute("UPDATE jobs SET ids = ? WHERE label = ?", (ids, job.label))
            self._db.execute("DELETE FROM jobs WHERE ids = ''")

    def close(self, used: Iterable[str]) -> None:
        """Mark these lines as used, so that a later run sends them afresh, and close the file."""
        with self._db:
            rows = ((time.time(), name) for name in used)
            self._db.executemany("UPDATE lines SET used = ? WHERE name = ?", rows)
        self._db.close()
