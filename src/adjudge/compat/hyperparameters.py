"""DeepEval's way to label a test session's run."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from adjudge._internal.listeners import session_hyperparameters

F = TypeVar("F", bound=Callable[[], Mapping[str, Any]])


def log_hyperparameters(function: F) -> F:
    """Call the function now, and keep the dict that it returns with the pytest session's run."""
    session_hyperparameters.update(function())
    return function
