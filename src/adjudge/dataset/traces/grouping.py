"""Bring together the spans of each trace, which may lie anywhere in a file."""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, NamedTuple

from adjudge._internal.values import MAX_ITEMS
from adjudge.dataset.cells import Rows
from adjudge.errors import InputError
from adjudge.spans import Span


class Logged(NamedTuple):
    trace_id: str
    span: Span
    notes: Mapping[str, Any] = {}
    """Columns for the trace's case, such as its tags."""


def by_trace(
    rows: Rows, read: Callable[[dict[str, Any]], Iterable[Logged]]
) -> Iterator[tuple[str, list[Span], dict[str, Any]]]:
    """Each trace's place, spans and notes, in the order in which the file first mentions them.

    The spans wait in a temporary database, which SQLite deletes, so memory stays flat.
    """
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as spool:
            spool.execute("PRAGMA journal_mode = OFF")
            spool.execute("CREATE TABLE traces (id TEXT UNIQUE, place BLOB)")
            spool.execute("CREATE TABLE spans (trace TEXT, id TEXT, data BLOB, UNIQUE (trace, id))")
            for place, row in rows:
                try:
                    found = list(read(row))
                except InputError as error:
                    raise InputError(f"{place}: {error}") from None
                ids = dict.fromkeys(each.trace_id for each in found)
                where = pickle.dumps(place)
                spool.executemany(
                    "INSERT OR IGNORE INTO traces VALUES (?, ?)", ((id, where) for id in ids)
                )
                spool.executemany(  # A span that was sent twice counts once.
                    "INSERT OR REPLACE INTO spans VALUES (?, ?, ?)",
                    ((each.trace_id, each.span.id, pickle.dumps(each)) for each in found),
                )
            for id, where in spool.execute("SELECT id, place FROM traces ORDER BY rowid"):
                place = f"{pickle.loads(where)}, trace {id}"
                query = "SELECT data FROM spans WHERE trace = ? LIMIT ?"
                found = [
                    pickle.loads(data) for (data,) in spool.execute(query, (id, MAX_ITEMS + 1))
                ]
                if len(found) > MAX_ITEMS:
                    raise InputError(f"{place}: a trace may have at most {MAX_ITEMS:,} spans.")
                found.sort(key=lambda each: (each.span.start, -each.span.duration))
                notes = {name: value for each in found[::-1] for name, value in each.notes.items()}
                yield place, [each.span for each in found], notes | {"id": id}
    except (sqlite3.Error, UnicodeError) as error:
        raise InputError(f"Can't sort the spans in a temporary file: {error}.") from None


def timing(start: Any, end: Any) -> dict[str, float]:
    """A span's `start` and `duration` from ISO times, which are in UTC unless they say."""

    def seconds(time: Any) -> float:
        try:
            moment = datetime.fromisoformat(str(time).strip('"'))
        except ValueError:
            raise InputError(f"{time!r:.60} is not a time, such as 2025-03-01T09:30:00Z.") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    begun = seconds(start) if start else 0.0
    return {"start": begun, "duration": max(0.0, seconds(end) - begun) if start and end else 0.0}
