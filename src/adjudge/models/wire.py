"""OpenAI's chat protocol, from the server's side. Rejects fields that could name a file or URL."""

from __future__ import annotations

import os
import re
import time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from adjudge.images import MLLMImage
from adjudge.models.chat import ChatReply, ChatRequest, Json, Message
from adjudge.usage import Usage

_INLINE = re.compile(r"data:(image/(?:png|jpe?g|gif|webp));base64,([A-Za-z0-9+/]++=*)")


def inline_image(url: str) -> MLLMImage:
    if not (found := _INLINE.fullmatch(url)):
        raise ValueError("an image comes inline, as data:image/png;base64,... (or jpeg, gif, webp)")
    return MLLMImage(dataBase64=found[2], mimeType=found[1].replace("jpg", "jpeg"))


def members(value: Any) -> list[tuple[str, Any]]:
    """Each key and value of every object within a JSON value."""
    found: list[tuple[str, Any]] = []
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            found += item.items()
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
    return found


def _self_contained(value: Json) -> Json:
    for key, target in members(value):
        if key in ("$ref", "$dynamicRef") and isinstance(target, str) and target[:1] != "#":
            raise ValueError("a schema may refer only to its own parts")
    return value


SelfContained = Annotated[Json, AfterValidator(_self_contained)]


class Strict(BaseModel):
    """Refuses an unknown field. A null is the same as no field, as clients send many."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class ImageUrl(BaseModel):
    url: str = Field(description="A `data:` URL.")


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: ImageUrl | None = None

    def read(self) -> str | MLLMImage:
        if self.type == "text":
            return self.text
        return inline_image(self.image_url.url if self.image_url else "")


class ChatMessage(BaseModel):
    """Other fields are ignored: clients send replies back whole."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    name: str | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str | None = None

    def read(self) -> Message:
        given = self.content or ""
        content = given if isinstance(given, str) else [part.read() for part in given]
        fields = self.model_dump(include={"name", "tool_calls", "tool_call_id"}, exclude_none=True)
        return Message("system" if self.role == "developer" else self.role, content, fields)


class Tool(Strict):
    type: Literal["function"]
    function: SelfContained


class Parameters(Strict):
    """These go to the model as they came."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    logit_bias: dict[str, int | float] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = None
    response_format: SelfContained | None = None
    tools: list[Tool] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    service_tier: str | None = None
    store: bool | None = None
    metadata: dict[str, str] | None = None
    user: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None
    prompt_cache_options: dict[str, str] | None = None
    prediction: Json | None = None


_PARAMETERS = set(Parameters.model_fields)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatBody(Parameters):
    model: str | None = None
    messages: list[ChatMessage] = Field(min_length=1)
    n: Literal[1] | None = None
    modalities: list[Literal["text"]] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    def request(self) -> ChatRequest:
        """Raises `ValueError` for an image that is not inline."""
        return ChatRequest(
            messages=[message.read() for message in self.messages],
            parameters=self.model_dump(include=_PARAMETERS, exclude_none=True),
        )


def head(kind: str, model: str) -> Json:
    """What a completion starts with, and every chunk of one stream."""
    identifier = f"chatcmpl-{os.urandom(12).hex()}"
    return {"id": identifier, "object": kind, "created": int(time.time()), "model": model}


def tokens(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


def choices(reply: ChatReply, **message: Json) -> list[Json]:
    """The one choice, with its `message` or its last `delta`."""
    logprobs = {"content": reply.logprobs} if reply.logprobs else None
    return [{"index": 0, **message, "logprobs": logprobs, "finish_reason": reply.finish}]


def completion(reply: ChatReply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.tool_calls:
        message |= {"content": reply.text or None, "tool_calls": reply.tool_calls}
    return head("chat.completion", reply.model) | {
        "choices": choices(reply, message=message),
        "usage": tokens(reply.usage),
    }
