"""A model that says what you tell it to, for your own tests."""

from __future__ import annotations

import json
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, TypeVar

from adjudge._internal.loop import call
from adjudge._internal.values import to_text
from adjudge.errors import JudgeError, describe
from adjudge.models.chat import ChatReply, ChatRequest
from adjudge.models.llm import LLM
from adjudge.models.prompting.render import as_text
from adjudge.models.prompting.schemas import example
from adjudge.usage import Usage

T = TypeVar("T")

_WORDS = "Scripted."
_turns = threading.Lock()


class ScriptedModel(LLM):
    """Takes one step of its script for each request, and then repeats the last.

    A step is a verdict for every item, a list with one for each, a score, text, a dict or
    pydantic object, a `ChatReply`, an exception to raise, or a function of the request that
    returns one of those. With no script, every verdict and score is the best.
    Replies go through the real parser. Nothing is cached or retried.
    """

    sees_images = True

    def __init__(self, *script: Any, name: str = "scripted") -> None:
        self.script = script
        self.name = name
        self.requests: list[ChatRequest] = []
        self._position = 0

    def __repr__(self) -> str:
        return f"ScriptedModel(name={self.name!r})"

    def get_model_name(self) -> str:
        return self.name

    @property
    def prompts(self) -> list[str]:
        """The text of each request so far."""
        return [as_text(request) for request in self.requests]

    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], T]
    ) -> tuple[T, ChatReply]:
        await self.require_sight(request)
        try:
            reply = await self._reply(request)
            return read(reply), reply
        except JudgeError as error:
            error.usage = Usage(calls=1)
            raise

    async def stream(self, request: ChatRequest) -> AsyncIterator[str | ChatReply]:
        reply = await self.chat(request)
        yield reply.text
        yield reply

    async def _reply(self, request: ChatRequest) -> ChatReply:
        with _turns:
            self.requests.append(request)
            step = self.script[min(self._position, len(self.script) - 1)] if self.script else None
            self._position += not _waits(step, request)
        if callable(step):
            try:
                step = await call(step, request)
            except Exception as error:
                step = error
        if isinstance(step, JudgeError):
            raise step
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
    properties = schema.get("properties", {})
    if getattr(schema, "source", True) is None:  # A check or a rating.
        if "score" in properties and (step is None or isinstance(step, int | float)):
            score = properties["score"]["enum"][-1] if step is None else step
            return json.dumps({"reason": _WORDS, "score": score})
        if "score" not in properties:
            if step in schema["$defs"]["item"]["properties"]["verdict"]["enum"]:
                step = [step] * len(properties)
            if isinstance(step, list | tuple):
                entries = ({"reason": _WORDS, "verdict": verdict} for verdict in step)
                return json.dumps(dict(enumerate(entries, 1)))
    if step is None:
        return json.dumps(example(schema, _WORDS)) if schema else _WORDS
    return to_text(step)
