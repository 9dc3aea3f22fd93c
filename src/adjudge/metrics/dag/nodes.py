"""The nodes that users build a graph from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from adjudge.errors import InputError
from adjudge.metrics._core.checks import some_text
from adjudge.test_case import MultiTurnParams, SingleTurnParams

N = TypeVar("N", bound="Node")


@dataclass(eq=False)
class VerdictNode:
    """One answer to a judgement in a decision graph. Give it a score or a child.

    Args:
        verdict: The answer: a bool, or text.
        score: The final score, from 0 to 10.
        child: The node or metric to go on to.
    """

    verdict: str | bool
    score: float | None = None
    child: Any = None

    def __post_init__(self) -> None:
        if (self.score is None) == (self.child is None):
            raise InputError(
                f"The verdict {self.verdict!r} needs a `score` or a `child`, not both."
            )
        if self.child is None and not (type(self.score) in (int, float) and 0 <= self.score <= 10):  # type: ignore[operator]
            raise InputError(f"A verdict's score is a number from 0 to 10, not {self.score!r:.40}.")

    @property
    def answer(self) -> str:
        """The verdict as the judge gives it."""
        if isinstance(self.verdict, bool):
            return "yes" if self.verdict else "no"
        return self.verdict.strip().lower()


@dataclass(eq=False)
class TaskNode:
    """A step in a decision graph, in which the judge writes something for later nodes to read.

    Args:
        instructions: What to write.
        output_label: The name under which its children see the text.
        children: The nodes that follow. `add_node` adds one.
        evaluation_params: The case's fields that the judge sees.
        label: The node's name in results and errors.
        turn_window: The first and last turn of a conversation to show, counted from 0.
    """

    instructions: str
    output_label: str
    children: list[Node] = field(default_factory=list)
    evaluation_params: Sequence[SingleTurnParams | MultiTurnParams] | None = None
    label: str | None = None
    turn_window: tuple[int, int] | None = field(default=None, kw_only=True)

    def add_node(self, child: N) -> N:
        """Add a node that follows this one, and return it.

        Args:
            child: A task or a judgement.
        """
        self.children.append(child)
        return child

    def check(self) -> None:
        """Raise `InputError` if the node is incomplete."""
        some_text("instructions", self.instructions)
        some_text("output_label", self.output_label)
        if not self.children or not all(isinstance(child, Node) for child in self.children):
            raise InputError("A task needs children, and each must be a task or a judgement.")


@dataclass(eq=False)
class JudgementNode:
    """A question in a decision graph, whose answer chooses the way on.

    Args:
        criteria: The question.
        children: A `VerdictNode` for each answer. `add_verdict` adds one.
        evaluation_params: The case's fields that the judge sees.
        label: The node's name in results and errors.
        turn_window: The first and last turn of a conversation to show, counted from 0.
    """

    criteria: str
    children: list[VerdictNode] = field(default_factory=list)
    evaluation_params: Sequence[SingleTurnParams | MultiTurnParams] | None = None
    label: str | None = None
    turn_window: tuple[int, int] | None = field(default=None, kw_only=True)

    def add_verdict(
        self, verdict: str | bool, *, score: float | None = None, then: Any = None
    ) -> VerdictNode:
        """Add an answer, with either its score or what it leads to.

        Args:
            verdict: The answer: a bool, or text.
            score: The final score, from 0 to 10.
            then: The node or metric to go on to.
        """
        self.children.append(VerdictNode(verdict, score, then))
        return self.children[-1]

    def check(self) -> None:
        """Raise `InputError` if the node is incomplete."""
        some_text("criteria", self.criteria)
        if not self.children or not all(isinstance(one, VerdictNode) for one in self.children):
            raise InputError("A judgement needs children, and each must be a verdict.")


class BinaryJudgementNode(JudgementNode):
    """A yes-or-no question."""

    def check(self) -> None:
        super().check()
        if sorted(repr(child.verdict) for child in self.children) != ["False", "True"]:
            raise InputError("A binary judgement needs one True verdict and one False.")


class NonBinaryJudgementNode(JudgementNode):
    """A question with a closed set of answers."""

    def check(self) -> None:
        super().check()
        for child in self.children:
            some_text("verdict", child.verdict)
        if len({child.answer for child in self.children}) < len(self.children):
            raise InputError("A judgement's verdicts must differ by more than letter case.")


Node = TaskNode | JudgementNode
