"""Fits a request to its server: an optional setting that is rejected is dropped, and remembered."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from adjudge.errors import JudgeError
from adjudge.models.calling.call import Call, Send
from adjudge.models.chat import ChatReply, ChatRequest, RejectedError, TooLongError
from adjudge.models.providers.abilities import ROOM_TO_THINK, Abilities
from adjudge.models.providers.failures import Failure

_SMALLEST_CAP = 1000
"""A cap that is too large is halved no further than this."""
_MAX_SHORT_FORM_LOSS = 6
"""Wasted calls, after which a model is taken to be unable to reply in rows or groups."""

_CAP = r"max_?(completion_|output_?|new_)?tokens|\d in the (completion|output)|\d output tokens"
_FORMAT = (
    r"schema|response_?format|response_?mime|output_config|json.?(object|mode)|structured|grammar"
)
_TOO_LARGE = r"too large|at most|less than|fewer|maximum|exceed|range|[<>]"
_TOKENS_A_MINUTE = r"per min|token rate limit"
_THIS_SCHEMA = r"invalid schema|too (complex|many|large)|recursi|compil|keyword|propert"
_NO_ROUTE = r"no endpoints found that can handle the requested parameters"


async def adapted(call: Call, send: Send) -> ChatReply:
    """Send with the abilities known so far, and with fewer each time that one is rejected."""
    assumed = call.provider.abilities(call.request)
    known = call.endpoint.learned.get(assumed, assumed)
    if call.endpoint.short_form_loss >= _MAX_SHORT_FORM_LOSS:
        known = known._replace(short_replies=False)
    call.abilities = known
    if call.raised_cap:  # The cap may have been too large only beside another, longer prompt.
        call.abilities = known._replace(rejected_cap=math.inf)
    lasting = True
    while True:
        cap = call.cap = _cap_to_send(call)
        try:
            reply = await send(call)
            break
        except JudgeError:
            if not call.failure or not (fewer := _after_rejection(call, call.failure, known)):
                raise
            if fewer.format != call.abilities.format and call.failure.says(_THIS_SCHEMA):
                lasting = False  # The server takes schemas, but not this one.
            call.abilities, call.failure = fewer, None
    if call.raised_cap and reply.usage.output_tokens > (known.cap or call.request.max_tokens or 0):
        call.abilities = call.abilities._replace(cap=cap)  # This model needs the larger cap.
    if lasting and call.abilities is not known:
        call.endpoint.learned[assumed] = call.abilities
    if call.abilities is assumed:
        return reply
    asked = call.provider.with_own_settings(call.request)
    return replace(reply, notes=reply.notes + _notes(asked, assumed, call.abilities))


def _cap_to_send(call: Call) -> int | None:
    """The output cap, with room to think. `None` leaves it to the server or the user's own."""
    request, abilities = call.request, call.abilities
    if not abilities.cap_names or call.provider.own_cap(request):
        return None
    required = abilities.needs_cap or any(each.max_cost is not None for each in call.limits)
    cap = abilities.cap if request.max_tokens else None
    if not (cap or required or call.raised_cap):
        return None
    cap = max(cap or ROOM_TO_THINK, request.max_tokens or 0, call.raised_cap)
    if cap < abilities.rejected_cap:
        return cap
    return int(abilities.rejected_cap // 2) if required else None


def _after_rejection(call: Call, failure: Failure, known: Abilities) -> Abilities | None:
    """What to try next, if the failure is about an optional setting that was sent."""
    now, kind = call.abilities, failure.named_kind
    sent = now.fit(now.in_best_form(call.provider.with_own_settings(call.capped_request())))
    if kind is TooLongError or failure.status == 402:  # The cap may be counted as if it were used.
        named = failure.says(f"{_CAP}|{_TOKENS_A_MINUTE}")
        return _with_smaller_cap(now, sent) if named else None
    unsupported = failure.status in (500, 501) and failure.says("support")
    if kind or not (unsupported or failure.kind is RejectedError or failure.status in (403, 404)):
        return None
    if failure.says(_NO_ROUTE):
        return _next_combination(now, sent, known)
    patterns = {name: name for name in now.extras} | {
        "logprobs": r"log.?prob" if sent.top_logprobs else "",
        "temperature": "temperature" if sent.temperature is not None else "",
        "cap": _CAP if sent.max_tokens else "",
        "format": _FORMAT if sent.schema is not None and now.format != "text" else "",
    }
    # A message may go on to list the settings that do work, so the first one named is at fault.
    said = f"{failure.error.get('param') or ''} {failure.message}"
    found = {name: re.search(each, said, re.IGNORECASE) for name, each in patterns.items() if each}
    named_first = min(((m.start(), name) for name, m in found.items() if m), default=None)
    return _without(named_first[1], now, sent, failure) if named_first else None


def _without(setting: str, now: Abilities, sent: ChatRequest, failure: Failure) -> Abilities | None:
    if setting == "logprobs":
        numbers = map(int, re.findall(r"(?<![\w.-])\d{1,2}(?![\w-]|\.\d)", failure.message))
        allowed = max((number for number in numbers if number < sent.top_logprobs), default=0)
        return now._replace(top_logprobs=allowed)
    if setting == "temperature":
        return now._replace(temperature=False)
    if setting == "cap" and (now.needs_cap or failure.says(_TOO_LARGE)):
        return _with_smaller_cap(now, sent)
    if setting == "cap":
        return now._replace(cap_names=now.cap_names[1:])
    if setting == "format":
        return _with_looser_format(now, sent)
    return now._replace(extras=now.extras - {setting})


def _with_smaller_cap(now: Abilities, sent: ChatRequest) -> Abilities | None:
    cap = sent.max_tokens or 0
    return now._replace(rejected_cap=cap) if cap >= 2 * _SMALLEST_CAP else None


def _with_looser_format(now: Abilities, sent: ChatRequest) -> Abilities:
    if now.lengths and "maxLength" in str(sent.schema):
        return now._replace(lengths=False)
    return now._replace(format="json" if now.format == "schema" else "text")


def _next_combination(now: Abilities, sent: ChatRequest, known: Abilities) -> Abilities | None:
    """For a rejection that names no setting: try each combination, those that lose least first."""
    if sent.top_logprobs:
        return now._replace(top_logprobs=0)
    now = now._replace(top_logprobs=known.top_logprobs)
    if sent.temperature is not None:
        return now._replace(temperature=False)
    if sent.schema is not None and now.format != "text":
        return _with_looser_format(now, sent)._replace(temperature=known.temperature)
    return None


def _notes(asked: ChatRequest, assumed: Abilities, used: Abilities) -> tuple[str, ...]:
    """How a request had to change, for the reader of its score."""
    notes = []
    if asked.temperature is not None and assumed.temperature and not used.temperature:
        notes.append("The server refused `temperature`, so its default was used.")
    if asked.top_logprobs > used.top_logprobs < assumed.top_logprobs:
        kept = f"more than {used.top_logprobs} `top_logprobs`" if used.top_logprobs else ""
        notes.append(f"The server refused {kept or '`logprobs`'}.")
    if asked.max_tokens and (not used.cap_names or used.rejected_cap <= ROOM_TO_THINK):
        notes.append("The server refused the output cap, so a lower one or its own was used.")
    elif asked.max_tokens and used.cap_names != assumed.cap_names:
        old, new = assumed.cap_names[0], used.cap_names[0]
        notes.append(f"The server refused `{old}`, so `{new}` was sent.")
    if asked.schema is not None and used.format != assumed.format:
        notes.append("The server refused the JSON schema, so it was put in the prompt.")
    return tuple(notes)
