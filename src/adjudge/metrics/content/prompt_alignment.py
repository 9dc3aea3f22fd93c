from collections.abc import Sequence
from typing import Any, Unpack

from adjudge.metrics._core.judged import JudgedMetric, KeywordOptions, material
from adjudge.metrics._core.options import some_texts
from adjudge.metrics._core.outcome import Outcome
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase


class PromptAlignmentMetric(JudgedMetric):
    """The share of your prompt's instructions that the output follows."""

    name = "Prompt Alignment"
    fields = ("input", "actual_output")
    instructions = (
        "The items are rules that the writer of the actual output was given. Decide whether the "
        "output keeps each. Judge only the rule, not whether the output is good."
    )
    verdicts = {
        "followed": "the output keeps the rule fully, or the rule's condition does not arise",
        "broken": "the output breaks it, even in part",
    }

    def __init__(
        self,
        prompt_instructions: Sequence[str],
        threshold: float | None = None,
        model: Any = None,
        **options: Unpack[KeywordOptions],
    ) -> None:
        self.prompt_instructions = some_texts("prompt_instructions", prompt_instructions)
        super().__init__(threshold, model, **options)

    async def assess(self, case: LLMTestCase) -> Outcome:
        rules = self.prompt_instructions if (case.actual_output or "").strip() else []
        evidence = await self.judge_each(list(map(Passage, rules)), material(case, *self.fields))
        empty = Outcome(0, "The output is empty.")
        return self.share(evidence, "instructions are followed", empty=empty)
