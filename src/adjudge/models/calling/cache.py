"""Validated replies, kept in SQLite, so that no request is paid for twice."""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from adjudge._internal.call_options import current_options
from adjudge._internal.loop import SharedWork
from adjudge._internal.paths import cache_dir
from adjudge.errors import InputError, JudgeError
from adjudge.images import MLLMImage
from adjudge.models.chat import BadReplyError, ChatReply, ChatRequest, billed
from adjudge.models.environment import environment
from adjudge.models.prompting.parse import Reading
from adjudge.models.prompting.schemas import schema_text
from adjudge.usage import Usage

T = TypeVar("T")

FORMAT_VERSION = 1
FILE_NAME = "replies.sqlite3"
DAY = 86_400

_PLACES = ("ADJUDGE_CACHE_DIR", "XDG_CACHE_HOME", "HOME")
_REST = 30  # Seconds between tries at a failing cache. A locked one blocks for 5 each time.
_CACHED = Usage(cached_calls=1)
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
    days = environment("ADJUDGE_CACHE_DAYS") or "7"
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
        folder = _folder(*map(environment, _PLACES))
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
_flights: SharedWork[ChatReply] = SharedWork()


@atexit.register
def _close() -> None:
    with store.lock:
        store.close()


def _before_fork() -> None:
    """SQLite's locks don't survive a fork, so no connection may be open across one."""
    store.lock.acquire()
    store.close()


def _in_child() -> None:
    global _flights
    _flights = SharedWork()
    store.lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=store.lock.release, after_in_child=_in_child
    )


def _encodable(value: object) -> object:
    if isinstance(value, MLLMImage):
        return {"image": value.data() or value.url}
    return dict(value) if hasattr(value, "keys") else repr(value)  # type: ignore[call-overload]


_encode = json.JSONEncoder(separators=(",", ":"), default=_encodable, check_circular=False).encode


def request_key(identity: str, request: ChatRequest, repeat: int) -> bytes:
    """A digest of the endpoint, the whole request and the repeat. No prompt is stored."""
    texts = [part for m in request.messages for part in m.parts if isinstance(part, str)]
    messages = [  # Lengths stand in for the texts, which are slow to write as JSON.
        (m.role, [len(part) if isinstance(part, str) else part for part in m.parts], m.fields)
        for m in request.messages
    ]
    wishes = request.top_logprobs, request.temperature, request.max_tokens
    turn = "lasting" if request.lasting else repeat
    schema = request.schema and schema_text(request.schema)
    frame = _encode((identity, turn, messages, schema, wishes, request.parameters))
    return hashlib.sha256("".join([frame, *texts]).encode(errors="surrogatepass")).digest()


def _dump(reply: ChatReply) -> str:
    fields = reply.text, reply.model, reply.finish, reply.logprobs, reply.tool_calls, reply.notes
    return _encode(fields)


def _load(stored: str) -> ChatReply | None:
    try:
        text, model, finish, logprobs, tool_calls, notes = json.loads(stored)
    except (ValueError, TypeError):
        return None
    return ChatReply(
        text=text,
        model=model,
        finish=finish,
        logprobs=logprobs,
        tool_calls=tuple(tool_calls),
        usage=_CACHED,
        notes=tuple(notes),
    )


async def through_cache(
    identity: str | None,
    request: ChatRequest,
    read: Callable[[ChatReply], T],
    fetch: Callable[[], Awaitable[tuple[T, ChatReply]]],
) -> tuple[T, ChatReply]:
    """A stored reply that `read` accepts, else that of the same call in flight, else a new one."""
    options = current_options()
    if identity is None or not options.cache:
        return await fetch()
    key = request_key(identity, request, options.repeat)
    mine: list[tuple[T, ChatReply]] = []
    started = False

    async def look_up_or_fetch() -> ChatReply:
        nonlocal started
        started = True
        if (stored := store.get(key)) and (reply := _load(stored)):
            with contextlib.suppress(BadReplyError):
                mine.append((read(reply), reply))
                return reply
        value, reply = await fetch()
        mine.append((value, reply))
        if isinstance(value, Reading) and reply.logprobs:
            reply = replace(reply, logprobs=value.logprobs)
        if reply.finish != "length":
            store.put(key, _dump(reply), request.lasting)
        return reply

    while True:
        try:
            reply = await _flights.run((key, options.batch), look_up_or_fetch)
        except JudgeError as error:
            if started:
                raise
            if error.fatal:  # That caller's key or budget, which may not be ours.
                continue
            raise billed(error, Usage()) from error.__cause__
        if mine:
            return mine[0]
        with contextlib.suppress(BadReplyError):
            return read(reply), replace(reply, usage=_CACHED)
