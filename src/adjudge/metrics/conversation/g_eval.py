from collections.abc import Sequence
from dataclasses import dataclass

from adjudge.metrics._core.judged import material
from adjudge.metrics.conversation.base import BaseConversationalMetric, turn_lines
from adjudge.metrics.g_eval import GEval
from adjudge.questions import Material
from adjudge.test_case import ConversationalTestCase, MultiTurnParams


@dataclass
class ConversationalGEval(GEval, BaseConversationalMetric):
    """A rating of a whole conversation on your own criteria or steps."""

    instructions = (
        "Rate the assistant's part in the conversation by following the steps. "
        "Use only what is given here."
    )
    params_type = MultiTurnParams
    basic_fields = ("role", "content")
    positional = (
        *("name", "evaluation_params", "criteria", "evaluation_steps"),
        *("model", "threshold", "top_logprobs", "rubric"),
    )

    evaluation_params: Sequence[MultiTurnParams] | None = None  # type: ignore[assignment]

    @property
    def __name__(self) -> str:
        return f"{self.name} [Conversational GEval]"

    @property
    def fields(self) -> list[str]:  # type: ignore[override]
        """The judge always sees who said what."""
        return list(dict.fromkeys(["role", "content", *self.shown_fields]))

    def shown(self, case: ConversationalTestCase) -> Material:
        overall = [name for name in self.fields if getattr(case, name, None) is not None]
        return {"turn": turn_lines(case.turns, self.fields), **material(case, *overall)}
