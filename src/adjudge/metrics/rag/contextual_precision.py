from collections.abc import Sequence
from dataclasses import replace

from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.questions import Task
from adjudge.results import Evidence
from adjudge.test_case import LLMTestCase
from adjudge.text import chunks


def average_precision(useful: Sequence[bool]) -> float:
    """The mean, over the useful chunks, of the precision at each one's rank."""
    ranks = [rank for rank, hit in enumerate(useful, 1) if hit]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(ranks) if ranks else 0.0


class ContextualPrecisionMetric(JudgedMetric):
    """Average precision of the useful chunks, in rank order."""

    name = "Contextual Precision"
    fields = ("input", "expected_output", "retrieval_context")
    task = Task.USEFULNESS
    instructions = (
        "The items are passages that were retrieved for the input. Decide whether each helps to "
        "arrive at the expected output. Judge each alone: one that repeats another still helps."
    )
    verdicts = {
        "useful": "it holds at least one fact that the expected output uses",
        "not_useful": "it holds none",
    }

    async def assess(self, case: LLMTestCase) -> Outcome:
        retrieved = chunks(case.retrieval_context or (), "retrieval_context")
        filled = [chunk for chunk in retrieved if chunk.text.strip()]
        judged = iter(await self.judge_each(filled, material(case, "input", "expected_output")))
        evidence = [
            next(judged)
            if chunk.text.strip()
            else Evidence(chunk.text, chunk.field, chunk.index, verdict="not_useful", ok=False)
            for chunk in retrieved
        ]
        empty = Outcome(0, "Nothing was retrieved.")
        outcome = self.share(evidence, "chunks are useful", empty=empty)
        return replace(outcome, score=average_precision([bool(item.ok) for item in evidence]))
