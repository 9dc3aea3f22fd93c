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
_exported = exports(__name__, _MODULES)

__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    # `from ... import` would drop the message of an AttributeError.
    if name.endswith(("Metric", "Eval")) and name not in _MODULES:
        raise ImportError(
            f"adjudge has no {name}. `adjudge metrics` lists what it has. If this is one of "
            "DeepEval's, import it from deepeval.metrics: adjudge's `evaluate` runs it."
        )
    return _exported(name)
