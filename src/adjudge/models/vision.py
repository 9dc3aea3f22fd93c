"""Whether a model can see images. Some servers drop them in silence, so the probe is a test."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from adjudge._internal.call_options import using
from adjudge._internal.loop import SharedWork
from adjudge.errors import JudgeError
from adjudge.images import MLLMImage
from adjudge.models.chat import (
    ChatReply,
    ChatRequest,
    Message,
    RejectedError,
    TruncatedError,
    billed,
)
from adjudge.text import shorten
from adjudge.usage import Usage

if TYPE_CHECKING:
    from adjudge.models.llm import LLM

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

_DOUBT = 60.0

_sighted: set[str] = set()
_probes: SharedWork[None] = SharedWork()
_trusted = ContextVar("adjudge_images_trusted", default=False)


@contextmanager
def unchecked(skip: bool = True) -> Iterator[None]:
    """Let images through to any model that is called in this block."""
    token = _trusted.set(skip or _trusted.get())
    try:
        yield
    finally:
        _trusted.reset(token)


def known_to_see(model: LLM) -> bool:
    if model.sees_images or model.skip_multimodal_check or _trusted.get():
        return True
    return model.sees_images is None and model.identity() in _sighted


async def can_see(model: LLM) -> bool:
    """An outage gives `False` too, but is not remembered."""
    try:
        await require(model)
    except JudgeError:
        return False
    return True


async def require(model: LLM) -> Usage:
    """Raise unless the model can see. Only the caller that made the probe gets its cost."""
    usage = Usage()

    async def probe() -> None:
        nonlocal usage
        image = MLLMImage(dataBase64=_GREEN_BESIDE_ORANGE, mimeType="image/png")
        request = ChatRequest(messages=[Message("user", [image, _QUESTION])], temperature=0)
        try:
            with unchecked(), using(repeat=0, batch=False):
                usage = (await model.exchange(request, _check_description))[1].usage
        except RejectedError as error:
            model.sees_images, usage = False, error.usage
            model.probe_problem = str(error)
        except JudgeError as error:
            usage = error.usage
            if type(error) is not JudgeError:
                raise
            model.probe_problem = str(error)
            model.probe_after = time.time() + _DOUBT  # A user's object raised: outage, or refusal?
        else:
            model.sees_images = True
            _sighted.update(filter(None, [model.identity()]))

    try:
        if (
            model.sees_images is None
            and not known_to_see(model)
            and time.time() > model.probe_after
        ):
            await _probes.run(id(model), probe)
        if not known_to_see(model):
            raise RejectedError(
                f"{model.get_model_name()} can't see images: it failed to describe a test image. "
                f"{model.probe_problem} "
                "Use a model that can, or pass skip_multimodal_check=True if you know that it does."
            )
    except JudgeError as error:
        raise billed(error, usage) from error.__cause__
    return usage


def _check_description(reply: ChatReply) -> None:
    text = reply.text.lower()
    if "green" in text and "orange" in text:
        return
    if reply.finish == "length":
        raise TruncatedError("The reply was cut off.")
    if _BLIND.search(text) or not text.strip():
        raise RejectedError(f"It said {shorten(reply.text)!r}.")
