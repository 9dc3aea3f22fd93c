"""The parts of a case: turns, tool calls and retrieved texts."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import InitVar, dataclass, field
from typing import Any, Literal

from adjudge._internal.values import as_records, as_text, as_texts
from adjudge.errors import InputError
from adjudge.test_case.mcp import MCPPromptCall, MCPResourceCall, MCPToolCall


@dataclass
class ToolCall:
    """One call to a tool, made or expected.

    Args:
        name: The tool's name.
        description: What the tool does.
        reasoning: Why the agent called it.
        output: What it returned.
        input_parameters: Its arguments, as a dict or as JSON text.
        input: The spelling of `input_parameters` in DeepEval's examples.
        error: Why the call failed, if it did.
        defaults: The tool's default arguments, which hold where the call gives none.
        type: A `ToolCallType`. It is kept, but no metric compares it.
    """

    name: str
    description: str | None = None
    reasoning: str | None = None
    output: Any = None
    input_parameters: dict[str, Any] | None = None
    input: InitVar[dict[str, Any] | None] = None
    error: str | None = field(default=None, kw_only=True)
    defaults: dict[str, Any] | None = field(default=None, kw_only=True, compare=False)
    type: str | None = field(default=None, kw_only=True, compare=False)

    def __post_init__(self, input: dict[str, Any] | None) -> None:
        if isinstance(self.description, Mapping):
            raise InputError(f"Give the arguments of {self.name} as `input_parameters=`.")
        self.type = getattr(self.type, "value", self.type)
        if self.input_parameters is None:
            self.input_parameters = input
        if isinstance(self.input_parameters, str):  # As OpenAI gives a call's arguments.
            with suppress(ValueError, RecursionError):
                self.input_parameters = json.loads(self.input_parameters)


def as_tool_calls(name: str, value: Any) -> list[ToolCall] | None:
    """The calls in a field. A tool's name alone stands for a call of it."""
    if isinstance(value, list | tuple):
        value = [ToolCall(item) if isinstance(item, str) else item for item in value]
    return as_records(name, value, ToolCall)


@dataclass
class RetrievedContextData:
    """A retrieved text and where it came from. A case keeps only the text.

    Args:
        context: The text.
        source: The document that it came from.
    """

    context: str
    source: str

    @property
    def page_content(self) -> str:
        """The text, under LangChain's name for it."""
        return self.context


@dataclass
class Turn:
    """One message in a conversation.

    Args:
        role: Who spoke: "user" or "assistant".
        content: What they said.
        retrieval_context: The chunks retrieved for this reply.
        tools_called: The calls made for this reply.
        metadata: Anything else to keep with the turn.
        user_id: Who the user is. This and the MCP calls are kept in `metadata`.
        mcp_tools_called: The MCP tools called for this reply.
        mcp_resources_called: The MCP resources read for it.
        mcp_prompts_called: The MCP prompts used for it.
        additional_metadata: DeepEval's other spelling of `metadata`.
    """

    role: Literal["user", "assistant"]
    content: str
    retrieval_context: list[str] | None = None
    tools_called: list[ToolCall] | None = None
    metadata: dict[str, Any] | None = None
    user_id: InitVar[str | None] = None
    mcp_tools_called: InitVar[list[MCPToolCall] | None] = None
    mcp_resources_called: InitVar[list[MCPResourceCall] | None] = None
    mcp_prompts_called: InitVar[list[MCPPromptCall] | None] = None
    additional_metadata: InitVar[dict[str, Any] | None] = None

    def __post_init__(self, *extras: Any) -> None:
        *values, additional = extras
        if self.metadata is None:
            self.metadata = additional
        for name, value in zip(TURN_METADATA_FIELDS, values, strict=True):
            if value is not None:
                setattr(self, name, value)
        if self.role not in ("user", "assistant"):
            raise InputError(f"A turn's role is 'user' or 'assistant', not {self.role!r}.")
        self.content = as_text("content", self.content) or ""
        self.retrieval_context = as_texts("retrieval_context", self.retrieval_context)
        self.tools_called = as_tool_calls("tools_called", self.tools_called)


def metadata_property(name: str) -> Any:
    """An attribute that is kept in `metadata`."""

    def put(case: Any, value: Any) -> None:
        case.metadata = {**(case.metadata or {}), name: value}

    return property(lambda case: (case.metadata or {}).get(name), put)


MCP_CALLS = ("mcp_tools_called", "mcp_resources_called", "mcp_prompts_called")
TURN_METADATA_FIELDS = ("user_id", *MCP_CALLS)

for _name in TURN_METADATA_FIELDS:
    setattr(Turn, _name, metadata_property(_name))
