"""The wrappers around every call, in order, and the request at their centre."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from time import perf_counter

from adjudge.errors import JudgeError
from adjudge.models.calling.adapt import adapted
from adjudge.models.calling.cache import cached
from adjudge.models.calling.call import Call, Send
from adjudge.models.calling.endpoint import connected, paced, timed
from adjudge.models.calling.limits import limited
from adjudge.models.calling.prompt_cache import prompt_cached
from adjudge.models.calling.retry import parsed, retried
from adjudge.models.chat import ChatReply
from adjudge.models.providers.failures import Failure
from adjudge.usage import Usage

WRAPPERS = (
    cached,  # Answers from the reply cache, and stores new replies.
    connected,  # Finds the state that all calls to this server share.
    prompt_cached,  # Orders calls that share a long context, so the provider's cache serves it.
    retried,  # Tries again after a transient fault or a bad reply.
    parsed,  # Reads the reply, so that only a valid one is accepted.
    adapted,  # Drops optional settings that the server rejects.
    limited,  # Keeps to the user's limits on concurrency, rate and spend.
    paced,  # Keeps to what the server can take.
    timed,  # Gives the request a deadline.
)
"""Outermost first. Each is `async def wrapper(call, send)`, where `send` runs those below it."""

_ABANDONED = Usage(calls=1, cost=None)  # The provider may bill it, and has not said.


async def send_once(call: Call) -> ChatReply:
    """Make one request, and record what it took however it ends."""
    provider, usage = call.provider, _ABANDONED
    call.failure, started = None, perf_counter()
    try:
        if call.batched and call.options.batch:
            reply = await call.options.batch(call)
        else:
            on_text = call.relay if call.on_text else None
            reply = await provider.send(call.capped_request(), call.abilities, on_text)
        usage = reply.usage
        if call.request.judging:
            return reply
        return replace(reply, spent=(usage.cost, perf_counter() - started))
    except Failure as failure:
        call.failure, error = failure, provider.classify(failure)
        usage = error.usage
        raise error from failure.__cause__
    except Exception as error:
        usage = error.usage if isinstance(error, JudgeError) else Usage()
        raise
    finally:
        call.attempts.append(usage if usage.calls else replace(usage, calls=1))


send_call: Send = reduce(
    lambda send, wrapper: partial(wrapper, send=send),
    reversed(WRAPPERS),
    send_once,
)
