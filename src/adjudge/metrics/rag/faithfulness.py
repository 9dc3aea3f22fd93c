from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.rag.support import SupportMetric
from adjudge.test_case import LLMTestCase


class FaithfulnessMetric(SupportMetric):
    """The share of the output's sentences that the retrieved context supports."""

    name = "Faithfulness"
    fields = ("input", "actual_output", "retrieval_context")

    async def assess(self, case: LLMTestCase) -> Outcome:
        evidence = await self.support(case, "actual_output", case.retrieval_context)
        empty = Outcome(None, "The output claims nothing.")
        return self.share(evidence, "sentences are supported by the context", empty=empty)
