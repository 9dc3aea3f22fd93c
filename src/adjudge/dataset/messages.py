"""Turns and tool calls, from our own shape or from OpenAI's."""

from __future__ import annotations

from typing import Any

from adjudge._internal.values import as_text, as_texts
from adjudge.dataset.cells import name_key, parse_cell, parse_names, parse_object
from adjudge.errors import InputError
from adjudge.test_case import ToolCall, Turn

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_ARGUMENTS = ("inputparameters", "arguments", "args", "parameters", "input")


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _tool_call(call: Any) -> ToolCall:
    if isinstance(call, str):
        return ToolCall(call)
    given = parse_object(call)
    if isinstance(given.get("function"), dict):
        given = given | given["function"]
    given = {name_key(str(name)): value for name, value in given.items()}
    if not isinstance(given.get("name"), str):
        raise InputError("A tool call needs a `name`.")
    arguments = next(
        (given[name] for name in _ARGUMENTS if given.get(name) not in (None, "")), None
    )
    return ToolCall(
        given["name"],
        as_text("description", given.get("description")),
        as_text("reasoning", given.get("reasoning")),
        given.get("output"),
        None if arguments is None else parse_object(arguments),
    )


def to_tool_calls(value: Any) -> list[ToolCall] | None:
    return None if value is None else [_tool_call(call) for call in _items(parse_names(value))]


def _text(content: Any) -> str:
    """Content parts as one text. An image or file is only named: it is never opened."""
    if not isinstance(content, list) or not all(
        isinstance(part, dict) and "type" in part for part in content
    ):
        return as_text("content", content) or ""
    if any(str(part["type"]).startswith("tool") for part in content):
        raise InputError("Give tool calls as `tool_calls` or `tools_called`, not as content parts.")
    texts = (part.get("text", part.get("refusal", f"[{part['type']}]")) for part in content)
    return "\n".join(as_texts("content", texts) or ())


def to_turns(value: Any) -> tuple[list[Turn], str | None]:
    """The turns and the system prompt. Tool calls, their results and the reply are one turn."""
    turns: list[Turn] = []
    system: list[str] = []
    waiting: dict[str, list[ToolCall]] = {}
    calling = False
    for number, item in enumerate(_items(parse_cell(value)), 1):
        try:
            given = parse_object(item)
            message = {name: value for name, value in given.items() if value is not None}
            role = str(message.pop("role", "")).lower()
            role, content = _ROLES.get(role, role), _text(message.pop("content", None))
            if role == "system":
                system.append(content)
            elif role == "tool":
                if not (calls := waiting.get(str(message.get("tool_call_id")))):
                    raise InputError("This tool result's `tool_call_id` matches no earlier call.")
                calls.pop(0).output = content
            else:
                if not {"content", "tool_calls", "tools_called"} & given.keys():
                    raise InputError("A message needs `content`.")
                requests = _items(message.pop("tool_calls", []))
                turn = _turn(role, content or message.pop("refusal", ""), message)
                for request in requests:
                    turn.tools_called = [*(turn.tools_called or ()), call := _tool_call(request)]
                    waiting.setdefault(str(parse_object(request).get("id")), []).append(call)
                turns.append(_join(turns.pop(), turn) if calling and role == "assistant" else turn)
                calling = bool(requests)
        except InputError as error:
            raise InputError(f"Message {number}: {error}") from None
    return turns, "\n\n".join(system) or None


def _turn(role: Any, content: str, rest: dict[str, Any]) -> Turn:
    context = parse_cell(rest.pop("retrieval_context", None))
    tools = to_tool_calls(rest.pop("tools_called", None))
    metadata = parse_object(rest.pop("metadata", {})) | rest
    return Turn(role, content, context, tools, metadata or None)


def _join(first: Turn, second: Turn) -> Turn:
    return Turn(
        "assistant",
        "\n\n".join(filter(None, (first.content, second.content))),
        [*(first.retrieval_context or ()), *(second.retrieval_context or ())] or None,
        [*(first.tools_called or ()), *(second.tools_called or ())],
        (first.metadata or {}) | (second.metadata or {}) or None,
    )
