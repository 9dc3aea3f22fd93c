from dataclasses import replace

from adjudge.metrics._core.outcome import Outcome, weight
from adjudge.metrics.rag.support import SupportMetric
from adjudge.test_case import LLMTestCase


class HallucinationMetric(SupportMetric):
    """Whether the whole output is grounded: under 0.5 if any one sentence is unsupported."""

    name = "Hallucination"
    fields = ("input", "actual_output", "context|retrieval_context")

    async def assess(self, case: LLMTestCase) -> Outcome:
        context = case.context or case.retrieval_context
        evidence = await self.support(case, "actual_output", context, graded=True)
        empty = Outcome(None, "The output claims nothing.")
        outcome = self.share(evidence, "sentences are grounded in the context", empty=empty)
        if outcome.score is None:
            return outcome
        counted = [item for item in evidence if item.ok is not None]
        weakest = min(weight(item) for item in counted)
        if outcome.all_good:
            return replace(outcome, score=max(0.5, weakest))
        # Without probabilities the weakest is always 0, so the share of good sentences grades it.
        graded = all(item.probability is not None for item in counted)
        return replace(outcome, score=min(0.49, weakest if graded else outcome.score / 2))
