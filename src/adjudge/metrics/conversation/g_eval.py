from collections.abc import Sequence
from typing import Any, Unpack

from adjudge.metrics._core.judged import KeywordOptions, material
from adjudge.metrics.conversation.base import BaseConversationalMetric, transcript
from adjudge.metrics.g_eval import GEval, Rubric
from adjudge.questions import Material
from adjudge.test_case import ConversationalTestCase, MultiTurnParams


class ConversationalGEval(GEval, BaseConversationalMetric):
    """A rating of a whole conversation on your own criteria or steps."""

    instructions = (
        "Rate the assistant's part in the conversation by following the steps. "
        "Use only what is given here."
    )

    def __init__(
        self,
        name: str,
        evaluation_params: Sequence[MultiTurnParams] | None = None,
        criteria: str | None = None,
        evaluation_steps: Sequence[str] | None = None,
        model: Any = None,
        threshold: float = 0.5,
        top_logprobs: int = 20,
        rubric: Sequence[Rubric] | None = None,
        **options: Unpack[KeywordOptions],
    ) -> None:
        params: Any = ["role", "content"] if evaluation_params is None else evaluation_params
        super().__init__(
            name, params, criteria, evaluation_steps, rubric, model, threshold, top_logprobs,
            **options,
        )  # fmt: skip

    @property
    def __name__(self) -> str:
        return f"{self.name} [Conversational GEval]"

    @property
    def fields(self) -> list[str]:  # type: ignore[override]
        """The judge always sees who said what."""
        return list(dict.fromkeys(["role", "content", *super().fields]))

    def allowed_fields(self) -> set[str]:
        return set(map(str, MultiTurnParams))

    def shown(self, case: ConversationalTestCase) -> Material:
        overall = [name for name in self.fields if getattr(case, name, None) is not None]
        return {"turn": transcript(case.turns, self.fields), **material(case, *overall)}
