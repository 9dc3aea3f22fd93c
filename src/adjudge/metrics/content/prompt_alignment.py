from collections.abc import Sequence
from dataclasses import dataclass

from adjudge.metrics._core.checks import some_texts
from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase


@dataclass
class PromptAlignmentMetric(JudgedMetric):
    """Whether the output follows every one of your prompt's instructions.

    Args:
        prompt_instructions: The instructions, one to an entry.
    """

    name = "Prompt Alignment"
    scoring_version = 2
    fields = ("input", "actual_output")
    ceiling = 0.5
    instructions = (
        "The items are rules that the writer of the actual output was given. Decide whether the "
        "output keeps each. Judge only the rule, not whether the output is good."
    )
    verdicts = {
        "followed": "the output keeps the rule fully, or the rule's condition does not arise",
        "broken": "the output breaks it, even in part",
    }

    prompt_instructions: Sequence[str]

    def __post_init__(self) -> None:
        self.prompt_instructions = some_texts("prompt_instructions", self.prompt_instructions)

    async def assess(self, case: LLMTestCase) -> Outcome:
        rules = self.prompt_instructions if (case.actual_output or "").strip() else []
        evidence = await self.judge_each(list(map(Passage, rules)), material(case, *self.fields))
        empty = Outcome(0, "The output is empty.")
        return self.share(evidence, "instructions are followed", empty=empty)
