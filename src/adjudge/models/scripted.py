"""A model that says what you tell it to, for your own tests."""

from __future__ import annotations

import copy
import json
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from adjudge._internal.call_options import using
from adjudge._internal.loop import call
from adjudge._internal.values import to_text
from adjudge.errors import JudgeError, describe
from adjudge.models.chat import ChatReply, ChatRequest, OnText, billed
from adjudge.models.llm import LLM
from adjudge.models.prompting.forms import CheckSchema
from adjudge.models.prompting.render import as_text
from adjudge.models.prompting.schemas import example
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Provider
from adjudge.usage import Usage

_WORDS = "Scripted."
_lock = threading.Lock()


class ScriptedModel(LLM):
    """A judge for tests: each request gets the next step of a script, and the last repeats.

    A step is a verdict for every item, a list with one for each, a score, text, a dict or
    pydantic object, a `ChatReply`, an exception to raise, or a function of the request that
    returns one of those. With no script, every verdict and score is the best.
    Replies go through the real parser. Nothing is cached or retried.

    Args:
        *script: The steps.
        name: The name that results give as their judge.
    """

    def __init__(self, *script: Any, name: str = "scripted") -> None:
        provider = _Script(name, script)
        super().__init__(provider, max_retries=0, timeout=None, skip_multimodal_check=True)
        self.requests = provider.requests
        """Each request so far."""

    def __repr__(self) -> str:
        return f"ScriptedModel(name={self.name!r})"

    @property
    def prompts(self) -> list[str]:
        """The text of each request so far."""
        return [as_text(request) for request in self.requests]


class _Script(Provider):
    token_prices = (0.0, 0.0)

    def __init__(self, name: str, steps: Sequence[Any]) -> None:
        super().__init__(name)
        self.requests: list[ChatRequest] = []
        self._steps, self._position = steps, 0

    async def send(
        self, request: ChatRequest, abilities: Abilities, on_text: OnText | None
    ) -> ChatReply:
        with _lock:
            self.requests.append(request)
            step = self._steps[min(self._position, len(self._steps) - 1)] if self._steps else None
            self._position += not _waits(step, request)
        if callable(step):
            try:
                with using(admitted=True):
                    step = await call(step, request)
            except Exception as error:
                step = error
        if isinstance(step, JudgeError):
            raise billed(copy.copy(step), Usage(calls=1))
        if isinstance(step, Exception):
            raise JudgeError(f"{self.name} failed: {describe(step)}") from step
        if isinstance(step, ChatReply):
            return step
        text = _spell(None if _waits(step, request) else step, request.schema or {})
        return ChatReply(text=text, model=self.name, usage=Usage(calls=1))


def _waits(step: object, request: ChatRequest) -> bool:
    """A score or a list of verdicts waits while a metric has something written, such as steps."""
    writing = not request.schema or getattr(request.schema, "source", None) is not None
    return writing and isinstance(step, int | float | list | tuple)


def _spell(step: Any, schema: Mapping[str, Any]) -> str:
    if isinstance(schema, CheckSchema):
        steps = [step] * schema.count if step in schema.labels else step
        if isinstance(steps, list | tuple):
            entries = ({"reason": _WORDS, "verdict": verdict} for verdict in steps)
            return json.dumps(dict(enumerate(entries, 1)))
    elif getattr(schema, "source", True) is None and isinstance(step, int | float | None):
        score = schema["properties"]["score"]["enum"][-1] if step is None else step
        return json.dumps({"reason": _WORDS, "score": score})
    if step is None:
        return json.dumps(example(schema, _WORDS)) if schema else _WORDS
    return to_text(step)
