"""DeepEval's import path."""

from adjudge.metrics.g_eval import Rubric

__all__ = ["Rubric"]
