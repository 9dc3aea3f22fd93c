"""A step's input and output, in the form that is easiest to read."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from adjudge._internal.values import plain
from adjudge.text import shorten
from adjudge.transcript import Step
from adjudge.transcript.content import LoggedMessage
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import parsed

_PREVIEW = 300


class Payload(NamedTuple):
    value: Any
    """The text, or the data if it is JSON."""
    messages: list[LoggedMessage]
    """If it consists of messages: those that are new since the last call to a model."""
    repeated: int
    """How many came before them."""

    @property
    def preview(self) -> str:
        if not self.messages:
            return shorten(arguments_line(self.value), _PREVIEW)
        last = self.messages[-1]
        calls = (f"{call.name}({arguments_line(call.input_parameters)})" for _, call in last.calls)
        return shorten(" ".join([last.text, *calls]), _PREVIEW)


class PayloadReader:
    """Reads a case's steps in order. Each call to a model repeats the last one's messages."""

    def __init__(self) -> None:
        self._sent: list[LoggedMessage] = []

    def read(self, step: Step) -> tuple[Payload | None, Payload | None]:
        """The step's input and output."""
        given, returned = self._payload(step, step.input), self._payload(step, step.output)
        if step.kind == "llm" and given and given.messages:
            self._sent[given.repeated :] = given.messages
        return given, returned

    def _payload(self, step: Step, text: str | None) -> Payload | None:
        if text is None:
            return None
        value = parsed(text)
        messages = (isinstance(value, list) and not step.call and messages_in(value)) or []
        same = 0
        while same < min(len(self._sent), len(messages) - 1) and self._sent[same] == messages[same]:
            same += 1
        return Payload(value, messages[same:], same)


def literal(value: Any) -> str:
    """As JSON, so that `"7"` and `7` look different."""
    return json.dumps(value, ensure_ascii=False, default=plain, skipkeys=True)


def arguments_line(value: Any) -> str:
    """Such as `city: "Oslo", days: 3`."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {literal(item)}" for key, item in value.items())
    return value if isinstance(value, str) else "" if value is None else literal(value)
