"""DeepEval's import path."""

from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult

__all__ = ["EvaluationResult", "TestResult"]
