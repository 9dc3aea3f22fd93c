"""Read the result that an agent framework or a model's client returns, without importing either."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from adjudge._internal.values import as_text
from adjudge.test_case import ToolCall
from adjudge.transcript.logged import messages_in
from adjudge.transcript.messages import read_messages
from adjudge.transcript.payloads import as_data
from adjudge.transcript.traces import answer_in, question_in, sources_in
from adjudge.transcript.turns import exchange_fields

Fields = dict[str, Any]


def result_fields(result: Any) -> Fields | None:
    """The fields of a case that a framework's result holds, or `None` for any other value.

    Args:
        result: Of LangChain, LangGraph, pydantic-ai, the OpenAI Agents SDK or LlamaIndex; a reply
            of OpenAI's or Anthropic's client; or a list of messages that ends with a reply.
    """
    if isinstance(result, str | None):
        return None
    fields = _READERS.get(type(result).__module__.partition(".")[0], _data)(result)
    if fields is None:
        return None
    fields.pop("input", None)
    return {name: value for name, value in fields.items() if value is not None}


def state_fields(state: Mapping[str, Any], asked: str) -> Fields | None:
    """The same for the state of a chain or a graph that keeps no messages.

    It is told from a structured answer by holding the input too.

    Args:
        state: Such as `{"question": ..., "context": ..., "answer": ...}`.
        asked: The case's input.
    """
    if "actual_output" in state or question_in(dict(state)) != asked:
        return None
    answer = answer_in({name: item for name, item in state.items() if name != "text"})
    sources = sources_in(state)
    lists = (item for item in state.values() if isinstance(item, list) and not messages_in(item))
    if answer is None or (not sources and any(lists)):  # Those might be its sources.
        return None
    return {"actual_output": answer} | sources


def _messages(value: Any) -> Fields | None:
    messages = messages_in(value)
    if not messages or messages[-1].role not in ("assistant", "tool"):
        return None
    fields = exchange_fields(messages)
    if len(messages) == 1 and not fields["tools_called"]:  # Calls may have come before it.
        del fields["tools_called"]
    return fields


def _data(value: Any) -> Fields | None:
    """A list of messages, a reply's content blocks, or a graph's state."""
    if isinstance(value, list):
        return _messages([("assistant", value)] if _are_blocks(value) else value)
    if not isinstance(value, Mapping) or "actual_output" in value:
        return None
    if not (messages := messages_in(value.get("messages"))):
        return None
    fields = exchange_fields(messages) | sources_in(value)
    if (structured := value.get("structured_response")) is not None:
        return _with_output(fields, structured, type(structured).__name__)
    return fields | {"actual_output": answer_in(dict(value)) or ""}


def _are_blocks(items: list[Any]) -> bool:
    """As in the `content` of a reply of Anthropic's or LangChain's."""
    blocks = list(map(as_data, items))
    typed = all(isinstance(block, dict) and "type" in block for block in blocks)
    return typed and any(block["type"] == "text" and "text" in block for block in blocks)


def _with_output(fields: Fields, output: Any, tool: str | None = None) -> Fields:
    """A model gives structured output by calling a tool, which is none of the agent's own."""
    calls = fields.get("tools_called") or []
    if tool and calls and not isinstance(output, str) and calls[-1].name.startswith(tool):
        calls = calls[:-1]
        if said := fields.get("actual_output"):  # Beside that call.
            fields = fields | {"interim_outputs": [*fields.get("interim_outputs", ()), said]}
    return fields | {"actual_output": as_text("output", output) or "", "tools_called": calls}


def _pydantic_ai(result: Any) -> Fields | None:
    if not hasattr(result, "all_messages"):
        return _messages(result)
    fields = exchange_fields(read_messages(result.all_messages()))
    output = getattr(result, "output", fields.get("actual_output"))  # A streamed run has none.
    return _with_output(fields, output, "final_result")


def _openai_agents(result: Any) -> Fields | None:
    if not hasattr(result, "to_input_list"):  # An application may have an `agents` of its own.
        return None
    fields = exchange_fields(read_messages(result.to_input_list()))
    if isinstance(instructions := result.last_agent.instructions, str):
        fields["system_prompt"] = instructions
    return _with_output(fields, result.final_output)


def _llama_index(result: Any) -> Fields | None:
    if hasattr(result, "source_nodes"):  # Of a query or chat engine. `str` reads a stream out.
        nodes = result.source_nodes
        return {
            "actual_output": "" if getattr(result, "response", "") is None else str(result),
            "retrieval_context": [node.get_content() for node in nodes],
            "retrieved_ids": [node.node_id for node in nodes],
        }
    if hasattr(result, "current_agent_name") and hasattr(result, "tool_calls"):
        fields = {"tools_called": list(map(_llama_index_call, result.tool_calls))}
        return _with_output(fields, result.structured_response or result.response.content)
    return {"actual_output": str(result)} if hasattr(result, "text") else _messages(result)


def _llama_index_call(made: Any) -> ToolCall:
    call = ToolCall(made.tool_name, input_parameters=made.tool_kwargs)
    if (result := getattr(made, "tool_output", None)) is not None:
        call.output, call.error = (
            (None, result.content) if result.is_error else (result.content, None)
        )
    return call


_READERS: dict[str, Callable[[Any], Fields | None]] = {
    "pydantic_ai": _pydantic_ai,
    "agents": _openai_agents,
    "llama_index": _llama_index,
    **dict.fromkeys(("langchain_core", "openai", "anthropic"), _messages),
}
"""By the package that defines the result's class, so that a user's own record stays JSON."""
