"""Score the output of LLM applications with a judge model."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from adjudge._internal.lazy import exports, load

if TYPE_CHECKING:
    from adjudge.compat.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig
    from adjudge.errors import InputError, JudgeError
    from adjudge.gate import Gate
    from adjudge.runner.assertion import assert_test
    from adjudge.runner.contest import compare
    from adjudge.runner.evaluation import a_evaluate, evaluate

__version__ = "0.1.0"
__all__ = [
    "AsyncConfig",
    "CacheConfig",
    "DisplayConfig",
    "ErrorConfig",
    "Gate",
    "InputError",
    "JudgeError",
    "a_evaluate",
    "assert_test",
    "compare",
    "evaluate",
]
__getattr__ = exports(
    __name__,
    {
        "AsyncConfig": "compat.configs",
        "CacheConfig": "compat.configs",
        "DisplayConfig": "compat.configs",
        "ErrorConfig": "compat.configs",
        "Gate": "gate",
        "InputError": "errors",
        "JudgeError": "errors",
        "a_evaluate": "runner.evaluation",
        "assert_test": "runner.assertion",
        "compare": "runner.contest",
        "evaluate": "runner.evaluation",
    },
)


def _alias(target: str, *paths: str) -> None:
    """DeepEval's deeper import paths. A real `evaluate` module would hide the function."""

    def get(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return load(f"{target}:{name}")

    for path in paths:
        module = sys.modules[f"adjudge.{path}"] = ModuleType(f"adjudge.{path}")
        vars(module)["__getattr__"] = get


_alias("adjudge", "evaluate", "evaluate.configs", "evaluate.evaluate")
_alias("adjudge.run_record", "evaluate.types")
_alias("adjudge.models", "models.base_model", "models.llms")
_alias("adjudge.metrics", "metrics.base_metric")
_alias("adjudge.test_case", "test_case.llm_test_case", "test_case.conversational_test_case")
_alias("adjudge.dataset", "dataset.golden")
