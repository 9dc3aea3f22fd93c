"""The traces that were accepted and are not yet scored. They are on disk, to survive a restart.

Rows pass to and from SQLite as one JSON array. Python gives up the interpreter's lock for each row,
and with a busy metric on another thread, winning it back would cost the sender 5 ms a row.
"""

from __future__ import annotations

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from adjudge._internal.serialize import from_json, to_json
from adjudge.errors import AdjudgeError, InputError
from adjudge.spans import Span
from adjudge.store import database

MAX_TRACES = 100_000
MAX_BYTES = 2**31
MAX_TRACE_BYTES = 20 * 2**20
WAIT_SECONDS = 6
"""Another service's spans may come after the root, as an SDK exports every five seconds."""
ROOTLESS_WAIT_SECONDS = 300
"""Until its root arrives, a trace may be in the middle of a slow step."""
REMEMBERED_SECONDS = 3600
"""For this long after it is scored, a trace that is sent again is ignored."""

_FORMAT = 1
_TABLES = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS traces (
    id TEXT PRIMARY KEY, due REAL NOT NULL, rooted INTEGER NOT NULL, size INTEGER NOT NULL,
    taken INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_due ON traces (taken, due);
CREATE TABLE IF NOT EXISTS spans (trace TEXT, id TEXT, json TEXT NOT NULL, UNIQUE (trace, id));
CREATE TABLE IF NOT EXISTS finished (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_age ON finished (at);
CREATE TABLE IF NOT EXISTS progress (run_id TEXT, results INTEGER, day INTEGER, spent REAL);
INSERT INTO progress SELECT '', 0, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM progress);
PRAGMA user_version = {_FORMAT};
"""
_GIVEN = "(SELECT value FROM json_each(?))"
_NEW_SPANS = """
INSERT INTO spans
SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]')
FROM json_each(?)
"""
_NEW_TRACES = """
INSERT INTO traces
SELECT key, json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'), 0
FROM json_each(?) WHERE true
ON CONFLICT (id) DO UPDATE SET due = excluded.due, rooted = excluded.rooted, size = excluded.size
"""


class QueueFullError(AdjudgeError):
    """No new trace is accepted until some are scored."""


class Trace(NamedTuple):
    id: str
    spans: list[Span]
    too_large: bool


class Progress(NamedTuple):
    """How far scoring has come. It is saved together with the traces that it accounts for."""

    run_id: str
    results: int
    """Of that run. The traces of any later results are still in the queue."""
    day: int
    """In UTC, counted from 1970."""
    spent: float
    """On that day, in US dollars."""


class TraceQueue:
    """One monitor's queue, for use from any thread.

    Args:
        path: Its file. Only one process may have it open.
        max_traces: How many traces may wait.
        wait: Seconds without a new span after which a trace that has its root is finished.
    """

    def __init__(
        self, path: Path, max_traces: int = MAX_TRACES, wait: float = WAIT_SECONDS
    ) -> None:
        self._max_traces, self._wait = max_traces, wait
        self._lock = threading.Lock()
        self.receiving = threading.Lock()
        """Held while a request is read, so that scoring can leave it the CPU."""
        if database.is_locked(path):
            raise InputError(f"A monitor named {path.stem!r} is running here. Give another --name.")
        try:
            with ExitStack() as opened:
                opened.enter_context(closing(database.hold_lock(path)))
                self._db = opened.enter_context(closing(database.connect(path, "rwc")))
                found = self._db.execute("PRAGMA user_version").fetchone()[0]
                database.check_format(found, path, _FORMAT)
                self._db.executescript(_TABLES)
                with self._db as db:  # Senders need time to deliver what they held meanwhile.
                    db.execute("UPDATE traces SET due = ? WHERE NOT rooted", [self._due(False)])
                counts = self._db.execute("SELECT count(*), total(size) FROM traces").fetchone()
                self.waiting: int = counts[0]
                self._bytes: float = counts[1]
                self.close = opened.pop_all().close
        except sqlite3.Error as error:
            raise InputError(f"Can't use the queue {path}: {error}.") from error

    def put(self, traces: Mapping[str, Sequence[Span]]) -> None:
        """Keep all of these spans or none. One that is here already, or too late, is ignored."""
        texts = {id: {s.id: to_json(s).decode() for s in spans} for id, spans in traces.items()}
        ids = json.dumps(list(traces))
        with self._transaction() as db:
            late = {id for (id,) in _select(db, "id", f"finished WHERE id IN {_GIVEN}", ids)}
            rows = _select(db, "id, rooted, size", f"traces WHERE id IN {_GIVEN}", ids)
            known = {id: (rooted, size) for id, rooted, size in rows}
            for id, span_id in _select(db, "trace, id", f"spans WHERE trace IN {_GIVEN}", ids):
                texts[id].pop(span_id, None)
            new = len(traces.keys() - late - known.keys())
            if self._bytes >= MAX_BYTES or (new and self.waiting >= self._max_traces):
                raise QueueFullError(f"The queue is full: {self.waiting:,} traces are waiting.")
            spans, states = [], {}
            for id in (id for id in traces if id not in late):
                rooted, size = known.get(id, (False, 0))
                rooted = rooted or any(span.parent_id is None for span in traces[id])
                for span_id, text in texts[id].items():
                    if size <= MAX_TRACE_BYTES:
                        spans.append((id, span_id, text))
                        size, self._bytes = size + len(text), self._bytes + len(text)
                states[id] = self._due(rooted), rooted, size
            db.execute(_NEW_SPANS, [json.dumps(spans)])
            db.execute(_NEW_TRACES, [json.dumps(states)])
            self.waiting += new

    def take(self, limit: int) -> list[str]:
        """The ids of the oldest finished traces. They stay queued, but are not given again."""
        with self._transaction() as db:
            due = "(SELECT id FROM traces WHERE taken = 0 AND due <= ? ORDER BY due LIMIT ?)"
            ids = [id for (id,) in _select(db, "id", due, time.time(), limit)]
            db.execute(f"UPDATE traces SET taken = 1 WHERE id IN {_GIVEN}", [json.dumps(ids)])
        return ids

    def give_back(self, id: str | None = None) -> None:
        """Offer a trace again. By default, every one that was taken and not finished."""
        with self._transaction() as db:
            db.execute("UPDATE traces SET taken = 0 WHERE taken = 1 AND id = coalesce(?, id)", [id])

    def read(self, id: str) -> Trace:
        with self._transaction() as db:
            rows = _select(db, "rowid, json", "spans WHERE trace = ?", id)
        texts = [text for _, text in sorted(rows)]
        too_large = sum(map(len, texts)) > MAX_TRACE_BYTES
        spans = [from_json(Span, text) for text in (texts[:1] if too_large else texts)]
        return Trace(id, spans, too_large)

    def finish(self, ids: Iterable[str], progress: Progress) -> None:
        """Remove traces whose results are safe in the store, or that need none."""
        now, given = time.time(), json.dumps(list(ids))
        with self._transaction() as db:
            for (size,) in _select(db, "size", f"traces WHERE id IN {_GIVEN}", given):
                self.waiting, self._bytes = self.waiting - 1, self._bytes - size
            db.execute(f"DELETE FROM traces WHERE id IN {_GIVEN}", [given])
            db.execute(f"DELETE FROM spans WHERE trace IN {_GIVEN}", [given])
            db.execute("REPLACE INTO finished SELECT value, ? FROM json_each(?)", (now, given))
            db.execute("DELETE FROM finished WHERE at < ?", [now - REMEMBERED_SECONDS])
            db.execute("UPDATE progress SET run_id = ?, results = ?, day = ?, spent = ?", progress)

    def progress(self) -> Progress:
        with self._transaction() as db:
            return Progress(*db.execute("SELECT * FROM progress").fetchone())

    def _due(self, rooted: bool) -> float:
        return time.time() + (self._wait if rooted else max(self._wait, ROOTLESS_WAIT_SECONDS))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            counts = self.waiting, self._bytes
            try:
                with self._db:
                    yield self._db
            except BaseException:
                self.waiting, self._bytes = counts
                raise


def _select(db: sqlite3.Connection, columns: str, source: str, *values: Any) -> list[list[Any]]:
    sql = f"SELECT json_group_array(json_array({columns})) FROM {source}"
    rows: list[list[Any]] = json.loads(db.execute(sql, values).fetchone()[0])
    return rows
