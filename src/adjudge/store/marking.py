"""A person's labels, and the queue that makes some of them a random sample."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from adjudge.errors import InputError
from adjudge.store import database
from adjudge.store.stored import StoredRun

# Marks made by hand on cases of the random sample, kept for `undo`.
_COVERED = "CREATE TABLE IF NOT EXISTS covered_marks (idx INTEGER PRIMARY KEY, good INTEGER)"
_KEEP = "REPLACE INTO covered_marks SELECT idx, good FROM marks WHERE idx = ?"


@dataclass(frozen=True, slots=True)
class Mark:
    """A person's verdict on a case, made in the viewer.

    Attributes:
        index: The case's position in its run.
        good: Whether the case's output is right, whatever the judge said.
        random: Whether the random queue chose the case.
    """

    index: int
    good: bool
    random: bool


class StaleMarkError(InputError):
    """The marks are no longer as the caller saw them, so nothing was changed."""


class Marks:
    """The random marks are always the first few of the queue: none can be skipped or taken out."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def all(self) -> list[Mark]:
        rows = self._stored.query("SELECT idx, good, random FROM marks")
        return [Mark(index, bool(good), bool(random)) for index, good, random in rows]

    def set(self, index: int, good: bool) -> None:
        """Mark a case that a person picked. If it is in the random sample, it stays there."""
        with self._changing() as connection:
            connection.execute(
                "INSERT INTO marks SELECT idx, :good, 0 FROM cases WHERE idx = :index "
                "ON CONFLICT (idx) DO UPDATE SET good = :good",
                {"index": index, "good": good},
            )
            connection.execute(f"{_KEEP} AND random", [index])

    def clear(self, index: int, good: bool) -> None:
        """Remove a mark that a person picked, if it is still `good`."""
        with self._changing() as connection:
            if Mark(index, good, True) in (marks := self.all()):
                raise InputError("A mark in the random sample can be changed, but not removed.")
            if Mark(index, good, False) not in marks:
                raise StaleMarkError("That mark has changed since it was shown.")
            connection.execute("DELETE FROM marks WHERE idx = ?", [index])

    def sampled(self) -> int:
        count: int = self._stored.query("SELECT count(*) FROM marks WHERE random")[0][0]
        return count

    def offered(self) -> int | None:
        """The queue's next case. One that was marked by hand still comes up in its turn."""
        queue, done = self._queue(), self.sampled()
        return queue[done] if done < len(queue) else None

    def last(self) -> Mark | None:
        """The queue's latest answer."""
        answers = {mark.index: mark for mark in self.all() if mark.random}
        return answers[self._queue()[len(answers) - 1]] if answers else None

    def answer(self, index: int, good: bool) -> None:
        with self._changing() as connection:
            if index != self.offered():
                raise StaleMarkError("That case is not the next in the random queue.")
            connection.execute(_KEEP, [index])
            connection.execute("REPLACE INTO marks VALUES (?, ?, 1)", (index, good))

    def undo(self, index: int, good: bool) -> None:
        """Take back this answer, if it is the queue's latest. A mark made by hand comes back."""
        with self._changing() as connection:
            if self.last() != Mark(index, good, True):
                raise StaleMarkError("That is not the latest answer in the random queue.")
            for statement in (
                "DELETE FROM marks WHERE idx = ?",
                "INSERT INTO marks SELECT idx, good, 0 FROM covered_marks WHERE idx = ?",
                "DELETE FROM covered_marks WHERE idx = ?",
            ):
                connection.execute(statement, [index])

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock from the check to the change: two tabs may act at once."""
        with database.opened(self._stored.path) as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(_COVERED)
            yield connection

    def _queue(self) -> list[int]:
        if self._stored.running:
            raise InputError("The random queue opens when the run has ended.")
        return _shuffled(self._stored)


@lru_cache(maxsize=4)
def _shuffled(stored: StoredRun) -> list[int]:
    """By a hash, which unlike `random.shuffle` gives one order in every version of Python."""
    seed, indexes = stored.run.run_id, [index for (index,) in stored.query("SELECT idx FROM cases")]
    return sorted(indexes, key=lambda index: hashlib.sha256(f"{seed}:{index}".encode()).digest())
