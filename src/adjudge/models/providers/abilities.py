"""What a server takes, learnt from what it refuses and never guessed from a model's name."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from adjudge.models.chat import ChatRequest
from adjudge.models.providers.failures import Failure

_CAP = r"max_?(completion_|output_?|new_)?tokens|\d in the (completion|output)"
_FORMAT = (
    r"schema|response_?format|response_?mime|output_config|json.?(object|mode)|structured|grammar"
)
_TOO_LARGE = r"too large|at most|less than|maximum|exceed|range|>"
_THIS_SCHEMA = r"invalid schema|too (complex|many|large)|recursi|compil|keyword|propert"
_NO_ROUTE = r"no endpoints found that can handle the requested parameters"


@dataclass(frozen=True)
class Abilities:
    temperature: bool = True
    top_logprobs: int = 20
    cap_names: tuple[str, ...] = ("max_tokens",)
    """The names that the output cap may still go by, likeliest first."""
    refused_cap: float = float("inf")
    format: Literal["schema", "json", "text"] = "schema"
    lengths: bool = False
    """Whether a schema may hold `maxLength`, which stops a small model from looping."""
    stream_usage: bool = True
    lasting: bool = True
    """Whether these hold for other requests too."""

    def fit(self, request: ChatRequest) -> ChatRequest:
        """The request without the wishes that the server refuses."""
        if not self.temperature:
            request = replace(request, temperature=None)
        if request.top_logprobs > self.top_logprobs:
            request = replace(request, top_logprobs=self.top_logprobs)
        if not self.cap_names or (request.max_tokens or 0) >= self.refused_cap:
            request = replace(request, max_tokens=None)
        return request if self.format == "schema" else request.with_schema_in_prompt()

    def notes(self, request: ChatRequest, usual: Abilities) -> tuple[str, ...]:
        """How this request had to change."""
        notes = []
        if request.temperature is not None and not self.temperature:
            notes.append("The server refused `temperature`, so its default was used.")
        if request.top_logprobs > self.top_logprobs < usual.top_logprobs:
            kept = f"more than {self.top_logprobs} `top_logprobs`" if self.top_logprobs else ""
            notes.append(f"The server refused {kept or '`logprobs`'}.")
        if request.max_tokens and (not self.cap_names or request.max_tokens >= self.refused_cap):
            notes.append("The server refused the output cap, so its default was used.")
        elif request.max_tokens and self.cap_names != usual.cap_names:
            old, new = usual.cap_names[0], self.cap_names[0]
            notes.append(f"The server refused `{old}`, so `{new}` was sent.")
        if request.schema is not None and self.format != "schema":
            notes.append("The server refused the JSON schema, so it was put in the prompt.")
        return tuple(notes)

    def after(self, failure: Failure, sent: ChatRequest) -> Abilities | None:
        """What to try next, if the failure is about one of our wishes."""
        unsupported = failure.status in (500, 501) and failure.says("support")
        if failure.status not in (400, 403, 404, 422) and not unsupported:
            return None
        for said in (failure.error.get("param"), failure.message):
            if said and (abilities := self._without(str(said), failure, sent)):
                return abilities
        return None

    def _without(self, said: str, failure: Failure, sent: ChatRequest) -> Abilities | None:
        def names(pattern: str) -> bool:
            return re.search(pattern, said, re.IGNORECASE) is not None

        if sent.top_logprobs and names(rf"log.?prob|{_NO_ROUTE}"):
            numbers = map(int, re.findall(r"(?<![\w.-])\d{1,2}(?![\w-]|\.\d)", failure.message))
            fewer = max((number for number in numbers if number < sent.top_logprobs), default=0)
            return replace(self, top_logprobs=fewer)
        if sent.temperature is not None and names(rf"temperature|{_NO_ROUTE}"):
            return replace(self, temperature=False)
        if sent.max_tokens and names(_CAP):
            if failure.says(_TOO_LARGE):
                return replace(self, refused_cap=sent.max_tokens)
            return replace(self, cap_names=self.cap_names[1:])
        if self.stream_usage and names("stream_options"):
            return replace(self, stream_usage=False)
        if sent.schema is not None and self.format != "text" and names(rf"{_FORMAT}|{_NO_ROUTE}"):
            if self.lengths and "maxLength" in str(sent.schema):
                return replace(self, lengths=False)
            lasting = self.lasting and not failure.says(_THIS_SCHEMA)
            return replace(
                self, format="json" if self.format == "schema" else "text", lasting=lasting
            )
        return None


@dataclass
class Memory:
    abilities: Abilities


@lru_cache(maxsize=1024)
def memory(address: Hashable, usual: Abilities) -> Memory:
    return Memory(usual)
