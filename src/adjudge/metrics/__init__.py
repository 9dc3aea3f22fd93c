"""Metrics. Each is imported when it is first named. Type checkers read `__init__.pyi`."""

from adjudge._internal.lazy import exports
from adjudge.metrics._core.registry import BUILT_IN

_MODULES = {
    "BaseConversationalMetric": "conversation.base",
    "DeepAcyclicGraph": "dag.graph",
    "BaseMetric": "_core.base",
    "JudgedMetric": "_core.judged",
    "Outcome": "_core.outcome",
    "Rubric": "g_eval",
    "metric": "function",
    **dict.fromkeys(["create_metric", "metric_names", "register"], "_core.registry"),
    **{target.split(":")[1]: target.split(":")[0] for target in BUILT_IN.values()},
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
