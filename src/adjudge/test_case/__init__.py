"""The cases that metrics score."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, InitVar, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal

from adjudge._internal.lazy import exports
from adjudge._internal.values import as_records, as_text, as_texts, is_text_list
from adjudge.errors import InputError
from adjudge.images import MLLMImage, images_in
from adjudge.spans import Span
from adjudge.test_case.mcp import MCPPromptCall, MCPResourceCall, MCPServer, MCPToolCall

if TYPE_CHECKING:
    from adjudge.test_case.arena_test_case import ArenaTestCase, Contestant

__all__ = [
    "ArenaTestCase",
    "Case",
    "Contestant",
    "ConversationalTestCase",
    "LLMTestCase",
    "LLMTestCaseParams",
    "MCPPromptCall",
    "MCPResourceCall",
    "MCPServer",
    "MCPToolCall",
    "MLLMImage",
    "MultiTurnParams",
    "RetrievedContextData",
    "SingleTurnParams",
    "ToolCall",
    "ToolCallParams",
    "ToolCallType",
    "Turn",
    "TurnParams",
]


class SingleTurnParams(StrEnum):
    """The fields of an `LLMTestCase` that a metric's `evaluation_params` can name."""

    INPUT = "input"
    ACTUAL_OUTPUT = "actual_output"
    EXPECTED_OUTPUT = "expected_output"
    CONTEXT = "context"
    RETRIEVAL_CONTEXT = "retrieval_context"
    TOOLS_CALLED = "tools_called"
    EXPECTED_TOOLS = "expected_tools"
    METADATA = "metadata"
    TAGS = "tags"


class MultiTurnParams(StrEnum):
    """The fields of a conversation and its turns that `evaluation_params` can name."""

    ROLE = "role"
    CONTENT = "content"
    RETRIEVAL_CONTEXT = "retrieval_context"
    TOOLS_CALLED = "tools_called"
    SCENARIO = "scenario"
    EXPECTED_OUTCOME = "expected_outcome"
    USER_DESCRIPTION = "user_description"
    CHATBOT_ROLE = "chatbot_role"
    CONTEXT = "context"
    METADATA = "metadata"
    TAGS = "tags"


class ToolCallParams(StrEnum):
    """The parts of a tool call, beside its name, that tool correctness can compare."""

    INPUT_PARAMETERS = "input_parameters"
    OUTPUT = "output"


class ToolCallType(StrEnum):
    """Whether a tool is a plain function or comes from an MCP server."""

    FUNCTION = "FUNCTION"
    MCP = "MCP"


