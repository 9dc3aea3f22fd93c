"""DeepEval's import path."""

from adjudge.compat.dataset import Golden

__all__ = ["Golden"]
