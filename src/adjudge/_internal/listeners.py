"""State that `assert_test` and the pytest plugin share, so that neither imports the other."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adjudge.results import TestResult
    from adjudge.run_record import MetricDefinition

session_hyperparameters: dict[str, object] = {}
"""What `log_hyperparameters` has been given, for the session's run."""

on_assertion: list[Callable[[TestResult, list[MetricDefinition]], None]] = []
"""Only the last is called, so a test session inside another keeps its results to itself."""

baseline_metrics: list[list[MetricDefinition]] = []
"""The metrics of each session's baseline, whose steps G-Eval borrows. Only the last counts."""
