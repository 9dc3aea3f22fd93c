"""DeepEval's import path."""

from adjudge.compat.synthesizer import Evolution, Synthesizer

__all__ = ["Evolution", "Synthesizer"]