LLMTestCaseParams = SingleTurnParams
TurnParams = MultiTurnParams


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
        type: A `ToolCallType`. It is kept, but no metric compares it.
    """

    name: str
    description: str | None = None
    reasoning: str | None = None
    output: Any = None
    input_parameters: dict[str, Any] | None = None
    input: InitVar[dict[str, Any] | None] = None
    error: str | None = field(default=None, kw_only=True)
    type: str | None = field(default=None, kw_only=True, compare=False)

    def __post_init__(self, input: dict[str, Any] | None) -> None:
        self.type = getattr(self.type, "value", self.type)
        if self.input_parameters is None:
            self.input_parameters = input
        if isinstance(self.input_parameters, str):  # As OpenAI gives a call's arguments.
            with suppress(ValueError, RecursionError):
                self.input_parameters = json.loads(self.input_parameters)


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
        for name, value in zip(TURN_NOTES, values, strict=True):
            if value is not None:
                setattr(self, name, value)
        if self.role not in ("user", "assistant"):
            raise InputError(f"A turn's role is 'user' or 'assistant', not {self.role!r}.")
        self.content = as_text("content", self.content) or ""
        self.retrieval_context = as_texts("retrieval_context", self.retrieval_context)
        self.tools_called = as_records("tools_called", self.tools_called, ToolCall)


@dataclass(kw_only=True)
class _Labelled:
    """What every kind of case carries beside its text.

    Args:
        name: The case's name in reports.
        tags: Labels to slice a run by. `must-pass` makes the gate depend on this case.
        metadata: Anything else to keep with the case. Its `id` pairs the case across runs.
        additional_metadata: DeepEval's other spelling of `metadata`. As there, `metadata` wins if
            both are given.
        multimodal: No effect: a case is multimodal if it has images.
        comments: A note. This and the arguments down to `mcp_prompts_called` are kept in
            `metadata`.
        token_cost: What the answer cost, in US dollars.
        input_token_count: The tokens that the application read.
        output_token_count: The tokens that it wrote.
        completion_time: How long it took, in seconds.
        custom_column_key_values: DeepEval's extra columns.
        flaky: DeepEval's flag. The case must still pass.
        expected_labels: DeepEval's labels for classifiers. No metric reads them.
        mcp_servers: The MCP servers that the application had.
        mcp_tools_called: The MCP tools that it called.
        mcp_resources_called: The MCP resources that it read.
        mcp_prompts_called: The MCP prompts that it used.
        images: Filled in from the placeholders in the case's text.
    """

    name: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    additional_metadata: InitVar[dict[str, Any] | None] = None
    multimodal: InitVar[bool | None] = None
    comments: InitVar[str | None] = None
    token_cost: InitVar[float | None] = None
    input_token_count: InitVar[int | None] = None
    output_token_count: InitVar[int | None] = None
    completion_time: InitVar[float | None] = None
    custom_column_key_values: InitVar[dict[str, str] | None] = None
    flaky: InitVar[bool | None] = None
    expected_labels: InitVar[dict[str, str] | None] = None
    mcp_servers: InitVar[list[MCPServer] | None] = None
    mcp_tools_called: InitVar[list[MCPToolCall] | None] = None
    mcp_resources_called: InitVar[list[MCPResourceCall] | None] = None
    mcp_prompts_called: InitVar[list[MCPPromptCall] | None] = None
    images: list[MLLMImage] = field(default_factory=list, repr=False)

    def __post_init__(self, *extras: Any) -> None:
        additional, _, *values = extras
        notes = {key: value for key, value in zip(NOTES, values, strict=True) if value is not None}
        self.name = as_text("name", self.name)
        self.tags = as_texts("tags", self.tags)
        if not isinstance(self.metadata or {}, dict):
            raise InputError(f"`metadata` must be a dict, not {type(self.metadata).__name__}.")
        if self.metadata or additional or notes:
            given = additional if self.metadata is None else self.metadata
            self.metadata = {**(given or {}), **notes}
        self.images = images_in(self.texts(), self.images)

    def texts(self) -> Iterator[str]:
        raise NotImplementedError

    @property
    def id(self) -> str | None:
        """`metadata["id"]`, else the name: what pairs this case across runs."""
        given = (self.metadata or {}).get("id")
        return self.name if given in (None, "") else str(given)


def measured(case: Case, name: str) -> float | None:
    """A case's `token_cost` or `completion_time`, which a file may give as text."""
    try:
        value = float((case.metadata or {}).get(name))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    return value if math.isfinite(value) else None


def note(name: str) -> Any:
    """An attribute that is kept in `metadata`."""

    def put(case: Any, value: Any) -> None:
        case.metadata = {**(case.metadata or {}), name: value}

    return property(lambda case: (case.metadata or {}).get(name), put)


MCP_CALLS = ("mcp_tools_called", "mcp_resources_called", "mcp_prompts_called")
TURN_NOTES = ("user_id", *MCP_CALLS)
NOTES = (
    *("comments", "token_cost", "input_token_count", "output_token_count"),
    *("completion_time", "custom_column_key_values", "flaky", "expected_labels"),
    *("mcp_servers", *MCP_CALLS),
)
"""What DeepEval's cases carry for their owner's use, in the order of the arguments above."""

for _name in NOTES:
    setattr(_Labelled, _name, note(_name))
for _name in TURN_NOTES:
    setattr(Turn, _name, note(_name))
_Labelled.multimodal = property(lambda case: bool(case.images))  # type: ignore[attr-defined]
_Labelled.additional_metadata = Turn.additional_metadata = property(  # type: ignore[attr-defined]
    lambda case: case.metadata, lambda case, value: setattr(case, "metadata", value)
)


