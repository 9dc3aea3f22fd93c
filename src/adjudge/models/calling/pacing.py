"""Finds a server's rate limit from its 429s, and spaces requests to stay just under it.

The rule: after a 429, send at the rate that the server had just been accepting, then speed up ever
faster until the next 429. If going slower doesn't stop the 429s, they are not about the rate.
"""

from __future__ import annotations

import contextlib
import math
from collections import deque
from typing import NamedTuple

MARGIN = 0.03
"""How far under a limit to stay where each 429 costs a pause: enough for jitter in timing."""
SLOWEST, FASTEST = 0.2, 2000.0
"""Requests a second. The first still notices a recovery soon; above the second, timers fail."""

# A round's ramp is the seconds that it takes to speed up by the margin.
_RAMP = 1.5
"""Where a 429 costs only its own request, it is cheap to try for more."""
_RAMP_WITH_PAUSES = 60
"""Where it pauses all requests, try once a minute, so that pauses cost less than the margin."""
_RAMP_AFTER_BURST = 0.4
"""A burst shows only the limit on bursts, and the limit on the rate may be far above it."""
_ROUNDS_WITHOUT_SPACING = 20
"""After spacing has not helped. A try costs about two rounds, so this loses a tenth at most."""


class _Rejection(NamedTuple):
    """The first 429 of a round."""

    time: float
    rate: float
    pause: float

    @property
    def span(self) -> float:
        """Seconds to count accepted requests over: at least one, and three requests' worth."""
        return max(self.pause, 1, min(3 / self.rate, 5))

    @property
    def end(self) -> float:
        return self.time + (self.pause or self.span)


class Pace:
    """Works in rounds. Each ends after a 429 and its pause. The caller holds a lock."""

    def __init__(self) -> None:
        self._accepted: deque[float] = deque(maxlen=10_000)
        """When each request that got no 429 was sent."""
        self._last_sent = self._next = -math.inf
        self._began, self._rate, self._ramp = -math.inf, math.inf, _RAMP
        self._first_rejection: _Rejection | None = None
        self._rejections = 0
        self._unspaced_limit = 0.0
        """What the server last accepted in a second with no spacing."""
        self._rounds_without_spacing = 0

    def wait(self, now: float) -> float:
        """Seconds until the next request may be sent."""
        if (rejection := self._first_rejection) and now >= rejection.end:
            self._rate, self._ramp = self._next_round(rejection)
            self._began, self._first_rejection, self._rejections = rejection.end, None, 0
            self._next = min(self._next, self._last_sent + 1 / self._rate)
        return self._next - now

    def sent(self, now: float) -> None:
        self._accepted.append(now)
        self._last_sent = now
        if (rate := self._rate_at(now)) < FASTEST:  # A timer that fires late is made up for.
            self._next = (self._next if now - self._next < 0.01 else now) + 1 / rate

    def rejected(self, sent: float, now: float, pause: float) -> None:
        with contextlib.suppress(ValueError):
            self._accepted.remove(sent)
        self._rejections += 1
        if sent >= self._began and self._first_rejection is None:
            self._first_rejection = _Rejection(now, self._rate_at(sent), pause)

    def _rate_at(self, now: float) -> float:
        if self._first_rejection:
            return self._first_rejection.rate
        return self._rate * (1 + MARGIN * ((now - self._began) / self._ramp) ** 3)

    def _next_round(self, rejection: _Rejection) -> tuple[float, float]:
        """The rate to start at, and the ramp."""
        limit = min(self._accepted_rate(self._last_sent, rejection.span), rejection.rate)
        ramp = _RAMP_WITH_PAUSES if rejection.pause else _RAMP
        if rejection.rate >= FASTEST:
            limit = max(limit, self._accepted_rate(rejection.time, rejection.span))
            self._unspaced_limit = limit
            self._rounds_without_spacing -= 1
            if not self._worth_spacing(rejection, limit):
                return math.inf, ramp
            ramp = _RAMP_AFTER_BURST if rejection.pause else ramp
        elif min(limit + 1, rejection.rate) < max(self._unspaced_limit, 0.5) / 2:
            # Even a full token bucket accepts only twice its rate, so spacing has not helped.
            self._rounds_without_spacing = _ROUNDS_WITHOUT_SPACING
            return math.inf, ramp
        elif not rejection.pause:  # A strict limiter rejects every other request that is too close.
            limit = max(limit, rejection.rate * 0.8)
        elif rejection.time - self._began < self._ramp / 3:  # So soon that the rate was too high.
            limit *= 0.95
        return max(limit * (1 - MARGIN if rejection.pause else 1), SLOWEST), ramp

    def _accepted_rate(self, end: float, span: float) -> float:
        return sum(end - span < sent <= end for sent in self._accepted) / span

    def _worth_spacing(self, rejection: _Rejection, limit: float) -> bool:
        """Not for one or two stray 429s, nor soon after it was useless, unless most now fail."""
        stray = self._rejections < 3 and (limit < 10 or rejection.time > self._began + 5)
        most = self._rejections > 3 + 2 * limit * rejection.span
        return bool(self._accepted) and not stray and (most or self._rounds_without_spacing <= 0)
