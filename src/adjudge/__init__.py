"""Score the output of LLM applications with a judge model."""

from typing import TYPE_CHECKING

from adjudge.lazy import exports

if TYPE_CHECKING:
    from adjudge.errors import InputError, JudgeError
    from adjudge.runner.assertion import assert_test
    from adjudge.runner.contest import compare
    from adjudge.runner.evaluation import a_evaluate, evaluate
    from adjudge.runner.run import AsyncConfig

__version__ = "0.1.0"
__all__ = [
    "AsyncConfig",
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
        "AsyncConfig": "runner.run",
        "InputError": "errors",
        "JudgeError": "errors",
        "a_evaluate": "runner.evaluation",
        "assert_test": "runner.assertion",
        "compare": "runner.contest",
        "evaluate": "runner.evaluation",
    },
)
