from collections.abc import Sequence

from adjudge.metrics.conversation.base import WindowedMetric
from adjudge.metrics.rag.support import SupportMetric
from adjudge.results import Passage
from adjudge.test_case import ConversationalTestCase
from adjudge.text import sentences


class TurnFaithfulnessMetric(WindowedMetric):
    """The share of the assistant's sentences that the context retrieved so far supports."""

    name = "Turn Faithfulness"
    fields = ("turns", "retrieval_context")
    extras = ("retrieval_context", "tools_called")
    counted = "sentences are supported by the context"
    instructions = (
        "The items are the sentences of the assistant's turns. Check each against its context "
        "alone, not against what you know. Its context is the retrieval context, the tool outputs "
        "and the user's words in its own turn and earlier ones, and any system prompt. Rewording "
        "and plain inference are fine. One added or changed name, number, date or other detail "
        "spoils the sentence."
    )
    verdicts = SupportMetric.verdicts
    left_out = SupportMetric.left_out

    def passages(self, case: ConversationalTestCase, indexes: Sequence[int]) -> list[Passage]:
        """Replies from before the first retrieval have nothing to be faithful to."""
        first = next(n for n, turn in enumerate(case.turns) if turn.retrieval_context is not None)
        return [
            sentence
            for index in indexes
            if index >= first
            for sentence in sentences(case.turns[index].content, "turns", index)
        ]
