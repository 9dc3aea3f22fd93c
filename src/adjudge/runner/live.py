"""Call the user's application for a case, and make its reply part of the case."""

from __future__ import annotations

import asyncio
import copy
import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from adjudge._internal.loop import call, in_thread
from adjudge.errors import AdjudgeError
from adjudge.runner.replies import SUPPLIED, answered, read_out
from adjudge.spans import Recording
from adjudge.test_case import Case, LLMTestCase
from adjudge.tracing.assembly import assemble, whole_trace
from adjudge.tracing.instrumentation import running, spans_ended
from adjudge.usage import Usage

_Case = TypeVar("_Case", bound=Case)

TASK = "The task"
_STALE = dict.fromkeys(
    ("actual_output", "interim_outputs", "tools_called", "retrieved_ids", "trace")
)
"""In a golden, these tell what an earlier run did. Its `retrieval_context` may be a given."""
_STALE_NOTES = ("token_cost", "completion_time")


class CaseTask:
    """An application that reads the whole case, and not only its input."""

    takes: Collection[str] = ()
    """Which of a chatbot's arguments reach it, such as `extra_documents`."""

    async def answer(self, case: LLMTestCase) -> Any:
        """Ask the application about one case."""
        raise NotImplementedError

    async def __call__(self, text: str) -> Any:
        return await self.answer(LLMTestCase(text))


class Reply(NamedTuple):
    """What came of asking the application.

    Attributes:
        case: The golden with its answer, as it is stored.
        traced: The same with the application's spans, for the metrics.
        latency: The application's time, or `None` if it was not called.
        error: What went wrong, if anything did.
        culprit: Whose error it is: the task's or the simulated user's.
        user_usage: What the simulated user cost.
    """

    case: Case
    traced: Case
    latency: float | None = None
    error: Exception | None = None
    culprit: str = TASK
    user_usage: Usage | None = None


def as_if_answered(case: LLMTestCase) -> LLMTestCase:
    """For preflight: the case with a stand-in for whatever a task can supply."""
    case = copy.copy(case)
    vars(case).update({name: [] for name in SUPPLIED}, actual_output="")
    case.system_prompt = case.system_prompt or "A trace may show it."
    return case


def without_stale_notes(golden: Case) -> dict[str, Any] | None:
    """Its metadata, without what an earlier run's answer cost."""
    return {k: v for k, v in (golden.metadata or {}).items() if k not in _STALE_NOTES} or None


def timed(case: _Case, latency: float) -> _Case:
    """A copy in which a `latency` check finds the application's time."""
    case = copy.copy(case)
    if case.checks:
        case.metadata = {"completion_time": latency, **(case.metadata or {})}
    return case


async def ask_application(
    task: Callable[[str], Any], golden: LLMTestCase, recording: Recording, stopped: str | None
) -> Reply:
    """Have the application answer a golden. Its failure is returned in the reply, not raised."""
    golden = copy.copy(golden)
    vars(golden).update(_STALE)
    golden.metadata = without_stale_notes(golden)
    if stopped:
        return Reply(golden, golden, error=AdjudgeError(stopped))
    started = time.perf_counter()
    try:
        try:
            with running(recording):
                asked = (
                    task.answer(golden) if isinstance(task, CaseTask) else call(task, golden.input)
                )
                value = await read_out(await asked)
        finally:
            latency = recording.latency or time.perf_counter() - started
            await spans_ended(recording)
            slow = recording.instrumented  # Their messages take time to parse.
            shown = await in_thread(assemble, recording) if slow else assemble(recording)
        case = answered(golden, recording, value, shown)
    except Exception as error:
        return Reply(golden, golden, latency, error)
    except (SystemExit, asyncio.CancelledError) as error:
        if (current := asyncio.current_task()) and current.cancelling():
            raise
        return Reply(golden, golden, latency, RuntimeError(f"The function raised {error!r}."))
    traced = timed(case, latency)
    traced.trace = case.trace or whole_trace(recording)
    return Reply(case, traced, latency)
