from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.questions import Task
from adjudge.test_case import LLMTestCase
from adjudge.text import whole


class CorrectnessMetric(JudgedMetric):
    """Whether the output gives the expected answer, in any words."""

    name = "Correctness"
    fields = ("input", "actual_output", "expected_output")
    task = Task.EQUIVALENCE
    instructions = (
        "The item is an answer to the input. Decide whether it gives the answer that the expected "
        "output gives. Compare meaning: other words, another name for the same thing, another "
        "form of a date or number, and more or less detail are fine if the input is still "
        "answered. Where the expected output lists alternatives, any one will do."
    )
    verdicts = {
        "correct": "someone who wanted the expected output would accept it",
        "incorrect": "it gives another answer, contradicts or misses the main point, or gives none",
    }

    async def assess(self, case: LLMTestCase) -> Outcome:
        if not (case.expected_output or "").strip():
            return Outcome(None, "The expected output is empty.")
        if not (case.actual_output or "").strip():
            return Outcome(0, "The output is empty.")
        output = whole(case.actual_output or "", "actual_output")
        return await self.decide(output, material(case, "input", "expected_output"))
