"""The circuit breaker, which stops a run from waiting on a judge that keeps failing."""

from __future__ import annotations

import math
from time import monotonic

FAILURES_TO_OPEN = 3
"""Failed calls in a row. One or two may be the fault of their own requests."""
COOLDOWN = 30.0
"""Seconds before a trial call: about as long as a server takes to restart."""


class CircuitBreaker:
    """Opens when calls keep failing. It closes on a success, or lapses after a cooldown."""

    def __init__(self) -> None:
        self.failures = 0
        self._open_until = -math.inf

    @property
    def is_open(self) -> bool:
        return monotonic() < self._open_until

    def allow(self) -> bool:
        """Whether to make a call now. After a cooldown, only the first caller may."""
        if self.is_open:
            return False
        if self.failures >= FAILURES_TO_OPEN:
            self.open()
        return True

    def succeeded(self) -> None:
        self.failures, self._open_until = 0, -math.inf

    def failed(self) -> None:
        self.failures += 1
        if self.failures >= FAILURES_TO_OPEN:
            self.open()

    def open(self, extra_seconds: float = 0) -> None:
        """Open at once, for the cooldown and `extra_seconds` more."""
        self.failures = max(self.failures, FAILURES_TO_OPEN)
        self._open_until = max(self._open_until, monotonic() + extra_seconds + COOLDOWN)
