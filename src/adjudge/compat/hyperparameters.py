"""DeepEval's way to label a test session's run."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from adjudge._internal.listeners import session_hyperparameters

F = TypeVar("F", bound=Callable[[], Mapping[str, Any]])


def log_hyperparameters(function: F) -> F:
    """Record an application's settings with the pytest session's run. Use it as a decorator.

    Args:
        function: Returns the settings as a dict. It is called at once.
    """
    session_hyperparameters.update(function())
    return function
