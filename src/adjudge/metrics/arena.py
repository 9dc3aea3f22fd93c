from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from adjudge.errors import InputError, MissingFieldError
from adjudge.metrics._core.base import Attempt
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.metrics.g_eval import GEval
from adjudge.questions import Check, Material, Verdict
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase
from adjudge.test_case.arena_test_case import TIE, ArenaTestCase


@dataclass
class ArenaGEval(GEval):
    """Which output is better, on your criteria: 1 for a win, 0.5 for a tie and 0 for a loss.

    Args:
        baseline: What a case with no contestants is compared with: `expected_output`, or the name
            of an entry in its metadata.
    """

    instructions = (
        "Two candidates, called first and second, answer the same input. Compare them by following "
        "the steps. Their order means nothing, and length alone is no merit."
    )
    verdicts = {
        "first": "the first is better",
        "second": "the second is better",
        "equal": "neither is better",
    }
    positional = ("name", "evaluation_params", "criteria", "evaluation_steps", "model")

    baseline: str = "expected_output"

    def __post_init__(self) -> None:
        if vars(self).keys() & {"rubric", "top_logprobs"}:
            raise InputError("ArenaGEval has no scale, so no `rubric` or `top_logprobs`.")
        super().__post_init__()

    @property
    def __name__(self) -> str:
        return f"{self.name} [Arena GEval]"

    @property
    def winner(self) -> str | None:
        """The name of the latest winner, or "tie"."""
        return self.result.details.get("winner") if self.result else None

    def _report(self, attempt: Attempt) -> Any:
        """For named contestants, `measure` gives the winner's name."""
        score = super()._report(attempt)
        return self.winner if "points" in attempt.result.details else score

    def check_case(self, case: object) -> None:
        if not isinstance(case, LLMTestCase):
            return super().check_case(case)
        for side in self._sides(case).values():
            super().check_case(side)
        return None

    def _sides(self, case: LLMTestCase) -> dict[str, LLMTestCase]:
        """The case's contestants or, with none, its output and the baseline."""
        metadata = case.metadata or {}
        if "contestants" in metadata:
            arena = ArenaTestCase(metadata["contestants"])
            return {one.name: one.test_case for one in arena.contestants}
        own = self.baseline == "expected_output"
        rival = case.expected_output if own else metadata.get(self.baseline)
        if rival is None:
            raise MissingFieldError(f"{self.__name__} needs `{self.baseline}`, which is missing.")
        if "actual_output" not in self.fields or (own and self.baseline in self.fields):
            raise InputError("`evaluation_params` must name `actual_output`, and not the baseline.")
        if own:  # The judge must not be shown which side is the reference.
            case = replace(case, expected_output=None, expected_outputs=None)
        return {"the output": case, "the baseline": replace(case, actual_output=rival)}

    async def assess(self, case: LLMTestCase) -> Outcome:
        sides, named = self._sides(case), "contestants" in (case.metadata or {})
        if not named and not (case.actual_output or "").strip():
            return Outcome(0, "The output is empty.", details={"winner": "the baseline"})
        if not named and not (sides["the baseline"].actual_output or "").strip():
            return Outcome(None, "The baseline is empty.")
        points, evidence = dict.fromkeys(sides, 0.0), []
        ours = next(iter(sides))
        for one, other in combinations(sides, 2):
            won, reason = await self._match(one, other, sides)
            points[one] += won
            points[other] += 1 - won
            verdict = {1: f"beats {other}", 0: f"loses to {other}"}.get(won, f"ties with {other}")  # type: ignore[call-overload]
            passage = Passage(
                sides[one].actual_output or "", "actual_output" if one == ours else None
            )
            ok = won >= self.threshold if one == ours else None
            evidence.append(evidence_of(passage, f"{one} {verdict}", ok, reason))
        best = [name for name in points if points[name] == max(points.values())]
        details = {"winner": TIE if best[1:] else best[0], **({"points": points} if named else {})}
        reason = " ".join(f"Result: {item.verdict}. {item.reason}" for item in evidence)
        return Outcome(points[ours] / (len(sides) - 1), reason, evidence, details)

    async def _match(
        self, one: str, other: str, sides: dict[str, LLMTestCase]
    ) -> tuple[float, str]:
        """What `one` earns against `other`. A win must hold in both orders."""
        a, b = self.shown(sides[one]), self.shown(sides[other])
        if a == b:
            return 0.5, "They are the same."
        forth, back = await self._prefer(a, b), await self._prefer(b, a)
        won = {("first", "second"): 1.0, ("second", "first"): 0.0}.get(
            (forth.label, back.label), 0.5
        )
        return won, f"With {one} first: {forth.reason} With {other} first: {back.reason}"

    async def _prefer(self, first: Material, second: Material) -> Verdict:
        steps = await self._steps.get(self.criteria, self.shown_fields, self.ask)
        common = {name: value for name, value in first.items() if value == second.get(name)}
        shown = common | {
            f"{place}_{name}": value
            for place, side in (("first", first), ("second", second))
            for name, value in side.items()
            if name not in common
        }
        question = Check(
            instructions="\n- ".join([f"{self.instructions}\nSteps:", *steps]),
            material=shown,
            items=["Which candidate is better?"],
            verdicts=self.verdicts,
        )
        return (await self.ask(question))[0]
