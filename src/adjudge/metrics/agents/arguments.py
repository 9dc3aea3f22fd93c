from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.agents.tools import signature
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase


class ArgumentCorrectnessMetric(JudgedMetric):
    """The share of tool calls whose arguments are right for the input."""

    name = "Argument Correctness"
    fields = ("input", "tools_called")
    instructions = (
        "The items are the tool calls that an agent made for the input, in order. Decide whether "
        "the arguments of each are right, given the input and the outputs of earlier calls. "
        "Whether it was the best tool, and whether it succeeded, do not matter here."
    )
    verdicts = {
        "correct": "every value fits what was asked or learned, and none that is needed is missing",
        "incorrect": "a value is wrong, made up or missing",
    }

    async def assess(self, case: LLMTestCase) -> Outcome:
        calls = enumerate(case.tools_called or ())
        passages = [Passage(signature(call), "tools_called", index) for index, call in calls]
        evidence = await self.judge_each(passages, material(case, "tools_called", "input"))
        empty = Outcome(None, "No tool was called.")
        return self.share(evidence, "calls have the right arguments", empty=empty)
