"""Run the models for all callers in the process: one copy of each, and a worker on each core."""

from __future__ import annotations

import asyncio
import os
import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, ClassVar, TypeVar

from adjudge.errors import InputError, JudgeError, describe

if TYPE_CHECKING:
    from adjudge.models.embedded.checkpoint import Checkpoint
    from adjudge.models.embedded.encoder import Encoder, Prediction
    from adjudge.models.embedded.prompts import TextPair

T = TypeVar("T")

_REMEMBERED = 20_000


class Engine:
    """Runs each prompt once, and alone, so that a score never depends on the other cases."""

    _all: ClassVar[dict[tuple[int, int], Engine]] = {}

    @classmethod
    def shared(cls, threads: int) -> Engine:
        key = (os.getpid(), threads)  # A forked child has none of our threads.
        return cls._all.get(key) or cls._all.setdefault(key, cls(threads))

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads, "adjudge-embedded")
        self._lock = threading.Lock()
        self._encoders: dict[Checkpoint, Future[Encoder]] = {}
        self._memo: OrderedDict[tuple[Encoder, TextPair], Future[Prediction]] = OrderedDict()

    async def load(self, checkpoint: Checkpoint) -> Encoder:
        """The model, set up on a thread that an interrupt need not wait for."""
        with self._lock:
            if (loading := self._encoders.get(checkpoint)) is None:
                loading = self._encoders[checkpoint] = _shared_future()
                threading.Thread(target=self._load, args=[checkpoint, loading], daemon=True).start()
        return await _result(loading)

    async def predict(self, checkpoint: Checkpoint, prompt: TextPair) -> Prediction:
        encoder = await self.load(checkpoint)
        # Each caller queues a job of its own, so that cancelling one never affects another.
        return await _result(await _result(self._pool.submit(self._run, encoder, prompt)))

    def _load(self, checkpoint: Checkpoint, loading: Future[Encoder]) -> None:
        try:
            from adjudge.models.embedded.encoder import Encoder

            folder = checkpoint.converted()
            try:
                loading.set_result(Encoder(folder))
            except Exception as error:
                raise InputError(
                    f"Can't load the embedded judge: {error}. Delete {folder} to set it up again."
                ) from error
        except Exception as error:
            del self._encoders[checkpoint]  # The next caller tries again.
            loading.set_exception(error)

    def _run(self, encoder: Encoder, prompt: TextPair) -> Future[Prediction]:
        """Compute a prediction, unless another worker has or is doing so."""
        key = encoder, prompt
        with self._lock:
            if key in self._memo:
                self._memo.move_to_end(key)
                return self._memo[key]
            outcome: Future[Prediction] = self._memo.setdefault(key, _shared_future())
            if len(self._memo) > _REMEMBERED:
                self._memo.popitem(last=False)
        try:
            outcome.set_result(encoder.predict(prompt))
        except Exception as error:
            with self._lock:
                self._memo.pop(key, None)
            outcome.set_exception(JudgeError(f"The embedded judge failed: {describe(error)}"))
        return outcome


def _shared_future() -> Future[T]:
    """A future that none of its waiters can cancel."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    return future


async def _result(future: Future[T]) -> T:
    return future.result() if future.done() else await asyncio.wrap_future(future)
