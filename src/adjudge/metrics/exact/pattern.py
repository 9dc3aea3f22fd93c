from typing import Any

from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.options import some_text
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.exact.confined import Confined
from adjudge.metrics.exact.match import all_or_nothing
from adjudge.test_case import LLMTestCase


class PatternMatchMetric(BaseMetric):
    """1 if the whole output, apart from white space around it, matches a regular expression."""

    name = "Pattern Match"
    fields = ("actual_output",)

    def __init__(
        self, pattern: str, ignore_case: bool = False, threshold: float = 1.0, **options: Any
    ) -> None:
        self.pattern = some_text("pattern", pattern)
        self.ignore_case = ignore_case
        self._confined = Confined("pattern")
        self._confined(pattern, bool(ignore_case), "")
        super().__init__(threshold, **options)

    def assess(self, case: LLMTestCase) -> Outcome:
        output = (case.actual_output or "").strip()
        problem = self._confined(self.pattern, bool(self.ignore_case), output)
        return all_or_nothing(case, problem, "The output matches the pattern.")
