"""Read chat messages in the shapes of the common providers and frameworks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from adjudge._internal.literals import name_key, parse_cell, parse_object
from adjudge._internal.values import as_texts, to_text
from adjudge.errors import InputError
from adjudge.transcript.content import (
    CONTENT_KEYS,
    LoggedMessage,
    content_text,
    read_content,
    tool_results,
)
from adjudge.transcript.payloads import as_data, documents, first, keyed, listed, parsed
from adjudge.transcript.tool_calls import read_call, to_tool_calls

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "chatbot", "response"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_ROLE_KEYS = ("role", "type", "from", "kind")
_CALL_KEYS = ("toolcalls", "invalidtoolcalls", "functioncall")
_BODY_KEYS = {*CONTENT_KEYS, *_CALL_KEYS, "toolscalled", "refusal"}
_READ_KEYS = {*_ROLE_KEYS, *_BODY_KEYS, "context", "retrievalcontext", "metadata", "instructions"}
_SYSTEM_KEYS = ("system", "instructions", "systeminstruction", "systeminstructions")
_LIST_KEYS = ("messages", "contents", "choices", "generations", "message")


def read_messages(value: Any) -> list[LoggedMessage]:
    """Read a list of messages, or raise `InputError` with the number of the one that is wrong.

    Args:
        value: The list, text that spells it, or a request or response that holds it. A message
            is a dict, a library's own object, or a pair such as `("user", "Hello")`.
    """
    messages: list[LoggedMessage] = []
    for number, item in enumerate(_unwrapped(as_data(parse_cell(value))), 1):
        try:
            messages += _read(item)
        except InputError as error:
            raise InputError(f"Message {number}: {error}") from None
    return messages


def find_messages(value: Any) -> list[LoggedMessage] | None:
    """Like `read_messages`, but `None` for a value that doesn't consist of messages.

    Args:
        value: Anything that might be a list of messages, or JSON text of one.
    """
    if isinstance(value := parsed(value), str | None):
        return None
    value = as_data(value)
    items = _unwrapped(value)
    others = [item for item in items if not _is_message(item)]
    # Among messages, one with a role that we don't know is an error, and not a sign of other data.
    if len(others) < len(items) and all(isinstance(i, dict) and "role" in i for i in others):
        return read_messages(items)
    return None


def messages_json(messages: list[LoggedMessage]) -> str:
    """The messages in one compact shape, which `read_messages` reads."""
    entries = (
        {
            "role": message.role,
            "content": message.text,
            "tool_calls": [
                {"id": id, "name": call.name, "arguments": call.input_parameters}
                | ({} if call.output is None else {"output": call.output})
                for id, call in message.calls
            ],
            "tool_call_id": message.call_id,
            "name": message.name,
            "is_error": message.failed,
            "context": message.context,
        }
        for message in messages
    )
    return to_text([{k: v for k, v in entry.items() if v or k == "content"} for entry in entries])


def _unwrapped(value: Any) -> list[Any]:
    """The messages in a request or a response, after its system prompt."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        return value if _is_pair(value[0]) else value[0]  # LangChain's batch of one.
    if not isinstance(value, dict) or _is_message(value):
        return listed(value)
    given = keyed(value)
    if given.get("object") == "response":
        inner = given.get("output", [])
    elif (inner := first(given, *_LIST_KEYS)) is None or isinstance(inner, str):
        if "model" not in given or "input" not in given:
            return [value]
        inner = given["input"]  # A request to the Responses API.
        inner = [("user", inner)] if isinstance(inner, str) else inner
    items = _unwrapped(as_data(inner))
    if items and given.keys() & {"choices", "generations"} and isinstance(items[0], dict):
        items = [items[0].get("message") or ("assistant", items[0].get("text"))]
    system = first(given, *_SYSTEM_KEYS)
    return [("system", system), *items] if system else items


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and _role(item[0]) is not None


def _role(word: Any) -> str | None:
    if not isinstance(word := getattr(word, "value", word), str) or len(word) > 30:
        return None
    return _ROLES.get(name_key(word).removesuffix("chunk").removesuffix("message"))


def _opened(item: Any) -> Any:
    if _is_pair(item):
        return {"role": item[0], "content": item[1]}
    item = as_data(item)
    if isinstance(item, dict) and len(item) == 2 and isinstance(item.get("data"), dict):
        return {"type": item.get("type")} | item["data"]  # LangChain's `messages_to_dict`.
    return item


def _is_message(item: Any) -> bool:
    if not isinstance(item := _opened(item), dict):
        return False
    given = keyed(item)
    if _role(first(given, *_ROLE_KEYS)):
        # Structured answers have a `type` and a `value` too; only ShareGPT's messages have `from`.
        body = _BODY_KEYS if "from" in given else _BODY_KEYS - {"value"}
        return any(name_key(str(name)) in body for name in item)
    return _is_item(given)


def _is_item(given: dict[str, Any]) -> bool:
    """Whether it is an item of the Responses API that stands beside the messages."""
    kind = str(given.get("type"))
    if "role" in given or kind == "tool_call":  # LangChain's calls, outside any message.
        return False
    if kind != "reasoning" and first(given, "callid", "id") is None:
        return False
    return kind.endswith(("_call", "_call_output")) or kind in ("reasoning", "mcp_list_tools")


def _read(item: Any) -> Iterator[LoggedMessage]:
    item = parse_object(_opened(parsed(item)))
    given = keyed(item)
    if _is_item(given):
        yield from read_content("assistant", [item])
        return
    if (role := _role(word := first(given, *_ROLE_KEYS))) is None:
        raise InputError(f"A role is system, user, assistant or tool, not {word!r:.60}.")
    content = first(given, *CONTENT_KEYS)
    if role == "tool":
        yield from tool_results(given)
        return
    if not any(name_key(str(name)) in _BODY_KEYS for name in item):
        raise InputError("A message needs `content`.")
    if instructions := given.get("instructions"):
        yield LoggedMessage("system", content_text(instructions))
    messages = read_content(role, given.get("refusal", "") if content is None else content)
    own = next((each for each in reversed(messages) if each.role == role), None)
    if own is None:
        yield from messages
        return
    seen = {id for message in messages for id, _ in message.calls if id}
    requests = (read_call(call) for key in _CALL_KEYS for call in listed(given.get(key)))
    own.calls += [(id, call) for id, call in requests if id not in seen]
    own.tools_called = to_tool_calls(given.get("toolscalled"))
    own.context = as_texts("retrieval_context", parse_cell(given.get("retrievalcontext")))
    if own.context is None and given.get("context"):
        own.context = [text for _, text in documents(given["context"])]
    own.metadata = parse_object(given.get("metadata", {})) | {
        name: value
        for name, value in item.items()
        if isinstance(value, str | int | float) and name_key(str(name)) not in _READ_KEYS
    }
    yield from messages
