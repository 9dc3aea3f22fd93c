"""The cases that metrics score."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, InitVar, dataclass, field
from enum import StrEnum
from typing import Any, Literal

from adjudge.errors import InputError
from adjudge.images import MLLMImage, images_in
from adjudge.lazy import exports
from adjudge.spans import Span
from adjudge.values import as_records, as_text, as_texts

__all__ = [
    "Case",
    "ConversationalTestCase",
    "LLMTestCase",
    "LLMTestCaseParams",
    "MLLMImage",
    "MultiTurnParams",
    "SingleTurnParams",
    "ToolCall",
    "ToolCallParams",
    "Turn",
    "TurnParams",
]


class SingleTurnParams(StrEnum):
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
    INPUT_PARAMETERS = "input_parameters"
    OUTPUT = "output"


LLMTestCaseParams = SingleTurnParams
TurnParams = MultiTurnParams


@dataclass
class ToolCall:
    name: str
    description: str | None = None
    reasoning: str | None = None
    output: Any = None
    input_parameters: dict[str, Any] | None = None


@dataclass
class Turn:
    role: Literal["user", "assistant"]
    content: str
    retrieval_context: list[str] | None = None
    tools_called: list[ToolCall] | None = None
    metadata: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.role not in ("user", "assistant"):
            raise InputError(f"A turn's role is 'user' or 'assistant', not {self.role!r}.")
        self.content = as_text("content", self.content) or ""
        self.retrieval_context = as_texts("retrieval_context", self.retrieval_context)
        self.tools_called = as_records("tools_called", self.tools_called, ToolCall)


@dataclass(kw_only=True)
class _Labelled:
    """What every kind of case carries beside its text."""

    name: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    additional_metadata: InitVar[dict[str, Any] | None] = None
    """DeepEval's other spelling of `metadata`."""
    images: list[MLLMImage] = field(default_factory=list, repr=False)
    """Filled in from the placeholders in the case's text."""

    def __post_init__(self, additional_metadata: dict[str, Any] | None) -> None:
        self.name = as_text("name", self.name)
        self.tags = as_texts("tags", self.tags)
        if not isinstance(self.metadata or {}, dict):
            raise InputError(f"`metadata` must be a dict, not {type(self.metadata).__name__}.")
        if self.metadata or additional_metadata:
            self.metadata = {**(additional_metadata or {}), **(self.metadata or {})}
        self.images = images_in(self.texts(), self.images)

    def texts(self) -> Iterator[str]:
        raise NotImplementedError

    @property
    def id(self) -> str | None:
        """`metadata["id"]`, else the name: what pairs this case across runs."""
        given = (self.metadata or {}).get("id")
        return self.name if given in (None, "") else str(given)


_Labelled.additional_metadata = property(  # type: ignore[attr-defined]
    lambda case: case.metadata, lambda case, value: setattr(case, "metadata", value)
)


@dataclass
class LLMTestCase(_Labelled):
    """One input to an application, and whatever is known of its answer."""

    input: str
    actual_output: str | None = None
    expected_output: str | None = None
    context: list[str] | None = None
    retrieval_context: list[str] | None = None
    tools_called: list[ToolCall] | None = None
    expected_tools: list[ToolCall] | None = None
    _: KW_ONLY
    retrieved_ids: list[str] | None = None
    """The ids of the retrieved documents, best first."""
    expected_ids: list[str] | None = None
    """The ids of the documents that should be retrieved."""
    trace: list[Span] | None = None

    def __post_init__(self, additional_metadata: dict[str, Any] | None) -> None:
        if self.input is None:
            raise InputError("A case needs an `input`.")
        for name in ("input", "actual_output", "expected_output"):
            setattr(self, name, as_text(name, getattr(self, name)))
        for name in ("context", "retrieval_context", "retrieved_ids", "expected_ids"):
            setattr(self, name, as_texts(name, getattr(self, name)))
        self.tools_called = as_records("tools_called", self.tools_called, ToolCall)
        self.expected_tools = as_records("expected_tools", self.expected_tools, ToolCall)
        self.trace = as_records("trace", self.trace, Span)
        super().__post_init__(additional_metadata)

    def texts(self) -> Iterator[str]:
        yield from (self.input, self.actual_output or "", self.expected_output or "")
        yield from self.context or ()
        yield from self.retrieval_context or ()


@dataclass
class ConversationalTestCase(_Labelled):
    """A whole conversation between a user and an assistant."""

    turns: list[Turn]
    scenario: str | None = None
    expected_outcome: str | None = None
    user_description: str | None = None
    chatbot_role: str | None = None
    context: list[str] | None = None

    def __post_init__(self, additional_metadata: dict[str, Any] | None) -> None:
        self.turns = as_records("turns", self.turns, Turn) or []
        if not self.turns:
            raise InputError("A conversation needs at least one turn.")
        for name in ("scenario", "expected_outcome", "user_description", "chatbot_role"):
            setattr(self, name, as_text(name, getattr(self, name)))
        self.context = as_texts("context", self.context)
        super().__post_init__(additional_metadata)

    def texts(self) -> Iterator[str]:
        for turn in self.turns:
            yield turn.content
            yield from turn.retrieval_context or ()

    @property
    def input(self) -> str:
        """What the user said, a turn to a line."""
        return "\n".join(turn.content for turn in self.turns if turn.role == "user")


Case = LLMTestCase | ConversationalTestCase

# The arena's cases live with its metric, but DeepEval's users import them from here.
__getattr__ = exports(
    "adjudge", dict.fromkeys(["ArenaTestCase", "Contestant"], "metrics.arena.case")
)
