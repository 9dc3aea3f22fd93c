from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.questions import Task
from adjudge.test_case import LLMTestCase
from adjudge.text import sentences


class AnswerRelevancyMetric(JudgedMetric):
    """The share of the output's sentences that address the input, courtesies and layout aside."""

    name = "Answer Relevancy"
    scoring_version = 2
    fields = ("input", "actual_output")
    task = Task.RELEVANCE
    instructions = "The items are one reply's sentences. Does each address the input, true or not?"
    verdicts = {
        "relevant": "it gives, introduces, explains or qualifies the answer",
        "irrelevant": "it evades, or is about something else, even on the same subject",
        "no_claim": "only a courtesy, offer of help, source line or layout",
    }
    left_out = ("no_claim",)

    async def assess(self, case: LLMTestCase) -> Outcome:
        output = sentences(case.actual_output or "", "actual_output")
        evidence = await self.judge_each(output, material(case, "input"))
        empty = Outcome(0, "The output gives no answer." if output else "The output is empty.")
        return self.share(evidence, "sentences address the input", empty=empty)
