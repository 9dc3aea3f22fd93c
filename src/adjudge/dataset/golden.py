"""DeepEval's import path."""

from adjudge.compat.goldens import ConversationalGolden, Golden, Persona

__all__ = ["ConversationalGolden", "Golden", "Persona"]
