"""DeepEval's import path."""

from adjudge.compat.simulator import end, proceed

__all__ = ["end", "proceed"]
