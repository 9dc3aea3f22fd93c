"""Anthropic's messages."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from adjudge.images import MLLMImage
from adjudge.models.chat import BadReplyError, ChatReply, ChatRequest, Json, RejectedError, billed
from adjudge.models.providers.abilities import ROOM_TO_THINK, Abilities
from adjudge.models.providers.connection import headers_from
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.remote import RemoteProvider
from adjudge.models.providers.sdk import client_options
from adjudge.models.providers.translate import parameters, turns

_ABILITIES = Abilities(
    top_logprobs=0,
    cap_names=("max_tokens",),
    needs_cap=True,
    extras=frozenset({"cache_control"}),
    least_cached=1024,
    few_schemas=True,
)
_CACHES_ONLY_LONG_PROMPTS = re.compile(r"haiku-4-5|opus-4-[56]")

_PARAMETERS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "stop": "stop_sequences",
}


class Anthropic(RemoteProvider):
    sdk = "anthropic"
    path = "/v1/messages"
    batch_api: str | None = "anthropic"

    @property
    def base_url(self) -> str:
        return self.connection.url().removesuffix("/v1")

    def make_client(self, http: Any, key: str | None) -> Any:
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(api_key="unused", base_url=self.base_url, **client_options(http))

    def headers(self, key: str | None) -> dict[str, str]:
        ambient = {} if self.connection.given_url else headers_from("ANTHROPIC_CUSTOM_HEADERS")
        return ambient | super().headers(key)

    def abilities(self, request: ChatRequest) -> Abilities:
        if _CACHES_ONLY_LONG_PROMPTS.search(self.name):
            return _ABILITIES._replace(least_cached=4096)
        return _ABILITIES

    def with_own_settings(self, request: ChatRequest) -> ChatRequest:
        """The API has dropped `temperature`, so only a user's own is tried."""
        return super().with_own_settings(replace(request, temperature=None))

    def fixed_output(self, request: ChatRequest) -> int:
        thinking = self.generation_kwargs.get("thinking", {})
        return self.own_cap(request) or int(thinking.get("budget_tokens", 0))

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        marked = request.cache_shared and "cache_control" in abilities.extras
        system, messages = turns(request.split_after_shared() if marked else request, _part)
        if marked:
            messages[0][1][0]["cache_control"] = {"type": "ephemeral"}
        body: Json = {
            "model": self.name,
            "messages": [{"role": role, "content": parts} for role, parts in messages],
            "max_tokens": (request.max_tokens or ROOM_TO_THINK) + self.fixed_output(request),
        }
        if system:
            body["system"] = system
        if request.temperature is not None:
            body["temperature"] = request.temperature
        body |= self.generation_kwargs | parameters(request, _PARAMETERS, self.name)
        if request.schema is not None and abilities.format == "schema":
            format = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = {**body.get("output_config", {}), "format": format}
        return body

    def fold(self, whole: Json, event: Json) -> str:
        delta = event.get("delta") or {}
        if event["type"] == "message_start":
            whole |= {**event["message"], "content": []}
        elif event["type"] == "message_delta":
            counts = {name: count for name, count in event.get("usage", {}).items() if count}
            whole |= {**delta, "usage": (whole.get("usage") or {}) | counts, "finished": True}
        elif delta.get("type") == "text_delta":
            whole["content"].append({"type": "text", "text": delta["text"]})
            return str(delta["text"])
        return ""

    def parse(self, data: Json) -> ChatReply:
        model, stop = str(data.get("model") or self.name), data.get("stop_reason")
        tokens = _tokens(data.get("usage") or {})
        usage = self.usage(tokens, model, data.get("service_tier"))
        if stop == "refusal":
            category = (data.get("stop_details") or {}).get("category") or "no reason given"
            raise billed(RejectedError(f"{model} refused ({category})."), usage)
        cut = stop in ("max_tokens", "model_context_window_exceeded")
        if not cut and stop not in ("end_turn", "stop_sequence", None):
            raise billed(BadReplyError(f"{model} stopped with {stop}."), usage)
        text = "".join(block["text"] for block in data["content"] if block["type"] == "text")
        return ChatReply(
            text=text,
            model=model,
            finish="length" if cut else "stop",
            usage=usage,
            read_cache=bool(tokens and tokens.cache_read),
        )


def _tokens(usage: Json) -> Tokens | None:
    if usage.get("input_tokens") is None or usage.get("output_tokens") is None:
        return None
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    return Tokens(usage["input_tokens"] + read + written, usage["output_tokens"], read, written)


def _part(part: str | MLLMImage) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if (data := part.data()) is None:
        return {"type": "image", "source": {"type": "url", "url": part.url}}
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": part.mimeType, "data": data},
    }
