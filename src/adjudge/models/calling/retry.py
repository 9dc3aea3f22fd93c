"""The one retry policy."""

from __future__ import annotations

import asyncio
import random
from dataclasses import replace

from adjudge.errors import JudgeError
from adjudge.models.calling.call import Call, Send
from adjudge.models.chat import (
    BadReplyError,
    ChatReply,
    ThrottledError,
    TransientError,
    TruncatedError,
)
from adjudge.models.providers.abilities import ROOM_TO_THINK

RETRIES = 5
"""The default. With fewer, a user has asked to fail soon, so no outage is waited out."""
BACKOFF = 0.25
"""Seconds before the first retry. It doubles for each further one, up to `_LONGEST_BACKOFF`."""
_LONGEST_BACKOFF = 16
"""As a multiple of the first: short enough to notice soon that a server is back."""
MAX_ATTEMPTS = 50
"""Ends a call that is throttled for ever while others get through."""
MAX_BAD_REPLIES = 3
"""As asked, then with the schema spelled out, then at the server's own temperature."""
_SHORT_FORM_SAVING = 0.25
"""The share of a call's cost that a valid reply in rows or groups saves."""
MAX_CUT_REPLIES = 5
LARGEST_CAP = 64_000
"""The most output that all current frontier models allow."""


async def parsed(call: Call, send: Send) -> ChatReply:
    """Read the reply into `call.value`, and count whether a short form of reply paid."""
    call.reply = None
    reply = call.reply = await send(call)
    try:
        call.value = call.read(reply)
    except BadReplyError:
        _count_loss(call, 1)
        raise
    if call.endpoint.short_form_loss:
        _count_loss(call, -_SHORT_FORM_SAVING)
    return reply


def _count_loss(call: Call, calls: float) -> None:
    if call.abilities.takes_short_form(call.request):
        call.endpoint.short_form_loss = max(call.endpoint.short_form_loss + calls, 0)


async def retried(call: Call, send: Send) -> ChatReply:
    """Send until a reply is valid, or until another attempt is not worth making."""
    retries = _Retries(call)
    while True:
        retries.attempts += 1
        try:
            return await send(call)
        except JudgeError as error:
            if not await retries.prepare_another(error):
                retries.give_up(error)
                raise


class _Retries:
    """The failures of one call so far."""

    def __init__(self, call: Call) -> None:
        self.attempts = 0
        self._call, self._endpoint = call, call.endpoint
        self._faults = self._throttles = self._bad = self._cut = 0
        self._filled = 0
        """The largest cap that a reply has filled."""
        self._successes_seen = call.endpoint.successes
        self._streak = 0
        """Failures of this call since any call got through."""

    async def prepare_another(self, error: JudgeError) -> bool:
        """Wait or change the request as the error calls for. `False` means not to try again."""
        if isinstance(error, TransientError):
            self._count(error)
        if self._call.streamed or not self._call.max_retries:
            return False
        if isinstance(error, TransientError):
            return await self._back_off(error)
        if isinstance(error, TruncatedError):
            return self._raise_cap()
        return isinstance(error, BadReplyError) and self._rephrase()

    def _count(self, error: TransientError) -> None:
        if self._endpoint.successes > self._successes_seen:  # Others get through, so this may too.
            self._successes_seen, self._throttles, self._streak = self._endpoint.successes, 0, 0
        self._streak += 1
        if isinstance(error, ThrottledError):
            self._throttles += 1
        else:
            self._faults += 1

    async def _back_off(self, error: TransientError) -> bool:
        """The endpoint's pacing sees to any `Retry-After`."""
        allowed = self._call.max_retries
        if self._endpoint.breaker.is_open or self.attempts > max(MAX_ATTEMPTS, allowed):
            return False
        if max(self._faults, self._throttles) > allowed and not self._worth_waiting_out(error):
            return False
        steps = min(2 ** (self._faults + self._throttles - 1), _LONGEST_BACKOFF)
        await asyncio.sleep(BACKOFF * steps * random.uniform(0.7, 1))
        return True

    def _worth_waiting_out(self, error: TransientError) -> bool:
        """Whether this looks like a restart or a limit by the minute, and not one bad request."""
        general = isinstance(error, ThrottledError) or self._endpoint.failures > 2 * self._streak
        patient = self._call.max_retries >= RETRIES and not self._call.options.has_fallback
        return general and patient and self._endpoint.may_recover

    def _rephrase(self) -> bool:
        """The same request would get the same reply, so change it."""
        call = self._call
        self._bad += 1
        if self._bad == 1 and call.reply:
            call.request = replace(call.request.with_schema_in_prompt(), again=True)
        else:
            call.request = replace(call.request, temperature=None, again=True)
        return self._bad < min(MAX_BAD_REPLIES, call.max_retries + 1)

    def _raise_cap(self) -> bool:
        call = self._call
        self._cut += 1
        written = call.attempts[-1].output_tokens
        larger = min(max(2 * (call.cap or written), ROOM_TO_THINK), LARGEST_CAP)
        larger = call.provider.own_cap(call.request) or max(larger, call.cap or 0)
        if self._cut >= min(MAX_CUT_REPLIES, call.max_retries + 1) or written >= larger:
            return False
        if call.cap and written >= call.cap:
            if call.cap <= self._filled:  # The server or the budget allows no more.
                return False
            self._filled = call.cap
        call.raised_cap = larger
        call.request = replace(call.request, temperature=None, again=True)  # At 0 it would loop.
        return True

    def give_up(self, error: JudgeError) -> None:
        """Tell the endpoint, and add to the error what was tried."""
        call, text = self._call, str(error)
        if isinstance(error, TransientError) and self._streak >= min(self.attempts, 2):
            self._endpoint.call_failed()
        if isinstance(error, TruncatedError):
            cap = call.provider.own_cap(call.request) or call.cap
            text += f" The output cap was {cap} tokens." if cap else " The cap was the server's."
        if self.attempts > 1:
            text += f" Gave up after {self.attempts} attempts."
        if isinstance(error, BadReplyError) and call.reply:
            error.reply = call.reply.text
        error.args = (text,)
