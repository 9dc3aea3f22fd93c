"""Finds an endpoint's rate limit from its 429s, and spaces requests to stay just under it."""

from __future__ import annotations

import contextlib
import math
from collections import deque
from typing import NamedTuple

MARGIN = 0.03
"""How far under a limit to stay, where each 429 costs a pause."""
SLOWEST, FASTEST = 0.2, 2000.0
"""Requests a second. Above the latter they are not spaced."""


class _Refusal(NamedTuple):
    """The first 429 of a round."""

    time: float
    rate: float
    pause: float

    @property
    def span(self) -> float:
        """Long enough to count accepted requests over."""
        return max(self.pause, 1, min(3 / self.rate, 5))

    @property
    def end(self) -> float:
        return self.time + (self.pause or self.span)


class Pace:
    """Works in rounds. One ends after a 429 and the pause that it asks for, or else a second.

    What was accepted in its last second is the limit. The next round starts there, and speeds up
    ever faster in case the limit is higher. The caller holds a lock.
    """

    def __init__(self) -> None:
        self._accepted: deque[float] = deque(maxlen=10_000)
        self._began = self._last_sent = self._next = -math.inf
        self._refusal: _Refusal | None = None
        self._rate = math.inf
        self._ramp = 1.0
        """Seconds into the round at which the rate has risen by the margin."""
        self._burst = 0.0
        """The limit as last measured with no spacing."""
        self._refused = self._unspaced_rounds = self._vain_tries = 0

    def wait(self, now: float) -> float:
        if (refusal := self._refusal) and now >= refusal.end:
            self._rate, self._ramp = self._plan(refusal)
            self._began, self._refusal, self._refused = refusal.end, None, 0
            self._next = min(self._next, self._last_sent + 1 / self._rate)
        return self._next - now

    def sent(self, now: float) -> None:
        self._accepted.append(now)
        self._last_sent = now
        if (rate := self._rate_at(now)) < FASTEST:  # A timer that fires late is made up for.
            self._next = (self._next if now - self._next < 0.01 else now) + 1 / rate

    def refused(self, sent: float, now: float, pause: float) -> None:
        with contextlib.suppress(ValueError):
            self._accepted.remove(sent)
        self._refused += 1
        if sent >= self._began and self._refusal is None:
            self._refusal = _Refusal(now, self._rate_at(sent), pause)

    def _rate_at(self, now: float) -> float:
        if self._refusal:
            return self._refusal.rate
        return self._rate * (1 + MARGIN * ((now - self._began) / self._ramp) ** 3)

    def _plan(self, refusal: _Refusal) -> tuple[float, float]:
        """The next round's rate and ramp."""

        def accepted_by(end: float) -> float:
            return sum(end - refusal.span < sent <= end for sent in self._accepted) / refusal.span

        limit = min(accepted_by(self._last_sent), refusal.rate)
        ramp = min(30 * refusal.pause, 60) or 1.5
        if refusal.rate >= FASTEST:
            self._burst = limit = max(limit, accepted_by(refusal.time))
            self._unspaced_rounds -= 1
            few = self._refused < 3 and (limit < 10 or refusal.time > self._began + 5)
            most = self._refused > 3 + 2 * limit * refusal.span
            if not self._accepted or few or (self._unspaced_rounds > 0 and not most):
                return math.inf, ramp
            if refusal.pause:  # This may be a limit on bursts, far below that on the rate.
                ramp = 0.4
        elif min(limit + 1, refusal.rate) < max(self._burst, 0.5) / 2:
            # These 429s are not about our rate. Try spacing again ever more rarely.
            self._unspaced_rounds = 3 ** min(self._vain_tries, 4)
            self._vain_tries += 1
            return math.inf, ramp
        elif not refusal.pause:  # A strict limiter refuses every other request that is too close.
            limit = max(limit, refusal.rate * 0.8)
        elif refusal.time - self._began < self._ramp / 3:  # The last measure was too high.
            limit *= 0.95
        return max(limit * (1 - MARGIN if refusal.pause else 1), SLOWEST), ramp
