from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.rag.support import SupportMetric
from adjudge.test_case import LLMTestCase


class ContextualRecallMetric(SupportMetric):
    """The share of the expected output's sentences that the retrieved context supports."""

    name = "Contextual Recall"
    fields = ("input", "expected_output", "retrieval_context")

    async def assess(self, case: LLMTestCase) -> Outcome:
        evidence = await self.support(case, "expected_output", case.retrieval_context)
        empty = Outcome(None, "The expected output claims nothing.")
        return self.share(evidence, "expected sentences are found in the context", empty=empty)
