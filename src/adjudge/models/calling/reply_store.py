"""The SQLite file that holds cached replies."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from adjudge._internal.paths import cache_dir
from adjudge.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "replies.sqlite3"
DAY = 86_400

_PLACES = ("ADJUDGE_CACHE_DIR", "XDG_CACHE_HOME", "HOME")
_REST = 30  # Seconds between tries at a failing cache. A locked one blocks for 5 each time.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    key BLOB PRIMARY KEY, written REAL NOT NULL, lasting INTEGER NOT NULL, reply TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS pruned AS SELECT 0.0 AS at;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def life() -> float:
    """How long a reply is kept, in seconds."""
    days = os.environ.get("ADJUDGE_CACHE_DAYS", "").strip() or "7"
    with contextlib.suppress(ValueError):
        if float(days) >= 0:
            return float(days) * DAY
    raise InputError(f"ADJUDGE_CACHE_DAYS must be a number of days, not {days!r}.")


@lru_cache(maxsize=1)
def _folder(*places: str | None) -> Path:
    """Worked out again only when a variable that sets it changes."""
    return cache_dir()


class ReplyStore:
    """This process's one connection. A store that fails says so once, and misses meanwhile."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._folder: Path | None = None
        self._connection: sqlite3.Connection | None = None
        self._failed: dict[Path, float] = {}
        self._next_pruning = 0.0

    def get(self, key: bytes) -> str | None:
        query = "SELECT reply FROM replies WHERE key = ? AND (lasting OR written > ?)"
        rows = self._attempt(query, (key, time.time() - life()))
        return rows[0][0] if rows else None

    def put(self, key: bytes, reply: str, lasting: bool) -> None:
        query = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)"
        self._attempt(query, (key, time.time(), lasting, reply))

    def _attempt(self, query: str, values: tuple[Any, ...]) -> list[Any]:
        folder = _folder(*map(os.environ.get, _PLACES))
        with self.lock:
            if self._failed and time.time() < self._failed.get(folder, 0) + _REST:
                return []
            try:
                connection = self._connect(folder)
                rows = connection.execute(query, values).fetchall()
                if time.time() > self._next_pruning:
                    self._next_pruning = time.time() + DAY
                    [last] = connection.execute("SELECT at FROM pruned").fetchone()
                    if last < time.time() - DAY:
                        prune(connection)
                return rows
            except (sqlite3.Error, OSError) as error:
                if folder not in self._failed:
                    logging.getLogger("adjudge").warning(
                        "Going on without the reply cache in %s: %s. Set ADJUDGE_CACHE_DIR to "
                        "another folder, or if it is damaged, run `adjudge cache clear`.",
                        *(folder, error),
                    )
                self._failed[folder] = time.time()
                return []

    @contextlib.contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        """The connection, for upkeep. Here errors are raised."""
        with self.lock:
            try:
                yield self._connect(cache_dir())
            finally:
                self.close()

    def _connect(self, folder: Path) -> sqlite3.Connection:
        if self._connection is not None and folder is self._folder:
            return self._connection
        self.close()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / FILE_NAME
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # SQLite gives its side files the same mode.
        connection = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
        try:
            _set_up(connection)
        except BaseException:
            connection.close()
            raise
        self._connection, self._folder, self._next_pruning = connection, folder, 0.0
        return connection

    def close(self) -> None:
        """The caller holds the lock."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _set_up(connection: sqlite3.Connection) -> None:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise sqlite3.NotSupportedError(f"a newer adjudge wrote it, in format {version}")
    connection.execute("PRAGMA synchronous = NORMAL")
    if version == FORMAT_VERSION:
        return
    for wait in (0.01, 0.05, 0.2, 1, None):
        try:  # When processes start together, this fails at once, whatever the time-out.
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if wait is None or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(wait)
    connection.executescript(_TABLES)


def prune(connection: sqlite3.Connection) -> int:
    """Delete expired replies, and say how many."""
    now = time.time()
    connection.execute("UPDATE pruned SET at = ?", (now,))
    query = "DELETE FROM replies WHERE NOT lasting AND written <= ?"
    return connection.execute(query, (now - life(),)).rowcount


store = ReplyStore()


@atexit.register
def _close() -> None:
    with store.lock:
        store.close()


def _before_fork() -> None:
    """SQLite's locks don't survive a fork, so no connection may be open across one."""
    store.lock.acquire()
    store.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=store.lock.release, after_in_child=store.lock.release
    )
