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
    """What a metric asks a judge. `T` is the type of the answer's value.

    Args:
        instructions: What the judge is to do.
        material: The judged text, by name.
        images: The images whose placeholders stand in the material or the items.
        language: The language to give reasons in.
    """

    instructions: str
    material: Material = field(default_factory=dict)
    images: Sequence[MLLMImage] = ()
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    label: str
    reason: str = ""
    """Among several items, an LLM gives one only for a bad verdict."""
    probability: float | None = None
    """Of the good verdict, where the judge gives one."""
    quote: str | None = None
    """The words of the material that the verdict rests on."""


@dataclass(frozen=True, kw_only=True)
class Check(Question[Sequence[Verdict]]):
    """Asks for one verdict from a closed set on each item.

    Args:
        items: The texts to judge.
        verdicts: Each lower-case label and its meaning. The first is the good one.
        neutral: Labels that count neither way. Like the good one, they need no reason.
        task: Which of the embedded judge's tasks this is, if any.
        graded: The score rests on one verdict, so probabilities are worth paying for.
        with_features: Also give `Answer.features`, if the judge has any.
    """

    items: Sequence[str]
    verdicts: Mapping[str, str]
    neutral: Sequence[str] = ()
    task: Task | None = None
    graded: bool = False
    with_features: bool = False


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
    """Asks for a position on a scale of whole numbers.

    Args:
        steps: The steps that the judge follows.
        scale: The lowest and the highest number.
        levels: A rubric: what earns each range of the scale.
        top_logprobs: How many candidates to weight the score by. With 0, it is the point named.
    """

    steps: Sequence[str]
    scale: tuple[int, int] = (0, 10)
    levels: Sequence[tuple[int, int, str]] = ()
    top_logprobs: int = 20


@dataclass(frozen=True, kw_only=True)
class Write(Question[Any]):
    """Asks for text, or for an instance of a class.

    Args:
        schema: The pydantic class, if any.
        max_tokens: The first cap on the reply, which stops a model that loops. A cut reply gets
            a larger one.
        lasting: Cache the answer with no expiry, and share it between repeats.
    """

    schema: type[BaseModel] | None = None
    max_tokens: int | None = 4096
    lasting: bool = False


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
    def get_model_name(self) -> str:
        """The name that results and stored runs give this judge."""

    @abstractmethod
    async def answer(self, question: Question[T]) -> Answer[T]:
        """Answer, or raise `JudgeError`."""

    def declines(self, task: Task | None) -> str | None:
        """Why this judge can't do `task` (`None`: a free-form question), if it can't."""
        return None

    async def prepare(self) -> None:  # noqa: B027
        """Get ready before a run spends anything, or raise `InputError`. Safe to call again."""