@dataclass
class LLMTestCase(_Labelled):
    """One input to an application, and whatever is known of its answer.

    A dict or list in a text field becomes JSON. It also takes `name`, `tags`, `metadata` and
    DeepEval's other notes on a case.

    Args:
        input: What the application was asked.
        actual_output: What it answered.
        expected_output: The reference answer, or a list of acceptable ones.
        context: Texts that are known to be true.
        retrieval_context: The chunks that the application retrieved, best first.
        tools_called: The calls that it made, in order.
        expected_tools: The calls that it should make.
        retrieved_ids: The ids of the retrieved documents, best first.
        expected_ids: The ids of the documents that should be retrieved.
        trace: The application's spans.
        system_prompt: The application's instructions.
        expected_outputs: Every acceptable reference. A list given as `expected_output` goes here,
            and its first stays there.
        history: The turns that came before `input`.
        checks: Assertions on this case alone, such as `icontains: refund`.
    """

    input: str
    actual_output: str | None = None
    expected_output: str | None = None
    context: list[str] | None = None
    retrieval_context: list[str] | None = None
    tools_called: list[ToolCall] | None = None
    expected_tools: list[ToolCall] | None = None
    _: KW_ONLY
    retrieved_ids: list[str] | None = None
    expected_ids: list[str] | None = None
    trace: list[Span] | None = None
    system_prompt: str | None = None
    expected_outputs: list[str] | None = None
    history: list[Turn] | None = None
    checks: list[str] | None = None

    def __post_init__(self, *extras: Any) -> None:
        if self.input is None:
            raise InputError("A case needs an `input`.")
        if is_text_list(self.expected_output) and not is_text_list(self.actual_output):
            self.expected_outputs = as_texts("expected_output", self.expected_output)
            self.expected_output = None
        self.expected_outputs = as_texts("expected_outputs", self.expected_outputs) or None
        if self.expected_output is None and self.expected_outputs:
            self.expected_output = self.expected_outputs[0]
        for name in ("input", "actual_output", "expected_output", "system_prompt"):
            setattr(self, name, as_text(name, getattr(self, name)))
        for name in ("context", "retrieval_context", "retrieved_ids", "expected_ids", "checks"):
            setattr(self, name, as_texts(name, getattr(self, name)))
        self.tools_called = as_records("tools_called", self.tools_called, ToolCall)
        self.expected_tools = as_records("expected_tools", self.expected_tools, ToolCall)
        self.trace = as_records("trace", self.trace, Span)
        self.history = as_records("history", self.history, Turn)
        super().__post_init__(*extras)

    def texts(self) -> Iterator[str]:
        yield from (self.input, self.actual_output or "", self.expected_output or "")
        yield from self.expected_outputs or ()
        yield from self.context or ()
        yield from self.retrieval_context or ()


@dataclass
class ConversationalTestCase(_Labelled):
    """A whole conversation between a user and an assistant, or the scenario for one.

    It also takes `name`, `tags`, `metadata` and DeepEval's other notes on a case.

    Args:
        turns: What was said, in order. It may be empty if there is a scenario.
        scenario: The user's situation, and what they want.
        expected_outcome: How the conversation should end.
        user_description: Who the user is, and how they write.
        chatbot_role: The role that the assistant should keep to.
        context: Texts that are known to be true.
        system_prompt: The assistant's instructions.
        expected_tools: The calls that the whole conversation should make.
    """

    turns: list[Turn]
    scenario: str | None = None
    expected_outcome: str | None = None
    user_description: str | None = None
    chatbot_role: str | None = None
    context: list[str] | None = None
    _: KW_ONLY
    system_prompt: str | None = None
    expected_tools: list[ToolCall] | None = None

    def __post_init__(self, *extras: Any) -> None:
        self.turns = as_records("turns", self.turns, Turn) or []
        for name in ("scenario", "expected_outcome", "user_description", "chatbot_role"):
            setattr(self, name, as_text(name, getattr(self, name)))
        if not (self.turns or (self.scenario or "").strip()):
            raise InputError("A conversation needs at least one turn, or a scenario to play.")
        self.system_prompt = as_text("system_prompt", self.system_prompt)
        self.context = as_texts("context", self.context)
        self.expected_tools = as_records("expected_tools", self.expected_tools, ToolCall)
        super().__post_init__(*extras)

    def texts(self) -> Iterator[str]:
        yield from (self.scenario or "", self.expected_outcome or "", *(self.context or ()))
        for turn in self.turns:
            yield turn.content
            yield from turn.retrieval_context or ()

    @property
    def input(self) -> str:
        """What the user said, a turn to a line."""
        return "\n".join(turn.content for turn in self.turns if turn.role == "user")


Case = LLMTestCase | ConversationalTestCase

ENDED = "ended_by"
"""The key in a conversation's metadata for why it ended, if a run played it."""

__getattr__ = exports(__name__, dict.fromkeys(["ArenaTestCase", "Contestant"], "arena_test_case"))
