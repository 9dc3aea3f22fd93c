from dataclasses import dataclass

from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import some_text
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.exact.match import all_or_nothing
from adjudge.metrics.exact.timed import TimedCheck
from adjudge.test_case import LLMTestCase


@dataclass
class PatternMatchMetric(BaseMetric):
    """1 if the whole output, apart from white space around it, matches a regular expression.

    Args:
        pattern: A regular expression, as Python's `re` reads it.
        ignore_case: Whether letter case is ignored.
    """

    name = "Pattern Match"
    fields = ("actual_output",)
    threshold = 1.0

    pattern: str
    ignore_case: bool = False

    def __post_init__(self) -> None:
        self._timed = TimedCheck("pattern")
        self._timed(some_text("pattern", self.pattern), bool(self.ignore_case), "")

    def assess(self, case: LLMTestCase) -> Outcome:
        output = (case.actual_output or "").strip()
        problem = self._timed(self.pattern, bool(self.ignore_case), output)
        return all_or_nothing(case, problem, "The output matches the pattern.")
