"""Put one question's prompts to the model for their language."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import astuple
from typing import Any, TypeVar

import numpy as np

from adjudge._internal.call_options import current_options
from adjudge.errors import DeclinedError
from adjudge.models.calling.reply_store import store
from adjudge.models.embedded import prompts
from adjudge.models.embedded.checkpoint import ENGLISH, MULTILINGUAL
from adjudge.models.embedded.engine import Engine
from adjudge.models.embedded.language import LANGUAGES, language
from adjudge.models.embedded.prompts import TextPair
from adjudge.questions import Check
from adjudge.retrieval import plain
from adjudge.text import sentences, shorten
from adjudge.usage import Usage

T = TypeVar("T")

_FEATURES = "features"
"""Beside a cached prompt's probabilities, only once a layer has needed them: they are 3 kB."""


class Reader:
    """Holds what the tasks share while they answer one question."""

    def __init__(self, question: Check, engine: Engine) -> None:
        self.question, self._engine = question, engine
        self.notes: dict[str, None] = {}
        """In order, and each once."""
        self.features: list[tuple[str, Any]] = []
        """Of each prompt, if the question asks for them."""
        self._prompts = self._tokens = self._cached = 0
        _known_language(" ".join(question.items)[:2000])  # Each may be too short to tell alone.
        whole = " ".join(self.texts("input"))
        self.asked = prompts.request(whole)
        if self.asked != plain(whole):
            self.notes[f'The input is long, so the model read this of it: "{self.asked}"'] = None

    @property
    def usage(self) -> Usage:
        if self._cached and not self._prompts:
            return Usage(cached_calls=1)
        return Usage(calls=1, input_tokens=self._tokens, output_tokens=self._prompts)

    def texts(self, name: str) -> list[str]:
        value = self.question.material.get(name, ())
        return [value] if isinstance(value, str) else list(value)

    async def predict(self, prompt: TextPair, *read: str) -> dict[str, float]:
        """The probability of each label. `read` is the case's own text in the prompt."""
        found = {_known_language(text) for text in (self.asked, *read)}
        checkpoint = ENGLISH if found <= {"en", None} else MULTILINGUAL
        key = hashlib.sha256(json.dumps([checkpoint.identity, *astuple(prompt)]).encode()).digest()
        wanted = self.question.with_features
        stored = json.loads((current_options().cache and store.get(key)) or "{}")
        if stored and (_FEATURES in stored or not wanted):
            self._cached += 1
        else:
            prediction = await self._engine.predict(checkpoint, prompt)
            stored = dict(prediction.probabilities)
            if wanted:
                stored[_FEATURES] = base64.b64encode(prediction.features.tobytes()).decode()
            if current_options().cache:
                store.put(key, json.dumps(stored), lasting=False)
            self._prompts += 1
            self._tokens += prediction.tokens
        features = stored.pop(_FEATURES, "")
        if wanted:
            vector = np.frombuffer(base64.b64decode(features), np.float16)
            self.features.append((f"{checkpoint.adapter.stem}-{prompt.head}", vector))
        return dict(stored)

    async def each(self, judge: Callable[[int], Awaitable[T]]) -> list[T]:
        """Judge every item, a few at a time, so that a long case doesn't hold up short ones."""
        waiting, found = iter(range(len(self.question.items))), dict[int, T]()

        async def work() -> None:
            for index in waiting:
                found[index] = await judge(index)

        workers = [asyncio.create_task(work()) for _ in range(self._engine.threads)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        return [found[index] for index in sorted(found)]


def by_sentence(text: str) -> Sequence[str]:
    """A text and each of its sentences, since one may be in another language than the rest."""
    return [text, *(sentence.text for sentence in sentences(text))]


def _known_language(text: str) -> str | None:
    code = language(text)
    if code is None or code in LANGUAGES:
        return code
    *first, last = LANGUAGES.values()
    raise DeclinedError(
        f"The embedded judge reads {', '.join(first)} and {last}, and this seems to be another "
        f'language ({code}): "{shorten(text, 60)}".'
    )
