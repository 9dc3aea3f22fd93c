"""DeepEval's import path."""

from adjudge.test_case import ConversationalTestCase, MultiTurnParams, Turn, TurnParams

__all__ = ["ConversationalTestCase", "MultiTurnParams", "Turn", "TurnParams"]
