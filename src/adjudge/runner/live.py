"""Call the user's application for a case, and make its reply part of the case."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from adjudge._internal.loop import call, in_thread
from adjudge._internal.threads import following
from adjudge.errors import AdjudgeError, InputError
from adjudge.spans import MAX_SPANS, Recording, Span
from adjudge.test_case import Case, LLMTestCase
from adjudge.usage import Usage

TASK = "The task"
_SUPPLIED = ("actual_output", "retrieval_context", "tools_called", "retrieved_ids", "trace")
_STALE = dict.fromkeys(("actual_output", "tools_called", "retrieved_ids", "trace"))
"""In a golden, these tell what an earlier run did. Its `retrieval_context` may be a given."""
_STALE_NOTES = ("token_cost", "completion_time")
_FIELDS = [field.name for field in dataclasses.fields(LLMTestCase)]


class CaseTask:
    """An application that reads the whole case, and not only its input."""

    takes: Collection[str] = ()
    """Which of a chatbot's arguments reach it, such as `extra_documents`."""

    async def answer(self, case: LLMTestCase) -> Any:
        raise NotImplementedError

    async def __call__(self, text: str) -> Any:
        return await self.answer(LLMTestCase(text))


class Reply(NamedTuple):
    case: Case
    traced: Case
    """The same with the application's spans, for the metrics. The result keeps them elsewhere."""
    latency: float | None = None
    error: Exception | None = None
    culprit: str = TASK
    """Whose error it is."""
    user_usage: Usage | None = None


def as_if_answered(case: LLMTestCase) -> LLMTestCase:
    """For preflight: the case with a stand-in for whatever a task can supply."""
    case = copy.copy(case)
    vars(case).update({name: [] for name in _SUPPLIED}, actual_output="")
    return case


async def ask_application(
    task: Callable[[str], Any], golden: LLMTestCase, recording: Recording, stopped: str | None
) -> Reply:
    """Never raises for the application's sake."""
    golden = copy.copy(golden)
    vars(golden).update(_STALE)
    golden.metadata = {
        k: v for k, v in (golden.metadata or {}).items() if k not in _STALE_NOTES
    } or None
    if stopped:
        return Reply(golden, golden, error=AdjudgeError(stopped))
    started = time.perf_counter()
    try:
        try:
            with following(recording):
                asked = (
                    task.answer(golden) if isinstance(task, CaseTask) else call(task, golden.input)
                )
                value = await _whole(await asked)
        finally:
            latency = recording.latency or time.perf_counter() - started
        case = _answered(golden, recording, value)
    except Exception as error:
        return Reply(golden, golden, latency, error)
    except (SystemExit, asyncio.CancelledError) as error:
        if (current := asyncio.current_task()) and current.cancelling():
            raise
        return Reply(golden, golden, latency, RuntimeError(f"The function raised {error!r}."))
    traced = copy.copy(case)
    if getattr(case, "checks", None):
        traced.metadata = {"completion_time": latency, **(case.metadata or {})}
    traced.trace = case.trace or list(recording.spans) or None
    if traced.trace and not case.trace and (lost := recording.opened - MAX_SPANS) > 0:
        traced.trace.append(Span(id="", name=f"{lost:,} more steps", start=time.time()))
    return Reply(case, traced, latency)


async def _whole(value: Any) -> Any:
    """A streamed reply is read to its end."""
    if isinstance(value, AsyncIterator):
        return "".join([piece async for piece in value])
    return await in_thread("".join, value) if isinstance(value, Iterator) else value


def _answered(golden: LLMTestCase, recording: Recording, value: Any) -> LLMTestCase:
    if recording.stray:
        raise InputError(
            f"`{recording.stray}` ran on a thread that belongs to no case, so it can't be scored. "
            "Use a ThreadPoolExecutor, or start the thread on contextvars.copy_context().run."
        )
    if type(value) is tuple and "actual_output" not in recording.fields and not recording.parts:
        raise InputError(
            "It returned a tuple. To give an answer and its passages, return "
            '{"actual_output": ..., "retrieval_context": ...}.'
        )
    if hasattr(value, "actual_output"):
        value = {name: getattr(value, name, None) for name in _FIELDS}
    elif not isinstance(value, Mapping):
        value = {"actual_output": value}
    elif unknown := [key for key in value if key not in _FIELDS]:
        if "actual_output" not in recording.fields:
            raise InputError(
                f"It returned the key {unknown[0]!r}, which is no field of a case. Use "
                f"{', '.join(_SUPPLIED)} or metadata; structured output goes in actual_output."
            )
        value = {}
    given = {name: item for name, item in value.items() if item is not None} | recording.fields
    if not (given.keys() & _SUPPLIED or recording.parts):
        raise InputError("It returned nothing to score.")
    changes = {
        name: item
        for name, item in given.items()
        if name in _SUPPLIED or (name != "name" and getattr(golden, name) is None)
    }
    if metadata := given.get("metadata"):  # An `id` there would unpair the case from other runs.
        own = {key: item for key, item in metadata.items() if key != "id"}
        changes["metadata"] = own | (golden.metadata or {})
    changes["images"] = [*golden.images, *given.get("images", ())]
    return dataclasses.replace(golden, **changes)
