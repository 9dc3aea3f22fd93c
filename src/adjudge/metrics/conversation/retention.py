from adjudge.metrics.conversation.base import REPLIES, TurnMetric


class KnowledgeRetentionMetric(TurnMetric):
    """Whether the assistant never forgets what the user has said."""

    name = "Knowledge Retention"
    scoring_version = 2
    counted = "replies keep what the user said"
    ceiling = 0.5
    instructions = REPLIES + (
        "Decide whether each shows that the assistant has lost a fact that the user gave in an "
        "earlier turn. Asking to confirm is not forgetting, and a correction replaces the old fact."
    )
    verdicts = {
        "retained": "it shows no such loss",
        "forgot": "it asks again for the fact, contradicts it, or acts as if it were never given",
    }
