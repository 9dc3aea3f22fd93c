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
    instructions = (
        "The items are the sentences of one reply to the input, in order. Decide whether each "
        "addresses what the input asks. Whether it is true does not matter here."
    )
    verdicts = {
        "relevant": "it answers the input, or introduces, explains or qualifies that answer",
        "irrelevant": "it is about something else, even on the same subject, or avoids answering",
        "no_claim": "it is only a courtesy, an offer of more help, a source line or layout",
    }
    left_out = ("no_claim",)

    async def assess(self, case: LLMTestCase) -> Outcome:
        output = sentences(case.actual_output or "", "actual_output")
        evidence = await self.judge_each(output, material(case, "input"))
        empty = Outcome(0, "The output gives no answer." if output else "The output is empty.")
        return self.share(evidence, "sentences address the input", empty=empty)
