from dataclasses import dataclass, field

from adjudge.metrics.conversation.base import TurnMetric


@dataclass
class ConversationCompletenessMetric(TurnMetric):
    """The share of the user's requests that are met by the end of the conversation.

    Args:
        window_size: No effect, as in DeepEval.
    """

    name = "Conversation Completeness"
    scoring_version = 2
    speaker = "user"
    counted = "requests are met"
    instructions = (
        "The items are the user's turns in the conversation. Decide whether the assistant, by the "
        "end, has met what each asks for. A request belongs to the turn that first makes it. "
        "Where tool calls are shown, an action counts only if they bear it out."
    )
    verdicts = {
        "met": "all that it asks for was given or done, or was declined because the "
        "system prompt forbids it",
        "unmet": "some of it was ignored, only promised, declined without such a rule, or done "
        "wrongly or against the system prompt",
        "no_request": "it asks for nothing new, like thanks, a detail or a reminder, or the user "
        "later withdrew it",
    }
    left_out = ("no_request",)

    window_size: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.window_size = None
