"""Keeps valid replies, so that no request is paid for twice."""

from __future__ import annotations

import copy
import hashlib
import json
import os
from dataclasses import replace

from adjudge._internal.loop import SharedWork
from adjudge.errors import JudgeError
from adjudge.images import MLLMImage
from adjudge.models.calling.call import Call, Send
from adjudge.models.calling.reply_store import store
from adjudge.models.chat import BadReplyError, ChatReply, ChatRequest
from adjudge.models.prompting.parse import Reading
from adjudge.models.prompting.schemas import schema_text
from adjudge.usage import Usage

_CACHED = Usage(cached_calls=1)

_in_flight: SharedWork[ChatReply] = SharedWork()


async def cached(call: Call, send: Send) -> ChatReply:
    """Use a stored reply, else that of the same call in flight, else send and store a new one."""
    options = call.options
    if not options.cache or call.on_text or (identity := call.provider.identity()) is None:
        return await send(call)
    key = request_key(identity, call.request, options.repeat)
    is_ours = False

    async def look_up_or_send() -> ChatReply:
        nonlocal is_ours
        is_ours = True
        if (stored := store.get(key)) and (reply := _load(stored)) and _reuse(call, reply):
            return reply
        kept = reply = await send(call)
        if isinstance(call.value, Reading) and reply.logprobs:
            kept = replace(reply, logprobs=call.value.logprobs)
        if reply.finish != "length":
            store.put(key, _dump(kept), call.request.lasting)
        return reply

    while True:
        try:
            reply = await _in_flight.run((key, options.batch), look_up_or_send)
        except JudgeError as error:
            if is_ours:
                raise
            if error.fatal:  # That caller's key or budget, which may not be ours.
                continue
            raise copy.copy(error) from error.__cause__  # A copy, to bear this call's own usage.
        if is_ours or _reuse(call, reply):
            return reply


def _reuse(call: Call, reply: ChatReply) -> bool:
    """Take another call's reply for this one, if it is valid here too."""
    try:
        call.value = call.read(reply)
    except BadReplyError:
        return False
    call.attempts.append(_CACHED)
    return True


def _forget_calls_in_flight() -> None:
    global _in_flight
    _in_flight = SharedWork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_calls_in_flight)


def _encodable(value: object) -> object:
    if isinstance(value, MLLMImage):
        return {"image": value.data() or value.url}
    return dict(value) if hasattr(value, "keys") else repr(value)  # type: ignore[call-overload]


_encode = json.JSONEncoder(separators=(",", ":"), default=_encodable, check_circular=False).encode


def request_key(identity: str, request: ChatRequest, repeat: int) -> bytes:
    """A digest of the endpoint, the whole request and the repeat. No prompt is stored."""
    messages = [  # Lengths stand in for the texts, which are slow to write as JSON.
        (m.role, [len(part) if isinstance(part, str) else part for part in m.parts], m.fields)
        for m in request.messages
    ]
    settings = request.top_logprobs, request.temperature, request.max_tokens
    variant = "lasting" if request.lasting else repeat
    schema = request.schema and schema_text(request.schema)
    frame = _encode((identity, variant, messages, schema, settings, request.parameters))
    return hashlib.sha256("".join([frame, *request.texts]).encode(errors="surrogatepass")).digest()


def _dump(reply: ChatReply) -> str:
    fields = reply.text, reply.model, reply.finish, reply.logprobs, reply.tool_calls, reply.notes
    return _encode((*fields, reply.spent) if reply.spent else fields)


def _load(stored: str) -> ChatReply | None:
    try:
        text, model, finish, logprobs, tool_calls, notes, *spent = json.loads(stored)
    except (ValueError, TypeError):
        return None
    return ChatReply(
        text=text,
        model=model,
        finish=finish,
        logprobs=logprobs,
        tool_calls=tuple(tool_calls),
        notes=tuple(notes),
        spent=(spent[0][0], spent[0][1]) if spent else None,
    )
