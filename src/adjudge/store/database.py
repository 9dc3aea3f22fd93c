"""The file that holds one run. With a file each, writers never wait for one another."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from adjudge._internal.paths import home_dir
from adjudge.errors import InputError

FORMAT_VERSION = 1
SUFFIX = ".sqlite3"

# `results` is the record. `cases`, `scores` and `texts` are narrow copies, to sort and search,
# `outlines` to compare, and `minutes` to chart a monitor's traces. 0.1.0 wrote neither of
# the last two.
TABLES = f"""
BEGIN;
CREATE TABLE run (json TEXT NOT NULL, git_commit TEXT, closed INTEGER NOT NULL);
CREATE TABLE results (idx INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE cases (idx INTEGER PRIMARY KEY, outcome TEXT NOT NULL, score REAL);
CREATE TABLE scores (
    metric TEXT, idx INTEGER, outcome TEXT NOT NULL, score REAL, PRIMARY KEY (metric, idx)
) WITHOUT ROWID;
CREATE TABLE texts (idx INTEGER PRIMARY KEY, folded BLOB NOT NULL);
CREATE TABLE outlines (idx INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE minutes (idx INTEGER PRIMARY KEY, minute INTEGER NOT NULL);
CREATE TABLE marks (idx INTEGER PRIMARY KEY, good INTEGER NOT NULL, random INTEGER NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def runs_dir() -> Path:
    return home_dir() / "runs"


def make_folder(name: str = "runs") -> Path:
    """A folder of the store, which only its owner can read and which git ignores."""
    folder = home_dir() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that ADJUDGE_HOME names may hold the user's own files too.
    ignore = (folder.parent if folder.parent.name == ".adjudge" else folder) / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n", "utf-8")
    return folder


def connect(path: Path, mode: str = "rw", timeout: float = 10) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?mode={mode}", timeout=timeout, uri=True, check_same_thread=False
    )


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A stored run's file. Changes are committed together at the end."""
    try:
        with closing(connect(path)) as connection, connection:
            check_format(connection.execute("PRAGMA user_version").fetchone()[0], path)
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"Can't use the stored run {path}: {error}.") from error


def check_format(found: int, path: Path, known: int = FORMAT_VERSION) -> None:
    if found > known:
        raise InputError(
            f"A newer adjudge wrote {path}, in format {found}; this one reads up to {known}. "
            "Upgrade adjudge to open it."
        )


def lock_path(path: Path) -> Path:
    return path.with_suffix(".lock")


def hold_lock(path: Path) -> sqlite3.Connection:
    """Say that a run is being written. The system lets go however the process ends."""
    lock = connect(lock_path(path), "rwc")
    lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    return lock


def is_locked(path: Path) -> bool:
    try:
        with closing(connect(lock_path(path), "ro", timeout=0)) as lock:
            lock.execute("PRAGMA user_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
