"""The retriever's part in a conversation: what each reply's `retrieval_context` holds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from statistics import fmean

from adjudge.metrics._core.judged import material
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.conversation.base import WindowedMetric
from adjudge.metrics.rag.contextual_precision import average_precision
from adjudge.questions import Material
from adjudge.results import Passage
from adjudge.test_case import ConversationalTestCase
from adjudge.text import sentences

_NOTHING = Outcome(0, "Nothing was retrieved.")


def _chunks(case: ConversationalTestCase, indexes: Sequence[int]) -> list[Passage]:
    """Each is placed at its turn. It has no offsets, since it is not in the turn's content."""
    return [
        Passage(chunk, "turns", index)
        for index in indexes
        for chunk in case.turns[index].retrieval_context or ()
        if chunk.strip()
    ]


class TurnContextualRelevancyMetric(WindowedMetric):
    """The share of the retrieved sentences that bear on what the user was asking then."""

    name = "Turn Contextual Relevancy"
    fields = ("turns", "retrieval_context")
    extras = ()
    sees_system_prompt = False
    instructions = (
        "The items are the sentences of passages that were retrieved for the assistant's turns. "
        "Decide whether each would help to answer what the user wanted at its turn. "
        "Whether the assistant used it does not matter."
    )
    verdicts = {
        "relevant": "it gives the answer, part of it, or a fact needed to reach it",
        "irrelevant": "it does not, even if it shares the subject or serves another turn",
    }

    def passages(self, case: ConversationalTestCase, indexes: Sequence[int]) -> list[Passage]:
        return [
            replace(chunk, text=sentence.text)
            for chunk in _chunks(case, indexes)
            for sentence in sentences(chunk.text, "turns")
        ]

    async def assess(self, case: ConversationalTestCase) -> Outcome:
        evidence = await self.judge_turns(case)
        return self.share(evidence, "retrieved sentences bear on their turn", empty=_NOTHING)


class TurnContextualPrecisionMetric(WindowedMetric):
    """Average precision of each turn's useful chunks, averaged over the turns that retrieved."""

    name = "Turn Contextual Precision"
    fields = ("turns", "retrieval_context", "expected_outcome")
    extras = ()
    sees_system_prompt = False
    instructions = (
        "The items are passages that were retrieved for the assistant's turns. Decide whether each "
        "helps to answer the user at its turn, on the way to the expected outcome. Judge each "
        "alone: one that repeats another still helps."
    )
    verdicts = {
        "useful": "it holds at least one fact that a good reply at that turn would use",
        "not_useful": "it holds none",
    }

    def background(self, case: ConversationalTestCase) -> Material:
        return material(case, "expected_outcome")

    def passages(self, case: ConversationalTestCase, indexes: Sequence[int]) -> list[Passage]:
        return _chunks(case, indexes)

    async def assess(self, case: ConversationalTestCase) -> Outcome:
        evidence = await self.judge_turns(case)
        precisions = [
            average_precision([bool(chunk.ok) for chunk in ranking])
            for _, ranking in groupby(evidence, lambda chunk: chunk.index)
        ]
        outcome = self.share(evidence, "chunks are useful", empty=_NOTHING)
        return replace(outcome, score=fmean(precisions or [0]))


class TurnContextualRecallMetric(WindowedMetric):
    """The share of the expected outcome's sentences that the retrieved context is enough for.

    Args:
        window_size: No effect: the outcome is that of the whole conversation.
    """

    name = "Turn Contextual Recall"
    fields = ("turns", "retrieval_context", "expected_outcome")
    instructions = (
        "The items are the sentences of the outcome that a conversation should have. The context "
        "is all that was retrieved during it. Decide from the context alone, not from what you "
        "know, whether it holds the information that each needs."
    )
    verdicts = {
        "covered": "the context gives every fact that it states or that reaching it takes",
        "missing": "some such fact is absent, or the context says otherwise",
        "no_facts": "it needs no information, like a demand on the assistant's manner",
    }
    left_out = ("no_facts",)

    async def assess(self, case: ConversationalTestCase) -> Outcome:
        context = dict.fromkeys(chunk.text for chunk in _chunks(case, range(len(case.turns))))
        if not context:
            return _NOTHING
        expected = sentences(case.expected_outcome or "", "expected_outcome")
        evidence = await self.judge_each(expected, {"context": list(context)})
        empty = Outcome(None, "The expected outcome needs no information.")
        return self.share(evidence, "expected sentences are covered by the context", empty=empty)
