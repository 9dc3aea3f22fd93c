"""Whether a model can see images. Some servers drop them in silence, so the probe is a test."""

from __future__ import annotations

import copy
import re
import time
from dataclasses import replace

from adjudge._internal.loop import SharedWork
from adjudge.errors import JudgeError
from adjudge.images import MLLMImage
from adjudge.models.calling.call import Call, Send
from adjudge.models.chat import ChatReply, ChatRequest, Message, RejectedError, TruncatedError
from adjudge.models.providers.base import Provider
from adjudge.text import shorten

_GREEN_BESIDE_ORANGE = (
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAABlBMVEUAoAD/gABQW4r/AA"
    "AAFUlEQVR42mNgAIL/QMAwyhhlkM4AAPTk/wHgcfYIAAAAAElFTkSuQmCC"
)
_QUESTION = "Name the two colours in this image, in English, in a few words."
# What a model says when the image never reached it: a guess, a denial or a request for the image.
_BLIND = re.compile(
    r"\b(red|blue|yellow|black|white|gr[ae]y|brown|pink|purple|green|orange|colou?rs?|no|not|none"
    r"|cannot|unable|unknown|sorry|please|images?|pictures?|see|text)\b|n['’]t|[^\x00-\x7f]{2}"
)

_PROBE_INTERVAL = 60.0
"""Seconds for which a probe that failed for no clear cause is not made again."""

_passed: set[str] = set()
"""The identities of the models that have passed."""
_probes: SharedWork[None] = SharedWork()


class Vision:
    """Whether one model takes images, as far as is known."""

    def __init__(self) -> None:
        self.sees: bool | None = None
        self._problem = ""
        self._next_probe = 0.0

    def known_to_see(self, provider: Provider) -> bool:
        return provider.identity() in _passed if self.sees is None else self.sees

    async def require(self, call: Call, send: Send) -> None:
        """Raise unless the model can see. The call that makes the probe bears its cost."""
        if self.sees is None and time.time() > self._next_probe:
            try:
                await _probes.run(id(self), lambda: self._probe(call, send))
            except JudgeError as error:  # An outage, which says nothing and is not remembered.
                raise copy.copy(error) from error.__cause__
        if not self.sees:
            raise RejectedError(
                f"{call.provider.name} can't see images: it failed to describe a test image. "
                f"{self._problem} "
                "Use a model that can, or pass skip_multimodal_check=True if you know that it does."
            )

    async def _probe(self, call: Call, send: Send) -> None:
        image = MLLMImage(dataBase64=_GREEN_BESIDE_ORANGE, mimeType="image/png")
        request = ChatRequest(messages=[Message("user", [image, _QUESTION])], temperature=0)
        options = replace(call.options, repeat=0, batch=None)
        probe = Call(
            *(call.provider, request, _check_description, None, options),
            *(call.limits, call.max_retries, call.timeout),
        )
        try:
            await send(probe)
        except RejectedError as error:
            self.sees, self._problem = False, str(error)
        except JudgeError as error:
            if type(error) is not JudgeError:
                raise
            # A user's object raised, which may be an outage or a refusal.
            self._problem, self._next_probe = str(error), time.time() + _PROBE_INTERVAL
        else:
            self.sees = True
            _passed.update(filter(None, [call.provider.identity()]))
        finally:
            call.attempts += probe.attempts


def _check_description(reply: ChatReply) -> None:
    text = reply.text.lower()
    if "green" in text and "orange" in text:
        return
    if reply.finish == "length":
        raise TruncatedError("The reply was cut off.")
    if _BLIND.search(text) or not text.strip():
        raise RejectedError(f"It said {shorten(reply.text)!r}.")
