from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.test_case import LLMTestCase
from adjudge.text import shorten, whole


def all_or_nothing(case: LLMTestCase, problem: str | None, otherwise: str) -> Outcome:
    """0 with the problem as its reason or, if there is none, 1 with the other reason."""
    output, reason = whole(case.actual_output or "", "actual_output"), problem or otherwise
    verdict = evidence_of(output, "fails" if problem else "passes", not problem, reason)
    return Outcome(float(not problem), reason, [verdict])


class ExactMatchMetric(BaseMetric):
    """1 if the output is the expected output, apart from white space around it."""

    name = "Exact Match"
    fields = ("actual_output", "expected_output")
    threshold = 1.0

    async def assess(self, case: LLMTestCase) -> Outcome:
        expected = (case.expected_output or "").strip()
        same = (case.actual_output or "").strip() == expected
        problem = None if same else f'The output is not "{shorten(expected)}".'
        return all_or_nothing(case, problem, "The output is the expected output.")
