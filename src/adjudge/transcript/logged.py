"""Make a `Span` from a step that another tool logged, with that tool's wrappers taken off."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from adjudge._internal.literals import name_key
from adjudge._internal.values import as_text
from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.transcript.content import LoggedMessage
from adjudge.transcript.messages import find_messages, messages_json
from adjudge.transcript.payloads import documents, first, keyed, parsed

_KINDS = {
    "llm": "llm chat chatmodel completion textcompletion generatecontent generation",
    "tool": "tool executetool",
    "retriever": "retriever retrieval vectordbretrieve",
    "reranker": "reranker rerank",
    "agent": "agent invokeagent",
    "embedding": "embedding embeddings",
    "guardrail": "guardrail",
    "judge": "judge evaluator",
    "metric": "metric",
    "other": "createagent event",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_WRAPPED = ("inputs", "inputstr", "query", "outputs", "output")


def logged_span(
    *,
    kind: str | None,
    input: Any = None,
    output: Any = None,
    attributes: Mapping[str, Any],
    **fields: Any,
) -> Span:
    """A span whose input and output have one shape for each kind.

    A model's are lists of messages, a tool's are its arguments and result, and a retriever's
    output is a list of texts. Each is JSON unless it is plain text.

    Args:
        kind: The other tool's word for it, or `None` for a span that isn't about an LLM's work.
        input: As logged.
        output: As logged.
        attributes: Small facts, such as the model. Null ones are dropped.
        **fields: The other fields of `Span`.
    """
    kind = "other" if kind is None else _KIND_OF.get(name_key(str(kind)), "function")
    attributes = {name: value for name, value in attributes.items() if value is not None}
    input, output = _unwrapped(parsed(input)), _unwrapped(parsed(output))
    if kind in ("retriever", "reranker") and output is not None:
        found = documents(output)
        output = [text for _, text in found]
        if found and all(id is not None for id, _ in found):
            attributes["document_ids"] = [id for id, _ in found]
    elif kind == "tool":
        if isinstance(input, dict) and input.keys() == {"input"}:  # LangChain prints arguments.
            input = inner if isinstance(inner := parsed(input["input"]), dict) else input
        if isinstance(output, dict) and {"raw_output", "tool_name"} <= output.keys():
            output = output | {"role": "tool", "content": output["raw_output"]}  # LlamaIndex's.
        match messages_in(output):
            case [result] if result.role == "tool":
                output = None if result.failed else result.text
                if result.failed:
                    fields["error"] = fields.get("error") or result.text
                if result.call_id:
                    attributes["tool_call_id"] = result.call_id
    else:
        input, output = (_compact(value, kind) for value in (input, output))
    fields |= {"input": as_text("input", input), "output": as_text("output", output)}
    return Span(kind=kind, attributes=attributes, **fields)


def messages_in(value: Any) -> list[LoggedMessage] | None:
    """The messages in a step's input or output, if it consists of messages that can be read."""
    with suppress(InputError):
        return find_messages(value)
    return None


def _unwrapped(value: Any) -> Any:
    """Without what callbacks and decorators put around a function's arguments and result."""
    if not isinstance(value, dict):
        return value
    if value and value.keys() <= {"args", "kwargs"}:
        args, named = value.get("args", []), value.get("kwargs", {})
        if args == [] and isinstance(named, dict):
            return named
        return args[0] if isinstance(args, list) and len(args) == 1 and not named else value
    if value.keys() == {"output"} or ("kwargs" in value and isinstance(value["kwargs"], dict)):
        inner = first(keyed(value), *_WRAPPED)
        return value if inner is None else parsed(inner)
    return value


def _compact(value: Any, kind: str) -> Any:
    """Messages without their ids and usage. A graph's state with other keys is kept whole."""
    if kind != "llm" and isinstance(value, dict) and len(value) > 1 and "messages" in value:
        return value
    return messages_json(messages) if (messages := messages_in(value)) else value
