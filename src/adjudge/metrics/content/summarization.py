from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from adjudge.metrics._core.checks import some_texts, whole_number
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.rag.support import SupportMetric
from adjudge.questions import Write
from adjudge.results import Evidence, Passage
from adjudge.test_case import LLMTestCase
from adjudge.text import sentences

_ASK = (
    "Write up to {n} yes-or-no questions, in the source's language, about the different points "
    "that any good summary of the source must keep. The source must answer yes to each."
)
_COVERAGE = "The items are questions about a source. Decide whether its summary answers each."
_COVERED = {
    "covered": "the source answers yes, and a reader of the summary alone would too",
    "missing": "the source answers yes, but the summary does not show it",
    "not_in_source": "the source does not answer yes",
}


class KeyQuestions(BaseModel):
    questions: list[str] = Field(min_length=1)


@dataclass
class SummarizationMetric(SupportMetric):
    """The lower of two shares: sentences that the source supports, and key points kept.

    Args:
        n: How many key questions the judge writes from the source.
        assessment_questions: Your own yes-or-no questions, instead.
    """

    name = "Summarization"
    fields = ("input", "actual_output")
    task = None  # type: ignore[assignment]
    left_out = ("no_claim", "not_in_source")  # type: ignore[assignment]
    positional = ("threshold", "n", "model")

    n: int = 5
    assessment_questions: Sequence[str] | None = None

    def __post_init__(self) -> None:
        whole_number("n", self.n, 40)
        given = self.assessment_questions
        self.assessment_questions = some_texts("assessment_questions", given) if given else None

    async def assess(self, case: LLMTestCase) -> Outcome:
        if not case.input.strip():
            return Outcome(None, "The source is empty.")
        if not (summary := sentences(case.actual_output or "", "actual_output")):
            return Outcome(0, "The output is empty.")
        source = {"context": case.input, "input": "Summarize the context."}
        support = await self.judge_each(summary, source)
        kept = await self._coverage(case)
        aligned = self.share(
            support, "sentences are supported", empty=Outcome(0, "It claims nothing.")
        )
        unasked = Outcome(None, "The source answers none of the questions.")
        covered = self.share(kept, "key points are kept", empty=unasked)
        scores = {"Alignment": aligned.score, "Coverage": covered.score}
        lowest = min(score for score in scores.values() if score is not None)
        details = {"score_breakdown": scores}
        return Outcome(lowest, f"{aligned.reason} {covered.reason}", support + kept, details)

    @property
    def score_breakdown(self) -> dict[str, float | None] | None:
        """The latest result's two shares, as `Alignment` and `Coverage`."""
        return self.result.details.get("score_breakdown") if self.result else None

    async def _coverage(self, case: LLMTestCase) -> list[Evidence]:
        questions = self.assessment_questions
        if not questions:  # Written without sight of the summary, so that it can't steer them.
            source = {"source": case.input}
            asked = Write(instructions=_ASK.format(n=self.n), material=source, schema=KeyQuestions)
            questions = (await self.ask(asked)).questions[: self.n]
        shown = {"source": case.input, "summary": case.actual_output or ""}
        return await self.judge_each(
            list(map(Passage, questions)), shown, instructions=_COVERAGE, verdicts=_COVERED
        )
