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
    """One answer to a judgement. It has a score from 0 to 10, or leads to a node or a metric."""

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
    """Has the judge write something, which its children then see under `output_label`."""

    instructions: str
    output_label: str
    children: list[Node] = field(default_factory=list)
    evaluation_params: Sequence[SingleTurnParams | MultiTurnParams] | None = None
    label: str | None = None
    turn_window: tuple[int, int] | None = field(default=None, kw_only=True)

    def add_node(self, child: N) -> N:
        self.children.append(child)
        return child

    def check(self) -> None:
        some_text("instructions", self.instructions)
        some_text("output_label", self.output_label)
        if not self.children or not all(isinstance(child, Node) for child in self.children):
            raise InputError("A task needs children, and each must be a task or a judgement.")


@dataclass(eq=False)
class JudgementNode:
    criteria: str
    children: list[VerdictNode] = field(default_factory=list)
    evaluation_params: Sequence[SingleTurnParams | MultiTurnParams] | None = None
    label: str | None = None
    turn_window: tuple[int, int] | None = field(default=None, kw_only=True)

    def add_verdict(
        self, verdict: str | bool, *, score: float | None = None, then: Any = None
    ) -> VerdictNode:
        self.children.append(VerdictNode(verdict, score, then))
        return self.children[-1]

    def check(self) -> None:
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
