"""The one retry policy."""

from __future__ import annotations

import asyncio
import math
import random
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TypeVar

from adjudge.call_options import Allowance
from adjudge.errors import JudgeError
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatReply,
    ChatRequest,
    ThrottledError,
    TransientError,
    TruncatedError,
)
from adjudge.models.traffic import DeadlineError, Gate
from adjudge.usage import Usage

T = TypeVar("T")

BACKOFF = 0.25
"""Seconds before the first retry. It doubles for each further one. Tests may shrink it."""
LONGEST_RETRY_AFTER = 300.0
MAX_BAD_REPLIES = 3
MAX_CUT_REPLIES = 5
MAX_ATTEMPTS = 50
LARGEST_CAP = 16_384


class Call:
    """The attempts at one request: what they took, and whether to make another."""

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
        self._successes_at_start = self._successes_seen = gate.successes

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """Wait for the limits and a slot, then account for whatever happens in the block."""
        self.reply = None
        admitted: list[Allowance] = []
        usage = Usage()
        failure: BaseException | None = None
        try:
            for allowance in self._allowances:
                await allowance.admit()
                admitted.append(allowance)
            slot = await self._gate.enter(self._timeout or math.inf)
            self._attempts += 1
            try:
                yield
            except JudgeError as error:
                failure = error = _too_long_to_wait(error) or error
                usage = error.usage
                raise error
            except BaseException as error:
                failure = error
                raise
            finally:
                self._gate.leave(slot, failure)
                usage = self.reply.usage if self.reply else usage
                usage = usage if usage.calls else replace(usage, calls=1)
        finally:
            self.usage += usage
            for allowance in admitted:
                allowance.charge(usage)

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
        if not final and self._max_retries:
            if isinstance(error, TransientError) and await self._back_off(error):
                return
            if isinstance(error, BadReplyError) and self._rephrase(error):
                return
        if isinstance(error, TransientError):
            self._gate.give_up(self._successes_at_start)
        raise self._explained(error)

    async def _back_off(self, error: TransientError) -> bool:
        if self._gate.successes > self._successes_seen:  # Others get through, so a turn will come.
            self._successes_seen, self._throttles = self._gate.successes, 0
        if isinstance(error, ThrottledError):
            self._throttles += 1
        else:
            self._faults += 1
        failures = self._faults + self._throttles
        if max(self._faults, self._throttles) > self._max_retries or self._gate.down:
            return False
        if self._attempts > max(MAX_ATTEMPTS, self._max_retries):
            return False
        doublings = failures - 1
        if self._throttles and self._gate.successes and error.retry_after is None:
            doublings += self._throttles - 1  # It worked before, so outlast a limit by the minute.
        backoff = BACKOFF * 2 ** min(doublings, 8)
        asked = (error.retry_after or 0) * random.uniform(1, 1.05)
        await asyncio.sleep(max(asked, backoff * random.uniform(0.7, 1)))
        return True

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


def _too_long_to_wait(error: JudgeError) -> JudgeError | None:
    if not isinstance(error, TransientError) or (error.retry_after or 0) <= LONGEST_RETRY_AFTER:
        return None
    spent = AccessError(f"{error} It asks for a wait of {error.retry_after:.0f} s.")
    spent.__cause__ = error.__cause__
    return spent
