"""Turn what a task returns, and what its trace shows, into the fields of its case."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from adjudge._internal.loop import in_thread
from adjudge.errors import InputError
from adjudge.spans import Recording
from adjudge.test_case import LLMTestCase
from adjudge.transcript import to_tool_calls
from adjudge.transcript.results import result_fields

SUPPLIED = ("actual_output", "retrieval_context", "tools_called", "retrieved_ids", "trace")
"""What a task's reply replaces in a golden."""
TRACED_ANSWER = object()
"""Returned in place of a reply, when only the trace can tell what that was."""
_FIELDS = [field.name for field in dataclasses.fields(LLMTestCase)]


async def read_out(value: Any) -> Any:
    """Wait for a reply that is still under way, and read a streamed one to its end."""
    if inspect.isawaitable(value):  # Such as LlamaIndex's handler.
        value = await value
    if isinstance(value, AsyncIterator):
        return "".join([piece async for piece in value])
    return await in_thread("".join, value) if isinstance(value, Iterator) else value


def answered(
    golden: LLMTestCase, recording: Recording, value: Any, traced: Mapping[str, Any]
) -> LLMTestCase:
    """The golden with the application's reply.

    Args:
        golden: The case that was asked.
        recording: What the application said of itself. Its fields win.
        value: What the task returned.
        traced: What the trace shows. It fills in only what is still missing.
    """
    if recording.stray:
        raise InputError(
            f"`{recording.stray}` ran on a thread that belongs to no case, so it can't be scored. "
            "Use a ThreadPoolExecutor, or start the thread on contextvars.copy_context().run."
        )
    value = traced.get("actual_output") if value is TRACED_ANSWER else value
    own = {name: item for name, item in _returned(value, recording).items() if item is not None}
    own |= recording.fields
    result = result_fields(own.get("actual_output"))
    if result is not None:
        del own["actual_output"]
        # A result omits the calls of agents within it, and a trace those of untraced tools.
        calls = (fields.get("tools_called") for fields in (result, traced))
        result["tools_called"] = max((c for c in calls if c is not None), key=len, default=None)
    given = {name: item for name, item in (result or {}).items() if item is not None} | own
    if not (given.keys() & SUPPLIED or recording.parts):
        raise InputError("It returned nothing to score.")
    changes = {
        name: item
        for name, item in traced.items()
        if name != "actual_output" and getattr(golden, name) is None
    }
    changes |= {
        name: item
        for name, item in given.items()
        if name in SUPPLIED or (name != "name" and getattr(golden, name) is None)
    }
    changes["tools_called"] = to_tool_calls(changes.get("tools_called"))
    if metadata := given.get("metadata"):  # An `id` there would unpair the case from other runs.
        notes = {key: item for key, item in metadata.items() if key != "id"}
        changes["metadata"] = notes | (golden.metadata or {})
    changes["images"] = [*golden.images, *given.get("images", ())]
    return dataclasses.replace(golden, **changes)


def _returned(value: Any, recording: Recording) -> Mapping[str, Any]:
    """The fields that a task's return value names. A framework's result is an `actual_output`."""
    if type(value) is tuple and "actual_output" not in recording.fields and not recording.parts:
        raise InputError(
            "It returned a tuple. To give an answer and its passages, return "
            '{"actual_output": ..., "retrieval_context": ...}.'
        )
    if hasattr(value, "actual_output"):
        return {name: getattr(value, name, None) for name in _FIELDS}
    if not isinstance(value, Mapping) or result_fields(value) is not None:
        return {"actual_output": value}
    unknown = [key for key in value if key not in _FIELDS]
    if unknown and "actual_output" not in recording.fields:
        raise InputError(
            f"It returned the key {unknown[0]!r}, which is no field of a case. Use "
            f"{', '.join(SUPPLIED)} or metadata; structured output goes in actual_output."
        )
    return {} if unknown else value
