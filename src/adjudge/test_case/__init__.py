"""The cases that metrics score."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import TYPE_CHECKING, Any

from adjudge._internal.lazy import exports
from adjudge._internal.values import as_records, as_text, as_texts, is_text_list
from adjudge.errors import InputError
from adjudge.images import MLLMImage, images_in
from adjudge.spans import Span
from adjudge.test_case.mcp import MCPPromptCall, MCPResourceCall, MCPServer, MCPToolCall
from adjudge.test_case.params import (
    LLMTestCaseParams,
    MultiTurnParams,
    SingleTurnParams,
    ToolCallParams,
    ToolCallType,
    TurnParams,
)
from adjudge.test_case.turn import (
    MCP_CALLS,
    RetrievedContextData,
    ToolCall,
    Turn,
    as_tool_calls,
    metadata_property,
)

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


@dataclass(kw_only=True)
class _BaseCase:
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
        notes = {
            key: value
            for key, value in zip(METADATA_FIELDS, values, strict=True)
            if value is not None
        }
        self.name = as_text("name", self.name)
        self.tags = as_texts("tags", self.tags)
        if not isinstance(self.metadata or {}, dict):
            raise InputError(f"`metadata` must be a dict, not {type(self.metadata).__name__}.")
        if self.metadata or additional or notes:
            given = additional if self.metadata is None else self.metadata
            self.metadata = {**(given or {}), **notes}
        self.images = images_in(self.texts(), self.images)

    def texts(self) -> Iterator[str]:
        """Every text in which an image may stand."""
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


METADATA_FIELDS = (
    *("comments", "token_cost", "input_token_count", "output_token_count"),
    *("completion_time", "custom_column_key_values", "flaky", "expected_labels"),
    *("mcp_servers", *MCP_CALLS),
)
"""What DeepEval's cases carry for their owner's use, in the order of the arguments above."""

for _name in METADATA_FIELDS:
    setattr(_BaseCase, _name, metadata_property(_name))
_BaseCase.multimodal = property(lambda case: bool(case.images))  # type: ignore[attr-defined]
_BaseCase.additional_metadata = Turn.additional_metadata = property(  # type: ignore[attr-defined]
    lambda case: case.metadata, lambda case, value: setattr(case, "metadata", value)
)


@dataclass
class LLMTestCase(_BaseCase):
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
        interim_outputs: What it said on the way to its answer, such as before a tool call.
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
    interim_outputs: list[str] | None = None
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
        self.tools_called = as_tool_calls("tools_called", self.tools_called)
        self.expected_tools = as_tool_calls("expected_tools", self.expected_tools)
        self.trace = as_records("trace", self.trace, Span)
        self.history = as_records("history", self.history, Turn)
        self.interim_outputs = as_texts("interim_outputs", self.interim_outputs)
        super().__post_init__(*extras)

    def texts(self) -> Iterator[str]:
        yield from (self.input, self.actual_output or "", self.expected_output or "")
        yield from self.expected_outputs or ()
        yield from self.context or ()
        yield from self.retrieval_context or ()


@dataclass
class ConversationalTestCase(_BaseCase):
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
        checks: Assertions on its last reply. One that begins with `not-` is on every reply.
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
    checks: list[str] | None = None

    def __post_init__(self, *extras: Any) -> None:
        self.turns = as_records("turns", self.turns, Turn) or []
        for name in ("scenario", "expected_outcome", "user_description", "chatbot_role"):
            setattr(self, name, as_text(name, getattr(self, name)))
        if not (self.turns or (self.scenario or "").strip()):
            raise InputError("A conversation needs at least one turn, or a scenario to play.")
        self.system_prompt = as_text("system_prompt", self.system_prompt)
        self.context = as_texts("context", self.context)
        self.checks = as_texts("checks", self.checks)
        self.expected_tools = as_tool_calls("expected_tools", self.expected_tools)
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

UNREADABLE = "unreadable"
"""The key in the metadata of a case with no input for why its trace gave none."""


def why_unreadable(case: object) -> str | None:
    """Why a case only stands in for a trace that could not be read, if it does."""
    empty = isinstance(case, LLMTestCase) and not case.input
    return (getattr(case, "metadata", None) or {}).get(UNREADABLE) if empty else None


ENDED = "ended_by"
"""The key in a conversation's metadata for why it ended, if a run played it."""

__getattr__ = exports(__name__, dict.fromkeys(["ArenaTestCase", "Contestant"], "arena_test_case"))
