"""G-Eval (Liu et al. 2023): a rating on your own criteria, following fixed steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Unpack

from adjudge.errors import InputError
from adjudge.metrics.judged import JudgedMetric, KeywordOptions, material
from adjudge.metrics.outcome import Outcome
from adjudge.metrics.steps import Steps
from adjudge.questions import Material, Rate
from adjudge.results import Evidence
from adjudge.test_case import SingleTurnParams


@dataclass(frozen=True)
class Rubric:
    """What earns the scores in a range. The ranges together set the scale."""

    score_range: tuple[int, int]
    expected_outcome: str

    def __post_init__(self) -> None:
        low, high = self.score_range
        if not (isinstance(low, int) and isinstance(high, int) and 0 <= low <= high <= 10):
            raise InputError(f"A score range is two whole numbers in 0 to 10, not {low}, {high}.")


class GEval(JudgedMetric):
    """A rating on your own criteria or steps."""

    instructions = "Rate the material by following the steps. Use only what is given here."

    def __init__(
        self,
        name: str,
        evaluation_params: Sequence[SingleTurnParams] | None = None,
        criteria: str | None = None,
        evaluation_steps: Sequence[str] | None = None,
        rubric: Sequence[Rubric] | None = None,
        model: Any = None,
        threshold: float | None = None,
        top_logprobs: int = 20,
        **options: Unpack[KeywordOptions],
    ) -> None:
        self.name = name
        self.evaluation_params = (
            ["input", "actual_output"] if evaluation_params is None else evaluation_params
        )
        self.criteria = criteria
        self._steps = Steps(evaluation_steps)
        self.rubric = sorted(rubric, key=lambda level: level.score_range) if rubric else None
        self.top_logprobs = top_logprobs
        super().__init__(threshold, model, **options)

    @property
    def __name__(self) -> str:
        return f"{self.name} [GEval]"

    @property
    def fields(self) -> list[str]:  # type: ignore[override]
        return [getattr(param, "value", param) for param in self.evaluation_params]

    @property
    def evaluation_steps(self) -> list[str] | None:
        """The given steps, else those that the judge wrote, once it has."""
        return self._steps.known(self.criteria, self.fields)

    @evaluation_steps.setter
    def evaluation_steps(self, steps: Sequence[str] | None) -> None:
        self._steps = Steps(steps)

    def check(self) -> None:
        super().check()
        if isinstance(self.evaluation_params, str) or not self.evaluation_params:
            raise InputError("`evaluation_params` is a list of the fields that the judge may see.")
        if unknown := set(self.fields) - self.allowed_fields():
            known = ", ".join(sorted(self.allowed_fields()))
            raise InputError(f"Unknown `evaluation_params` {sorted(unknown)}. Use: {known}.")
        if not (self.evaluation_steps or (self.criteria or "").strip()):
            raise InputError(f"{self.__name__} needs `criteria` or `evaluation_steps`.")
        ranges = [level.score_range for level in self.rubric or ()]
        if any(lower[1] >= upper[0] for lower, upper in pairwise(ranges)):
            raise InputError(f"The rubric's ranges overlap: {ranges}.")
        if ranges and ranges[0][0] == ranges[-1][1]:
            raise InputError(f"The rubric's scale has the one point {ranges[0][0]}.")

    def allowed_fields(self) -> set[str]:
        return set(map(str, SingleTurnParams))

    def shown(self, case: Any) -> Material:
        """What the judge sees: only the named fields, with the long ones first."""
        return material(case, *sorted(self.fields, key=lambda name: "context" not in name))

    async def assess(self, case: Any) -> Outcome:
        steps = await self._steps.get(self.criteria, self.fields, self.ask)
        levels = [(*level.score_range, level.expected_outcome) for level in self.rubric or ()]
        scale = (levels[0][0], levels[-1][1]) if levels else (0, 10)
        if self.strict_mode:
            best = f" It earns this: {levels[-1][2]}" if levels else ""
            levels = [(0, 0, "Falls short in any way."), (1, 1, f"Meets every step fully.{best}")]
            scale = (0, 1)
        shown = self.shown(case)
        rating = await self.ask(
            Rate(
                instructions=self.instructions,
                material=shown,
                steps=steps,
                scale=scale,
                levels=levels,
                top_logprobs=0 if self.strict_mode else self.top_logprobs,
            )
        )
        field = "actual_output" if "actual_output" in shown else None
        text = case.actual_output if field else ""
        verdict = Evidence(
            *(text, field, None, 0, len(text)),
            verdict=f"{rating.chosen} on a scale of {scale[0]} to {scale[1]}",
            ok=rating.chosen == 1
            if self.strict_mode
            else round(rating.score, 12) >= self.threshold,
            reason=rating.reason,
        )
        return Outcome(rating.score, rating.reason, [verdict], {"weighted": rating.weighted})
