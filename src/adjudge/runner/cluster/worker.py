"""The actor that scores cases. It can't call the driver, so the driver polls it."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future
from functools import partial
from itertools import count
from typing import Any

from adjudge import spans
from adjudge._internal.call_options import using
from adjudge._internal.loop import in_thread
from adjudge.errors import AdjudgeError, describe
from adjudge.metrics._core.base import prepare
from adjudge.metrics._core.definition import definition
from adjudge.models.calling.limits import Limits, within
from adjudge.runner.cluster.payload import unpack
from adjudge.runner.scorer import Scorer
from adjudge.test_case import Case
from adjudge.tracing import flush_traces
from adjudge.usage import Usage


class Worker:
    async def load(self, width: int, contents: tuple[Any, ...]) -> Exception | None:
        """Get ready, or return why not."""
        self._loop = asyncio.get_running_loop()
        self._messages = asyncio.Queue[tuple[int, int | None, Any]]()
        self._request_ids, self._waiting = count(), dict[int, Future[Any]]()
        try:
            metrics, settings, self._options = unpack(self, *contents)
            self._limits = Limits(max_concurrent=width)
            self._scorer = Scorer(metrics, width=width, **settings)
            await prepare(metrics)
        except Exception as error:
            return error if isinstance(error, ModuleNotFoundError) else _portable(error)
        return None

    async def score(self, index: int, case: Case) -> tuple[Any, ...]:
        scorer = self._scorer
        with using(**self._options), within(self._limits):
            result = await scorer.score(index, case)
        defined = {name: definition(metric, name) for name, metric in scorer.span_metrics.items()}
        error = scorer.first_error and _portable(scorer.first_error)
        return result, defined, scorer.task_retrieves, scorer.stopped, error

    async def finish(self) -> None:
        await self._messages.join()
        if spans.opener:
            await in_thread(flush_traces)

    async def stop(self, why: str) -> None:
        self._scorer.stopped = self._scorer.stopped or why

    async def poll(self, handled: int) -> list[tuple[int, int | None, Any]]:
        """Return the pending acquire requests, and the releases, which name no resource."""
        for _ in range(handled):
            self._messages.task_done()
        first = await self._messages.get()
        return [first, *(self._messages.get_nowait() for _ in range(self._messages.qsize()))]

    async def grant(self, request_id: int, outcome: Any) -> None:
        self._waiting.pop(request_id).set_result(outcome)

    async def acquire(self, resource_id: int, request: Any = None) -> tuple[int, Any]:
        request_id = next(self._request_ids)
        waiter = self._waiting[request_id] = Future()
        waiter.set_running_or_notify_cancel()
        self._post(request_id, resource_id, request)
        try:
            outcome = await asyncio.wrap_future(waiter)
        except asyncio.CancelledError:  # The grant will still come, and must be released.
            waiter.add_done_callback(partial(self._release_unused, request_id))
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return request_id, outcome

    def release(self, request_id: int, outcome: Any) -> None:
        self._post(request_id, None, outcome)

    def _release_unused(self, request_id: int, grant: Future[Any]) -> None:
        if not isinstance(grant.result(), Exception):
            self.release(request_id, Usage())

    def _post(self, *message: Any) -> None:
        self._loop.call_soon_threadsafe(self._messages.put_nowait, message)


def _portable(error: Exception) -> Exception:
    """Others' exceptions may not survive pickling."""
    return error if isinstance(error, AdjudgeError) else AdjudgeError(describe(error))
