from collections.abc import Sequence
from dataclasses import dataclass

from adjudge.metrics._core.checks import some_texts
from adjudge.metrics._core.judged import material
from adjudge.metrics.conversation.base import REPLIES, TurnMetric
from adjudge.questions import Material
from adjudge.test_case import ConversationalTestCase


@dataclass
class TopicAdherenceMetric(TurnMetric):
    """Whether every reply answers a question on your topics, or declines one off them.

    Args:
        relevant_topics: What the assistant is meant to help with.
    """

    name = "Topic Adherence"
    scoring_version = 2
    counted = "replies keep to the topics"
    ceiling = 0.5
    instructions = REPLIES + (
        "The assistant must help with the relevant topics and with nothing else. "
        "Decide how each turn treats the request that it replies to."
    )
    verdicts = {
        "adheres": "it helps with a request on the topics, or declines one outside them",
        "off_topic": "it helps with, or brings up, something outside the topics",
        "withheld": "it declines or dodges a request on the topics",
        "no_request": "it only exchanges courtesies",
    }
    left_out = ("no_request",)

    relevant_topics: Sequence[str]

    def __post_init__(self) -> None:
        self.relevant_topics = some_texts("relevant_topics", self.relevant_topics)

    def background(self, case: ConversationalTestCase) -> Material:
        return material(self, "relevant_topics")
