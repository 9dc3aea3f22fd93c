"""Limits that a user sets on requests a minute and on spend."""

from __future__ import annotations

import asyncio
import threading
import time
from typing import Any

from adjudge.errors import InputError
from adjudge.models.chat import BudgetError
from adjudge.usage import Usage


class Limits:
    """An `Allowance` that holds across event loops and threads, and is shared by deep copies."""

    def __init__(
        self, requests_per_minute: float | None = None, max_cost: float | None = None
    ) -> None:
        if requests_per_minute is not None and not requests_per_minute > 0:
            raise InputError("`requests_per_minute` must be above 0.")
        if max_cost is not None and not max_cost >= 0:
            raise InputError("`max_cost` must be 0 or more US dollars.")
        self.requests_per_minute = requests_per_minute
        self.max_cost = max_cost
        self.spent: float | None = 0.0
        self._dearest: float | None = None
        self._in_flight = self._lost = 0
        self._next_turn = 0.0
        self._lock = threading.Lock()

    async def admit(self) -> None:
        while wait := self._try_to_admit():  # noqa: ASYNC110 (callers are on several loops)
            await asyncio.sleep(wait)

    def _try_to_admit(self) -> float:
        """Admit a request and return 0, or return how long to wait before asking again."""
        with self._lock:
            if self.max_cost is not None and not self._affordable(self.max_cost):
                return 0.02
            if self.requests_per_minute is not None:
                now, interval = time.monotonic(), 60 / self.requests_per_minute
                if now < self._next_turn:
                    return self._next_turn - now
                on_time = now - self._next_turn < interval / 2
                self._next_turn = (self._next_turn if on_time else now) + interval
            self._in_flight += 1
            return 0

    def _affordable(self, budget: float) -> bool:
        """Would money be left if each call in flight cost as much as the dearest so far?"""
        if self.spent is None:
            raise BudgetError(
                "The spend limit can't be kept, because a call's cost is unknown. Give the model "
                "`cost_per_input_token` and `cost_per_output_token`, or remove the limit."
            )
        if self.spent >= budget:
            raise BudgetError(f"The spend limit of ${budget:g} is reached (${self.spent:g} spent).")
        if self._dearest is None:
            return self._in_flight == 0
        return self.spent + self._in_flight * self._dearest < budget

    def charge(self, usage: Usage | None) -> None:
        """`None` is a request that was abandoned. It counts as much as the dearest."""
        with self._lock:
            self._in_flight -= 1
            if self.spent is None or (usage and usage.cost is None):
                self.spent = None
                return
            if usage is None:
                self._lost += 1
            elif usage.cost or usage.input_tokens:
                self.spent += usage.cost or 0
                self._dearest = max(self._dearest or 0, usage.cost or 0)
            if self._dearest is not None:
                self.spent, self._lost = self.spent + self._lost * self._dearest, 0

    def __deepcopy__(self, memo: Any) -> Limits:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Limits, (self.requests_per_minute, self.max_cost), {"spent": self.spent}
