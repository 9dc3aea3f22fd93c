"""Run a model for all callers in the process: one copy, one queue, a worker on each core."""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from adjudge.errors import InputError, JudgeError, describe
from adjudge.models.embedded.checkpoint import Checkpoint
from adjudge.models.embedded.scorer import Scorer

_REMEMBERED = 20_000
_BATCH_TOKENS = 512


@dataclass
class _Job:
    prompt: str
    length: int
    waiters: list[Future[float]] = field(default_factory=list)


class Engine:
    """Scores prompts, oldest first, and each only once.

    A batch holds prompts of one length only. Padding changes int8 rounding enough to move a
    logit by 0.3, so with it a score would depend on which other cases were waiting.
    """

    _all: ClassVar[dict[tuple[int, Checkpoint, int], Engine]] = {}

    @classmethod
    def shared(cls, checkpoint: Checkpoint, threads: int) -> Engine:
        key = (os.getpid(), checkpoint, threads)  # A forked child has none of our threads.
        return cls._all.get(key) or cls._all.setdefault(key, cls(checkpoint, threads))

    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        self._checkpoint, self._threads = checkpoint, threads
        self._changed = threading.Condition()
        self._loading: Future[Scorer] | None = None
        self._memo: OrderedDict[str, float] = OrderedDict()
        self._jobs: dict[str, _Job] = {}
        """Waiting or running."""
        self._waiting: dict[str, _Job] = {}
        self._closed = False

    async def load(self) -> Scorer:
        with self._changed:
            if self._loading is None:
                self._loading = Future()
                self._loading.set_running_or_notify_cancel()  # No one caller can cancel it.
                threading.Thread(target=self._load, args=[self._loading], daemon=True).start()
            loading = self._loading
        return loading.result() if loading.done() else await asyncio.wrap_future(loading)

    async def logits(self, prompts: Sequence[str]) -> tuple[dict[str, float], int]:
        """Each prompt's logit, and how many tokens the prompts hold."""
        scorer = await self.load()
        lengths = {prompt: len(scorer.tokens(prompt)) for prompt in prompts}
        found: dict[str, float] = {}
        pending: dict[str, Future[float]] = {}
        with self._changed:
            for prompt, length in lengths.items():
                if prompt in self._memo:
                    self._memo.move_to_end(prompt)
                    found[prompt] = self._memo[prompt]
                    continue
                if prompt not in self._jobs:
                    self._jobs[prompt] = self._waiting[prompt] = _Job(prompt, length)
                pending[prompt] = Future()
                self._jobs[prompt].waiters.append(pending[prompt])
            self._changed.notify_all()
        try:
            for prompt, future in pending.items():
                found[prompt] = await asyncio.wrap_future(future)
        finally:
            for future in pending.values():
                future.cancel()
        return found, sum(lengths.values())

    def _load(self, loading: Future[Scorer]) -> None:
        try:
            folder = self._checkpoint.converted()
            try:
                scorer = Scorer(folder, self._threads)
            except Exception as error:
                raise InputError(
                    f"Can't load the embedded judge: {error}. Delete {folder} to set it up again."
                ) from error
        except Exception as error:
            self._loading = None  # The next caller tries again.
            loading.set_exception(error)
            return
        workers = [
            threading.Thread(target=self._work, args=[scorer], daemon=True)
            for _ in range(self._threads)
        ]
        for worker in workers:
            worker.start()
        atexit.register(self._close, workers)
        loading.set_result(scorer)

    def _close(self, workers: list[threading.Thread]) -> None:
        """Let running batches end: a thread that leaves C++ during shutdown aborts the process."""
        self._closed = True
        if any(worker.is_alive() for worker in workers):
            with self._changed:
                self._changed.notify_all()
            with suppress(KeyboardInterrupt):
                for worker in workers:
                    worker.join()

    def _take(self) -> list[_Job]:
        """The next batch, or none at exit."""
        with self._changed:
            while not self._closed:
                if not self._waiting:
                    self._changed.wait()
                    continue
                length = next(iter(self._waiting.values())).length
                room = min(_BATCH_TOKENS // length, len(self._waiting) // self._threads) or 1
                batch = []
                for job in [job for job in self._waiting.values() if job.length == length][:room]:
                    del self._waiting[job.prompt]
                    if all(waiter.cancelled() for waiter in job.waiters):
                        del self._jobs[job.prompt]
                    else:
                        batch.append(job)
                if batch:
                    return batch
        return []

    def _work(self, scorer: Scorer) -> None:
        while batch := self._take():
            prompts = [job.prompt for job in batch]
            logits: dict[str, float] = {}
            failure = None
            try:
                logits = dict(zip(prompts, scorer.logits(prompts), strict=True))
            except Exception as error:
                failure = JudgeError(f"The embedded judge failed: {describe(error)}")
            with self._changed:
                self._memo.update(logits)
                while len(self._memo) > _REMEMBERED:
                    self._memo.popitem(last=False)
                for prompt in prompts:
                    del self._jobs[prompt]
            for job in batch:
                for waiter in job.waiters:
                    if not waiter.set_running_or_notify_cancel():
                        continue
                    if failure:
                        waiter.set_exception(failure)
                    else:
                        waiter.set_result(logits[job.prompt])
