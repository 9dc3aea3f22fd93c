from typing import Any, Unpack

from adjudge.metrics._core.judged import KeywordOptions
from adjudge.metrics.conversation.base import TurnMetric


class ConversationCompletenessMetric(TurnMetric):
    """The share of the user's requests that are met by the end of the conversation."""

    name = "Conversation Completeness"
    speaker = "user"
    counted = "requests are met"
    instructions = (
        "The items are the user's turns in the conversation. Decide whether the assistant, by the "
        "end, has met what each asks for. A request belongs to the turn that first makes it."
    )
    verdicts = {
        "met": "all that it asks for was given or done",
        "unmet": "some of it was ignored, declined, or only promised",
        "no_request": "it asks for nothing new, like thanks, a detail or a reminder, or the user "
        "later withdrew it",
    }
    left_out = ("no_request",)

    def __init__(
        self,
        threshold: float | None = None,
        model: Any = None,
        *,
        window_size: int | None = None,  # DeepEval takes it too, and it has no effect there either.
        **options: Unpack[KeywordOptions],
    ) -> None:
        super().__init__(threshold, model, **options)
