"""Is a claim a good normalization of a post? The post is `input`, the claim `actual_output`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

from adjudge.errors import InputError
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.g_eval import GEval

_VERIFIABLE = (
    "Decide whether evidence could show the claim to be true or false. "
    "Opinions, jokes, questions and vague predictions can't be checked."
)
_SELF_CONTAINED = (
    "Read the claim without the post. It must name who or what it is about, "
    "with any place, date and figure that the post gives and a check would need."
)
_CENTRAL = "Find the post's main assertion. The claim must state that one, not a side remark."
_CLEAR = (
    "The claim should be one plain sentence with one reading, "
    "free of hashtags, emojis, links, repetition and appeals to the reader."
)
_WORTH_CHECKING = (
    "Weigh whether a fact-checker should spend time on it: "
    "public interest, harm if it is believed, and the likelihood that it is false."
)
_CONSISTENT = (
    "Compare names, figures, dates, negation and certainty with the post. "
    "The claim must change none and add nothing, and must keep the post's language."
)


@dataclass
class ClaimMetric(GEval):
    """A G-Eval preset: a name and fixed steps."""

    instructions = (
        "The input is a social media post. The actual output is a claim drawn from it for "
        "fact-checkers. Rate the claim by following the steps. It need not be true: a false claim "
        "can be well put. In your reason, say what should change, if anything."
    )
    steps: ClassVar[tuple[str, ...]] = ()
    positional = ("threshold", "model")

    name: str = field(init=False)

    def __post_init__(self) -> None:
        if self.criteria or (
            "_steps" in vars(self) and self._steps.given not in ([], [*self.steps])
        ):
            raise InputError(f"{self.name} has fixed steps. Use `extra_instructions`, or a GEval.")
        self.evaluation_steps = self.steps
        self.evaluation_params = self.evaluation_params or cast(Any, list(self.basic_fields))
        super().__post_init__()

    @property
    def __name__(self) -> str:
        return self.name

    async def assess(self, case: Any) -> Outcome:
        if not case.actual_output.strip():
            return Outcome(0.0, "There is no claim.")
        return await super().assess(case)


class ClaimQualityMetric(ClaimMetric):
    """Is the claim checkable, central, clear, worth checking and true to the post?"""

    name = "Claim Quality Assessment"
    steps = (
        f"{_VERIFIABLE} {_SELF_CONTAINED}",
        _CENTRAL,
        _CLEAR,
        _WORTH_CHECKING,
        f"{_CONSISTENT} A claim that distorts the post belongs in the lower half of the scale.",
    )


class VerifiabilityMetric(ClaimMetric):
    """Can the claim, read alone, be checked against evidence?"""

    name = "Verifiability"
    steps = (_VERIFIABLE, _SELF_CONTAINED)


class CheckWorthinessMetric(ClaimMetric):
    """Is the claim worth a fact-checker's time?"""

    name = "Check-Worthiness"
    steps = (_WORTH_CHECKING, "Private matters, trivia and common knowledge rate low.")


class FactualConsistencyMetric(ClaimMetric):
    """Does the claim say only what the post says?"""

    name = "Factual Consistency"
    steps = (_CONSISTENT, "Leaving out side remarks is no fault, unless the meaning shifts.")


class ClarityMetric(ClaimMetric):
    """Is the claim one concise sentence with one reading?"""

    name = "Clarity"
    steps = (_CLEAR, "Look for words that could go, and pronouns with nothing to refer to.")


class ClaimRelevanceMetric(ClaimMetric):
    """Is the claim the post's central assertion?"""

    name = "Relevance"
    steps = (_CENTRAL, "Check that it keeps what is essential to that assertion, and no more.")


class ScientificAccuracyMetric(ClaimMetric):
    """Does the claim keep the causation, strength and scope of the post's finding?"""

    name = "Scientific Accuracy"
    steps = (
        "Causation: a link or correlation in the post must not become a cause, nor the reverse.",
        "Overstatement: hedges, effect sizes and the strength of the evidence must be kept.",
        "Scope: the population, species, dose and conditions must be no wider than in the post.",
    )
