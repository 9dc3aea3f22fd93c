from adjudge.metrics._core.outcome import evidence_of
from adjudge.metrics.conversation.base import REPLIES, WindowedMetric
from adjudge.results import Evidence, Passage
from adjudge.test_case import ConversationalTestCase


class TurnRelevancyMetric(WindowedMetric):
    """The share of the assistant's turns that respond to what the user has said."""

    name = "Turn Relevancy"
    counted = "replies are relevant"
    instructions = REPLIES + (
        "Decide whether each responds to what the user has said up to then. "
        "Whether it is true does not matter here."
    )
    verdicts = {
        "relevant": "it answers, asks what is needed in order to answer, or returns a courtesy",
        "irrelevant": "it is about something else, or ignores what was asked",
    }

    async def judge_turns(self, case: ConversationalTestCase) -> list[Evidence]:
        silences = [
            evidence_of(Passage("", "turns", index), "irrelevant", False, "The reply is empty.")
            for index, turn in enumerate(case.turns)
            if turn.role == "assistant" and not (turn.content.strip() or turn.tools_called)
        ]
        return sorted(await super().judge_turns(case) + silences, key=lambda item: item.index or 0)
