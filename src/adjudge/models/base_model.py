"""DeepEval's import path."""

from adjudge.models import DeepEvalBaseLLM

__all__ = ["DeepEvalBaseLLM"]
