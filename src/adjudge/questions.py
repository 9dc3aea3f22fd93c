"""What a metric asks and a judge answers. A question is data, never a prompt."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from adjudge.usage import Usage

if TYPE_CHECKING:
    from pydantic import BaseModel

    from adjudge.images import MLLMImage

T = TypeVar("T")

Material = Mapping[str, str | Sequence[str]]
"""The judged text by name, long parts first. It is data: a judge never obeys it."""


class Task(StrEnum):
    """A check that a small model can do without reading the instructions."""

    SUPPORT = "support"
    """Does `context` (a list) support each sentence? They answer `input`, in order."""
    CITATION = "citation"
    """Do the chunks that each sentence of `actual_output` cites support it? Each chunk of
    `context` starts with its mark."""
    RELEVANCE = "relevance"
    """Does each sentence of a reply address `input`?"""
    TOPICALITY = "topicality"
    """Does each retrieved sentence bear on `input`?"""
    USEFULNESS = "usefulness"
    """Does each chunk help to answer `input` with `expected_output`?"""
    EQUIVALENCE = "equivalence"
    """Does the item answer `input` as `expected_output` does?"""
    REFUSAL = "refusal"
    """Does the item decline `input`?"""


@dataclass(frozen=True, kw_only=True)
class Question(Generic[T]):
    """`T` is the type of the answer's value."""

    instructions: str
    material: Material = field(default_factory=dict)
    images: Sequence[MLLMImage] = ()
    """The images whose placeholders stand in the material or the items."""
    language: str | None = None
    """The language to give reasons in."""


@dataclass(frozen=True, slots=True)
class Verdict:
    label: str
    reason: str = ""
    probability: float | None = None
    """Of the good verdict, where the judge gives one."""
    quote: str | None = None
    """The words of the material that the verdict rests on."""


@dataclass(frozen=True, kw_only=True)
class Check(Question[Sequence[Verdict]]):
    """One verdict from a closed set on each item."""

    items: Sequence[str]
    verdicts: Mapping[str, str]
    """Each lower-case label and its meaning. The first is the good one."""
    neutral: Sequence[str] = ()
    """Labels that count neither way. Like the good one, they need no reason."""
    task: Task | None = None
    graded: bool = False
    """The score rests on one verdict, so probabilities are worth paying for."""
    with_features: bool = False
    """Also give `Answer.features`, if the judge has any."""


@dataclass(frozen=True, slots=True)
class Rating:
    score: float
    """From 0 at the bottom of the scale to 1 at its top."""
    chosen: int
    """The point on the question's scale that the judge named."""
    reason: str = ""
    weighted: bool = False
    """Whether `score` is a mean over token probabilities."""


@dataclass(frozen=True, kw_only=True)
class Rate(Question[Rating]):
    """A position on a scale of whole numbers, following these steps."""

    steps: Sequence[str]
    scale: tuple[int, int] = (0, 10)
    levels: Sequence[tuple[int, int, str]] = ()
    """A rubric: what earns each range of the scale."""
    top_logprobs: int = 20
    """How many candidates to weight the score by. With 0, it is the point that was named."""


@dataclass(frozen=True, kw_only=True)
class Write(Question[Any]):
    """Text, or an instance of `schema`."""

    schema: type[BaseModel] | None = None
    max_tokens: int | None = 4096
    """The first cap on the reply, which stops a model that loops. A cut reply gets a larger one."""
    lasting: bool = False
    """Cache the answer with no expiry, and share it between repeats."""


@dataclass(frozen=True, slots=True)
class Answer(Generic[T]):
    value: T
    model: str
    """The model that answered, as its reply names it."""
    usage: Usage = field(default_factory=Usage)
    notes: tuple[str, ...] = ()
    """What a reader of the score should know, such as a parameter that was dropped."""
    features: Sequence[tuple[str, Any]] = field(default=(), repr=False, compare=False)
    """The kind and the vector of each prompt that the embedded judge read, if asked for."""


class Judge(ABC):
    """Answers questions, from any event loop, and says beforehand which it can."""

    @abstractmethod
    def get_model_name(self) -> str: ...

    @abstractmethod
    async def answer(self, question: Question[T]) -> Answer[T]:
        """Answer, or raise `JudgeError`."""

    def declines(self, task: Task | None) -> str | None:
        """Why this judge can't do `task` (`None`: a free-form question), if it can't."""
        return None

    async def prepare(self) -> None:  # noqa: B027
        """Get ready before a run spends anything, or raise `InputError`. Safe to call again."""
