"""G-Eval (Liu et al. 2023): a rating on your own criteria, following fixed steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import Any, ClassVar, cast

from adjudge._internal.values import as_records
from adjudge.errors import InputError
from adjudge.metrics._core.checks import some_text
from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.mentions import mentioned_fields
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.steps import Steps
from adjudge.questions import Material, Rate
from adjudge.results import Passage
from adjudge.test_case import SingleTurnParams
from adjudge.text import whole


@dataclass(frozen=True)
class Rubric:
    """One level of a G-Eval rubric. The levels together set the scale.

    Args:
        score_range: The level's lowest and highest score, as whole numbers from 0 to 10.
        expected_outcome: What earns a score in that range.
    """

    score_range: tuple[int, int]
    expected_outcome: str

    def __post_init__(self) -> None:
        low, high = self.score_range
        if not (isinstance(low, int) and isinstance(high, int) and 0 <= low <= high <= 10):
            raise InputError(f"A score range is two whole numbers in 0 to 10, not {low}, {high}.")


def _get_steps(metric: GEval) -> list[str] | None:
    """The given steps, else those that the judge wrote, once it has."""
    return metric._steps.known(metric.criteria, metric.shown_fields)


def _set_steps(metric: GEval, steps: Sequence[str] | None) -> None:
    metric._steps = Steps(steps)


@dataclass
class GEval(JudgedMetric):
    """A rating on your own criteria or steps.

    Args:
        name: The name to report.
        evaluation_params: The case's fields that the judge sees. By default, the input, the output
            and any field that the criteria talk about.
        criteria: What makes an output good. The judge turns it into steps, once.
        evaluation_steps: The steps to follow, instead of `criteria`.
        rubric: What earns each range of scores.
        top_logprobs: How many likely ratings to weigh. 0 turns weighting off.
    """

    instructions = "Rate the material by following the steps. Use only what is given here."
    params_type: ClassVar[type[StrEnum]] = SingleTurnParams
    basic_fields: ClassVar[Sequence[str]] = ("input", "actual_output")
    positional: ClassVar[Sequence[str]] = (
        *("name", "evaluation_params", "criteria", "evaluation_steps", "rubric"),
        *("model", "threshold", "top_logprobs"),
    )

    name: str = field()
    evaluation_params: Sequence[SingleTurnParams] | None = None
    criteria: str | None = None
    evaluation_steps: Sequence[str] | None = cast(Any, property(_get_steps, _set_steps))
    rubric: Sequence[Rubric] | None = None
    top_logprobs: int = 20

    def __post_init__(self) -> None:
        some_text("name", self.name)
        if self.criteria:
            some_text("criteria", self.criteria)
        self._steps: Steps = vars(self).get("_steps") or Steps(None)
        self._inferred: tuple[object, list[str]] | None = None
        if self.evaluation_params is None:
            needed, meant = mentioned_fields(" ".join(self._steps.given or [self.criteria or ""]))
            names = [*self.basic_fields, *(name for name in meant if name in self.allowed_fields())]
            self.evaluation_params = cast(Any, list(map(self.params_type, names)))
            self._inferred = self.evaluation_params, [*self.basic_fields, *needed]
        levels = as_records("rubric", self.rubric, Rubric) or ()
        self.rubric = sorted(levels, key=lambda level: level.score_range) or None

    @property
    def __name__(self) -> str:
        return f"{self.name} [GEval]"

    @property
    def shown_fields(self) -> list[str]:
        """The names of the fields that the judge sees."""
        return [getattr(param, "value", param) for param in self.evaluation_params or ()]

    @property
    def fields(self) -> list[str]:  # type: ignore[override]
        """A field that the criteria only might mean is shown where a case has it."""
        if self._inferred and self._inferred[0] is self.evaluation_params:
            return self._inferred[1]
        return self.shown_fields

    def check(self) -> None:
        super().check()
        if isinstance(self.evaluation_params, str) or not self.evaluation_params:
            raise InputError("`evaluation_params` is a list of the fields that the judge may see.")
        if unknown := set(self.shown_fields) - self.allowed_fields():
            known = ", ".join(sorted(self.allowed_fields()))
            raise InputError(f"Unknown `evaluation_params` {sorted(unknown)}. Use: {known}.")
        if type(self.top_logprobs) is not int or self.top_logprobs < 0:
            raise InputError("`top_logprobs` is a whole number, and 0 turns weighting off.")
        if not (self.evaluation_steps or (self.criteria or "").strip()):
            raise InputError(f"{self.__name__} needs `criteria` or `evaluation_steps`.")
        ranges = [level.score_range for level in self.rubric or ()]
        if any(lower[1] >= upper[0] for lower, upper in pairwise(ranges)):
            raise InputError(f"The rubric's ranges overlap: {ranges}.")
        if ranges and ranges[0][0] == ranges[-1][1]:
            raise InputError(f"The rubric's scale has the one point {ranges[0][0]}.")

    def allowed_fields(self) -> set[str]:
        """The names that `evaluation_params` may hold."""
        return set(map(str, self.params_type))

    def shown(self, case: Any) -> Material:
        """What the judge sees: only the named fields, with the long ones first."""
        names = [name for name in self.shown_fields if getattr(case, name) is not None]
        if "retrieval_context" in names and "context" not in self.fields:
            twice = case.context == case.retrieval_context  # A file's `context` fills both.
            names = [name for name in names if not (twice and name == "context")]
        return material(case, *sorted(names, key=lambda name: "context" not in name))

    async def assess(self, case: Any) -> Outcome:
        steps = await self._steps.get(self.criteria, self.shown_fields, self.ask)
        levels = [(*level.score_range, level.expected_outcome) for level in self.rubric or ()]
        scale = (levels[0][0], levels[-1][1]) if levels else (0, 10)
        if self.strict_mode:
            best = f" It earns this: {levels[-1][2]}" if levels else ""
            levels = [(0, 0, "Falls short in any way."), (1, 1, f"Meets every step fully.{best}")]
            scale = (0, 1)
        shown = self.shown(case)
        question = Rate(
            instructions=self.instructions,
            material=shown,
            steps=steps,
            scale=scale,
            levels=levels,
            top_logprobs=self.top_logprobs,
        )
        rated = "actual_output" in shown
        output = whole(case.actual_output, "actual_output") if rated else Passage("")
        return await self.rate(output, question)
