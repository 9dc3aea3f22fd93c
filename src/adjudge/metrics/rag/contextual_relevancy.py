from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.questions import Task
from adjudge.test_case import LLMTestCase
from adjudge.text import sentences


class ContextualRelevancyMetric(JudgedMetric):
    """The share of the retrieved context's sentences that bear on the input."""

    name = "Contextual Relevancy"
    scoring_version = 2
    fields = ("input", "retrieval_context")
    task = Task.TOPICALITY
    instructions = "The items are retrieved sentences, in order. Does each help answer the input?"
    verdicts = {
        "relevant": "it gives the answer, part of it, or a fact needed to reach it",
        "irrelevant": "it does not, even if it shares the subject; debris too",
        "no_claim": "only layout, like a heading or a table's header or rule",
    }
    left_out = ("no_claim",)

    async def assess(self, case: LLMTestCase) -> Outcome:
        retrieved = [
            sentence
            for index, chunk in enumerate(case.retrieval_context or ())
            for sentence in sentences(chunk, "retrieval_context", index)
        ]
        evidence = await self.judge_each(retrieved, material(case, "input"))
        empty = Outcome(0, "Only layout was retrieved." if retrieved else "Nothing was retrieved.")
        return self.share(evidence, "retrieved sentences bear on the input", empty=empty)
