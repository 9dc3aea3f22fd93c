"""DeepEval's import path."""

from adjudge.metrics import BaseConversationalMetric, BaseMetric

__all__ = ["BaseConversationalMetric", "BaseMetric"]
