"""The one retry policy."""

from __future__ import annotations

import asyncio
import math
import random
from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeVar

from adjudge._internal.call_options import Allowance
from adjudge.errors import JudgeError
from adjudge.models.calling.endpoint import DeadlineError, Gate
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatReply,
    ChatRequest,
    ThrottledError,
    TransientError,
    TruncatedError,
)
from adjudge.usage import Usage

T = TypeVar("T")

RETRIES = 5
"""The default. With fewer, a user has asked to fail soon, so no outage is waited out."""
BACKOFF = 0.25
"""Seconds before the first retry. It doubles for each further one. Tests may shrink it."""
LONGEST_BACKOFF = 16
"""As a multiple of the first."""
LONGEST_RETRY_AFTER = 300.0
MAX_BAD_REPLIES = 3
MAX_CUT_REPLIES = 5
MAX_ATTEMPTS = 50
LARGEST_CAP = 16_384

has_fallback = ContextVar("adjudge_has_fallback", default=False)
"""Whether another judge is next in line, so that an outage is not worth waiting out."""


class Call:
    """The attempts at one request: what they took, and whether to make another.

    Each `async with` block is an attempt. It waits for the limits and a slot, and is accounted for.
    """

    def __init__(
        self,
        request: ChatRequest,
        gate: Gate,
        allowances: Sequence[Allowance],
        *,
        max_retries: int,
        timeout: float | None,
        fixed_cap: int | None,
    ) -> None:
        self.request = request
        """What the next attempt should send."""
        self.reply: ChatReply | None = None
        """The current attempt's reply, once the caller has it."""
        self.usage = Usage()
        self._gate, self._allowances = gate, allowances
        self._max_retries, self._timeout, self._fixed_cap = max_retries, timeout, fixed_cap
        self._attempts = self._faults = self._throttles = self._bad = self._cut = 0
        self._successes_seen = gate.successes
        self._streak = 0
        """Failures of this call since any call got through."""

    async def __aenter__(self) -> None:
        self.reply = None
        admitted: list[Allowance] = []
        try:
            for allowance in self._allowances:
                await allowance.admit()
                admitted.append(allowance)
            self._slot = await self._gate.enter(self._timeout or math.inf)
        except BaseException:
            for allowance in admitted:
                allowance.charge(Usage())
            raise
        self._attempts += 1

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        spent = error and _too_long_to_wait(error)
        self._gate.leave(self._slot, spent or error)
        usage = self.reply.usage if self.reply else _cost_of(error)
        if usage is not None and not usage.calls:
            usage = replace(usage, calls=1)
        self.usage += usage or Usage(calls=1, cost=None)
        for allowance in self._allowances:
            allowance.charge(usage)
        if spent:
            raise spent

    async def in_time(self, work: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self._timeout):
                return await work
        except TimeoutError as error:
            limit = f" after {self._timeout:g} s" if self._timeout else ""
            raise DeadlineError(f"The judge timed out{limit}.") from error

    def total(self, reply: ChatReply) -> ChatReply:
        return reply if self._attempts == 1 else replace(reply, usage=self.usage)

    async def recover(self, error: JudgeError, *, final: bool = False) -> None:
        """Get ready for another attempt, or raise the error with the usage of them all."""
        if isinstance(error, TransientError):
            self._count(error)
        if not final and self._max_retries:
            if isinstance(error, TransientError) and await self._back_off(error):
                return
            if isinstance(error, BadReplyError) and self._rephrase(error):
                return
        if isinstance(error, TransientError) and self._streak >= min(self._attempts, 2):
            self._gate.give_up()
        raise self._explained(error)

    def _count(self, error: TransientError) -> None:
        if self._gate.successes > self._successes_seen:  # Others get through, so a turn will come.
            self._successes_seen, self._throttles, self._streak = self._gate.successes, 0, 0
        self._streak += 1
        if isinstance(error, ThrottledError):
            self._throttles += 1
        else:
            self._faults += 1

    async def _back_off(self, error: TransientError) -> bool:
        """The gate sees to any `Retry-After`."""
        if self._gate.down or self._attempts > max(MAX_ATTEMPTS, self._max_retries):
            return False
        if max(self._faults, self._throttles) > self._max_retries and not self._may_pass(error):
            return False
        steps = min(2 ** (self._faults + self._throttles - 1), LONGEST_BACKOFF)
        await asyncio.sleep(BACKOFF * steps * random.uniform(0.7, 1))
        return True

    def _may_pass(self, error: TransientError) -> bool:
        """Whether to wait out a restart or a limit by the minute. One bad request is neither."""
        general = isinstance(error, ThrottledError) or self._gate.failures > 2 * self._streak
        patient = self._max_retries >= RETRIES and not has_fallback.get()
        return general and patient and self._gate.interrupted

    def _rephrase(self, error: BadReplyError) -> bool:
        if not isinstance(error, TruncatedError):
            self._bad += 1
            if self._bad == 1 and self.reply:  # The same request would get the same reply.
                self.request = self.request.with_schema_in_prompt()
            else:
                self.request = replace(self.request, temperature=None)
            return self._bad < min(MAX_BAD_REPLIES, self._max_retries + 1)
        self._cut += 1
        written = self.reply.usage.output_tokens if self.reply else 0
        cap = self._fixed_cap or self.request.max_tokens or written
        larger = self._fixed_cap or max(min(max(cap * 4, 4096), LARGEST_CAP), cap)
        if self._cut >= min(MAX_CUT_REPLIES, self._max_retries + 1) or written >= larger:
            return False
        # A model that loops at temperature 0 would loop again.
        self.request = replace(self.request, max_tokens=larger, temperature=None)
        return True

    def _explained(self, error: JudgeError) -> JudgeError:
        text = str(error)
        if isinstance(error, TruncatedError):
            cap = self._fixed_cap or self.request.max_tokens
            text += f" The output cap was {cap} tokens." if cap else " The cap was the server's."
        if self._attempts > 1:
            text += f" Gave up after {self._attempts} attempts."
        if isinstance(error, BadReplyError) and self.reply:
            error.reply = self.reply.text
        error.args, error.usage = (text,), self.usage
        return error


def _cost_of(error: BaseException | None) -> Usage | None:
    """`None` for an attempt that we abandoned: the provider may bill it, and has not said."""
    if isinstance(error, JudgeError):
        return None if isinstance(error, DeadlineError) else error.usage
    return Usage() if isinstance(error, Exception) else None


def _too_long_to_wait(error: BaseException) -> JudgeError | None:
    if not isinstance(error, TransientError) or (error.retry_after or 0) <= LONGEST_RETRY_AFTER:
        return None
    spent = AccessError(f"{error} It asks for a wait of {error.retry_after:.0f} s.")
    spent.__cause__ = error.__cause__
    return spent
