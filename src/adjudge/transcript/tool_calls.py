"""A tool call, under the names that providers and frameworks give its parts."""

from __future__ import annotations

from typing import Any

from adjudge._internal.literals import parse_names, parse_object
from adjudge._internal.values import as_text
from adjudge.errors import InputError
from adjudge.test_case import ToolCall
from adjudge.transcript.payloads import as_data, first, keyed, listed, parsed
from adjudge.transcript.typed_calls import typed_calls

CALL_IDS = ("toolcallid", "callid", "tooluseid")
_NAMES = ("name", "toolname", "tool", "functionname")
_ARGUMENTS = (
    *("inputparameters", "arguments", "args", "kwargs", "toolkwargs", "parameters", "params"),
    *("input", "inputs", "toolinput", "toolargs", "toolarguments"),
)
_OUTPUTS = ("output", "result", "tooloutput", "toolresult")
_WRAPPERS = ("toolcall", "function", "custom")
_KNOWN = {*CALL_IDS, *_NAMES, *_ARGUMENTS, *_OUTPUTS, *_WRAPPERS, "defaults"}


def to_tool_calls(value: Any) -> list[ToolCall] | None:
    """Read tool calls from names, objects or text that spells them.

    Args:
        value: One call or a list, in the shape of `ToolCall`, OpenAI, Anthropic or LangChain.
    """
    if value is None:
        return None
    if isinstance(value, str) and value.strip().lower() == "none":
        return []
    items = typed_calls(value) or listed(parse_names(value))
    return [read_call(call)[1] for item in items for call in typed_calls(item) or [item]]


def read_call(call: Any) -> tuple[str | None, ToolCall]:
    """The id by which a result refers to a call, and the call."""
    if isinstance(call, ToolCall):
        return None, call
    if isinstance(call := as_data(parsed(call)), str):
        return None, ToolCall(call)
    given = keyed(parse_object(call))
    for wrapper in _WRAPPERS:
        if isinstance(inner := as_data(given.get(wrapper)), dict):
            given |= keyed(inner)
    if not isinstance(name := first(given, *_NAMES), str):
        raise InputError("A tool call needs a `name`.")
    id = first(given, *CALL_IDS, "id")
    found = [given[key] for key in _ARGUMENTS if given.get(key, "") != ""]
    arguments = next(filter(None, found), found[0] if found else None)
    if arguments is None:
        others = [k for k, v in given.items() if v and isinstance(v, dict) and k not in _KNOWN]
        if others and id is None:
            raise InputError(
                f"Are the arguments of {name!r} in `{others[0]}`? Name it `arguments`."
            )
    else:  # Only a model's own call has an id, and a model may write arguments that don't parse.
        arguments = parse_object(arguments) if id is None else as_arguments(arguments)
    return None if id is None else str(id), ToolCall(
        name,
        as_text("description", given.get("description")),
        as_text("reasoning", given.get("reasoning")),
        first(given, *_OUTPUTS),
        arguments,
        error=as_text("error", given.get("error") or None),
        defaults=as_arguments(given.get("defaults")),
    )


def as_arguments(value: Any) -> dict[str, Any] | None:
    """Arguments by name. Anything but an object is kept as the one argument `input`."""
    data = parsed(value)
    return data if data is None or isinstance(data, dict) else {"input": data}
