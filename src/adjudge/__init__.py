"""Score the output of LLM applications with a judge model."""

import importlib
from typing import TYPE_CHECKING

from adjudge._internal.lazy import exports

if TYPE_CHECKING:
    from adjudge.compat.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig
    from adjudge.compat.hyperparameters import log_hyperparameters
    from adjudge.errors import InputError, JudgeError
    from adjudge.gate import Gate
    from adjudge.runner.assertion import assert_test
    from adjudge.runner.contest import compare
    from adjudge.runner.evaluation import a_evaluate, evaluate
    from adjudge.runner.http_task import HttpTask

__version__ = "0.1.0"
__all__ = [
    "AsyncConfig",
    "CacheConfig",
    "DisplayConfig",
    "ErrorConfig",
    "Gate",
    "HttpTask",
    "InputError",
    "JudgeError",
    "a_evaluate",
    "assert_test",
    "compare",
    "evaluate",
    "log_hyperparameters",
]
__getattr__ = exports(
    __name__,
    {
        "AsyncConfig": "compat.configs",
        "CacheConfig": "compat.configs",
        "DisplayConfig": "compat.configs",
        "ErrorConfig": "compat.configs",
        "Gate": "gate",
        "HttpTask": "runner.http_task",
        "InputError": "errors",
        "JudgeError": "errors",
        "a_evaluate": "runner.evaluation",
        "assert_test": "runner.assertion",
        "compare": "runner.contest",
        "evaluate": "runner.evaluation",
        "log_hyperparameters": "compat.hyperparameters",
    },
)

# The first import of the package `adjudge.evaluate` hides the function of that name. So it is
# imported here, and the name is freed again.
importlib.import_module("adjudge.evaluate")
del globals()["evaluate"]
