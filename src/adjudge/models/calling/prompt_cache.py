"""Has a provider's prompt cache serve a long context that several calls read at once.

An entry can be read only once the request that writes it has been answered, and writing one can
cost 1.25 times the usual price. So one call goes first, and only if another is waiting to read.
"""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from adjudge.models.calling.call import Call, Send
from adjudge.models.chat import ChatReply

_GATHERING = 0.01
"""Seconds that a call waits for others. A case's metrics all start together."""
MAX_MISSES = 8
"""How far misses may outnumber hits before a server's cache is no longer used."""


@dataclass
class _Group:
    """The calls that begin with one text."""

    has_readers: bool = False
    written: bool = False
    finished: asyncio.Event = field(default_factory=asyncio.Event)


_groups: dict[Hashable, _Group] = {}


async def prompt_cached(call: Call, send: Send) -> ChatReply:
    """Send the first of the calls that share a context, and then the others."""
    request, endpoint = call.request, call.endpoint
    usable = request.shared and not call.batched and endpoint.cache_misses < MAX_MISSES
    if not (usable and call.provider.abilities(request).could_cache(request)):
        return await send(call)
    key = asyncio.get_running_loop(), endpoint, request.shared
    if group := _groups.get(key):
        return await _read(call, send, group)
    group = _groups[key] = _Group()
    try:
        await asyncio.sleep(_GATHERING)
        if group.has_readers:
            call.request = replace(request, cache_shared=True)
            reply = await send(call)
            group.written = True
            return reply
    finally:
        del _groups[key]
        group.finished.set()
    return await send(call)


async def _read(call: Call, send: Send, group: _Group) -> ChatReply:
    group.has_readers = True
    await group.finished.wait()
    if not group.written:
        return await send(call)
    call.request = replace(call.request, cache_shared=True)
    reply = await send(call)
    misses = call.endpoint.cache_misses + (-1 if reply.read_cache else 1)
    call.endpoint.cache_misses = max(misses, 0)
    return reply
