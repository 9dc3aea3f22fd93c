"""A person's labels, and the queue that makes some of them a random sample."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from adjudge.errors import InputError
from adjudge.store.stored import StoredRun


@dataclass(frozen=True, slots=True)
class Mark:
    index: int
    good: bool
    """Whether the case's output is right, whatever the judge said."""
    random: bool
    """Whether the random queue chose the case."""


class Marks:
    """The random marks are always the first few of the queue: none can be skipped or taken out."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    def all(self) -> list[Mark]:
        rows = self._stored.query("SELECT idx, good, random FROM marks")
        return [Mark(index, bool(good), bool(random)) for index, good, random in rows]

    def set(self, index: int, good: bool) -> None:
        """Mark a case that a person picked. If it is in the random sample, it stays there."""
        self._stored.query(
            "INSERT INTO marks SELECT idx, :good, 0 FROM cases WHERE idx = :index "
            "ON CONFLICT (idx) DO UPDATE SET good = :good",
            {"index": index, "good": good},
        )

    def clear(self, index: int) -> None:
        if any(mark.random and mark.index == index for mark in self.all()):
            raise InputError("A mark in the random sample can be changed, but not removed.")
        self._stored.query("DELETE FROM marks WHERE idx = ? AND NOT random", [index])

    def sampled(self) -> int:
        count: int = self._stored.query("SELECT count(*) FROM marks WHERE random")[0][0]
        return count

    def offered(self) -> int | None:
        """The queue's next case. One that was marked by hand still comes up in its turn."""
        queue, done = self._queue(), self.sampled()
        return queue[done] if done < len(queue) else None

    def answer(self, index: int, good: bool) -> None:
        if index != self.offered():
            raise InputError("That case is not the next in the random queue.")
        self._stored.query("REPLACE INTO marks VALUES (?, ?, 1)", (index, good))

    def undo(self) -> None:
        """Take back the queue's last answer, so that its case is offered again."""
        if done := self.sampled():
            self._stored.query("DELETE FROM marks WHERE idx = ?", [self._queue()[done - 1]])

    def _queue(self) -> list[int]:
        if self._stored.running:
            raise InputError("The random queue opens when the run has ended.")
        return _shuffled(self._stored)


@lru_cache(maxsize=4)
def _shuffled(stored: StoredRun) -> list[int]:
    """By a hash, which unlike `random.shuffle` gives one order in every version of Python."""
    seed, indexes = stored.run.run_id, [index for (index,) in stored.query("SELECT idx FROM cases")]
    return sorted(indexes, key=lambda index: hashlib.sha256(f"{seed}:{index}".encode()).digest())
