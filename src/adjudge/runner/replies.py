"""Turn what a task returns, and what its trace shows, into the fields of its case."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

from adjudge._internal.lazy import load
from adjudge._internal.loop import in_thread
from adjudge._internal.values import to_text
from adjudge.errors import AdjudgeError, InputError
from adjudge.runner.preflight import SOURCE_NAME, might_be_context
from adjudge.spans import Recording
from adjudge.test_case import LLMTestCase, Turn
from adjudge.text import shorten
from adjudge.tracing.assembly import with_defaults
from adjudge.transcript import to_tool_calls
from adjudge.transcript.logged import messages_in
from adjudge.transcript.results import result_fields, state_fields
from adjudge.transcript.traces import sources_in

SUPPLIED = ("actual_output", "retrieval_context", "tools_called", "retrieved_ids", "trace")
"""What a task's reply replaces in a golden."""
TRACED_ANSWER = object()
"""Returned in place of a reply, when only the trace can tell what that was."""
_TURN_FIELDS = ("retrieval_context", "tools_called", "metadata")
_FIELDS = [field.name for field in dataclasses.fields(LLMTestCase)]


async def read_out(value: Any) -> Any:
    """Wait for a reply that is still under way, and read a streamed one to its end."""
    if inspect.isawaitable(value):  # Such as LlamaIndex's handler.
        value = await value
    if isinstance(value, AsyncIterator):
        return _joined([piece async for piece in value])
    return _joined(await in_thread(list, value)) if isinstance(value, Iterator) else value


def _joined(pieces: list[Any]) -> Any:
    """Texts are joined, and LangChain's chunks add up to a message, or to a chain's result."""
    if all(isinstance(piece, str) for piece in pieces):
        # A Gradio handler yields the whole reply so far.
        growing = len(set(pieces) - {""}) > 2 and all(map(str.startswith, pieces[1:], pieces))
        return pieces[-1] if growing else "".join(pieces)
    if all(type(piece).__module__.startswith("langchain_core.") for piece in pieces):
        return reduce(add, pieces)
    kind = next(type(piece).__name__ for piece in pieces if not isinstance(piece, str))
    raise InputError(f"It streamed a value of type {kind}. Yield text, or return the result.")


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
    own = {
        name: item for name, item in _returned(value, golden, recording).items() if item is not None
    }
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
    recording.retrieved = "retrieval_context" in given or "retrieval_context" in traced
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
    changes["tools_called"] = with_defaults(to_tool_calls(changes.get("tools_called")), recording)
    if metadata := given.get("metadata"):  # An `id` there would unpair the case from other runs.
        notes = {key: item for key, item in metadata.items() if key != "id"}
        changes["metadata"] = notes | (golden.metadata or {})
    changes["images"] = [*golden.images, *given.get("images", ())]
    return dataclasses.replace(golden, **changes)


def _as_fields(reply: Any) -> Any:
    """A turn or one chat message, as fields or as a list of messages."""
    if hasattr(reply, "role") and hasattr(reply, "retrieval_context"):  # Ours, or DeepEval's.
        turn = reply if isinstance(reply, Turn) else load("adjudge.compat.cases:our_turn")(reply)
        said: Sequence[Any] = [turn]
        reply = {name: getattr(turn, name) for name in _TURN_FIELDS}
        reply["actual_output"] = turn.content
    else:
        reply = [reply] if isinstance(reply, Mapping) and _is_message(reply) else reply
        said = (isinstance(reply, list) and messages_in(reply)) or []
    if said and said[-1].role == "user":
        raise InputError("It returned the user's message, and not the assistant's reply.")
    return reply


def _is_message(reply: Mapping[str, Any]) -> bool:
    return "role" in reply and "actual_output" not in reply and bool(messages_in([reply]))


def _returned(value: Any, golden: LLMTestCase, recording: Recording) -> Mapping[str, Any]:
    """The fields that a task's return value names. A framework's result is an `actual_output`."""
    value = _as_fields(value)
    if type(value) is tuple and "actual_output" not in recording.fields and not recording.parts:
        raise InputError(
            "It returned a tuple. To give an answer and its passages, return "
            '{"answer": ..., "contexts": ...}.'
        )
    if hasattr(value, "actual_output"):
        return {name: getattr(value, name, None) for name in _FIELDS}
    if result_fields(value) is not None or (parts := _parts(value)) is None:
        return {"actual_output": value}
    if all(key in _FIELDS for key in parts):
        return parts
    if "actual_output" in recording.fields:
        return {}
    refuse_error(parts)
    if "actual_output" in map(_field_of, parts):
        return _renamed(parts)
    if state := state_fields(parts, golden.input):
        return state
    raise InputError(
        f"It returned the keys {list(parts)!r:.200}, and none names the answer. Call that one "
        "`answer` or `actual_output`; structured output goes there too."
    )


def _field_of(key: object) -> str | None:
    from adjudge.dataset.columns import field_of  # Most replies need none of the files' readers.

    return field_of(key)


def _parts(value: Any) -> Mapping[str, Any] | None:
    """A dict, or a record with both an answer and a context. Other records are output."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "model_dump"):
        parts = dict(value)
    elif as_dict := getattr(value, "_asdict", None) or getattr(value, "toDict", None):  # DSPy's
        parts = as_dict()
    else:
        return None
    lists = {name: part for name, part in parts.items() if isinstance(part, list | tuple)}
    has_context = "retrieval_context" in map(_field_of, lists) or bool(sources_in(lists))
    has_context = has_context or any(  # Passages, and not file names. `_renamed` asks about them.
        SOURCE_NAME.search(name) and any(might_be_context("", item) for item in part)
        for name, part in lists.items()
    )
    return parts if has_context and "actual_output" in map(_field_of, parts) else None


def _renamed(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that the keys name, as they would in a file. Other keys are left out."""
    fields, keys = sources_in(parts), dict[str, str]()
    for key in parts:
        field = _field_of(key)
        if not field or field not in (*SUPPLIED, "metadata") or (key != field and field in parts):
            continue
        if (other := keys.setdefault(field, key)) != key:
            raise InputError(f"It returned {other!r} and {key!r}, which could each be `{field}`.")
        fields[field] = parts[key]
    if "retrieval_context" not in fields:
        for key, part in parts.items():
            if not _field_of(key) and might_be_context(str(key), part):
                raise InputError(
                    f"It returned {key!r}, which might be the context. If it is, call it "
                    "`contexts`. If not, put it inside `metadata`."
                )
    return fields


def refuse_error(reply: Any) -> None:
    """Some applications report a failure in their reply, and a stream has no other way."""
    if isinstance(reply, Mapping) and reply.get("error"):
        raise AdjudgeError(f"It reported an error: {shorten(to_text(reply['error']))}")
