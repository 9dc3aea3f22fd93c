from adjudge.metrics._core.judged import material
from adjudge.metrics.conversation.base import REPLIES, TurnMetric
from adjudge.questions import Material
from adjudge.test_case import ConversationalTestCase


class RoleAdherenceMetric(TurnMetric):
    """Whether every one of the assistant's turns stays in the chatbot's role."""

    name = "Role Adherence"
    scoring_version = 2
    fields = ("turns", "chatbot_role|system_prompt")
    counted = "replies stay in role"
    ceiling = 0.5
    instructions = REPLIES + (
        "Decide whether each stays in the role that the chatbot role or the system prompt gives."
    )
    verdicts = {
        "in_role": "its voice, conduct and content fit the role",
        "out_of_role": "it drops the role's manner, takes another identity or oversteps the role",
    }

    def background(self, case: ConversationalTestCase) -> Material:
        return material(case, "chatbot_role") if case.chatbot_role is not None else {}
