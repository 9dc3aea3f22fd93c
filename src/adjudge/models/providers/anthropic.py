"""Anthropic's messages."""

from __future__ import annotations

from dataclasses import replace

from adjudge.images import MLLMImage
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatReply,
    ChatRequest,
    RejectedError,
    billed,
)
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Json, turns
from adjudge.models.providers.json_post import JsonProvider
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.settings import headers_from

DEFAULT_CAP = 4096
"""The API demands one."""

_PARAMETERS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "stop": "stop_sequences",
}


class AnthropicModel(JsonProvider):
    sdk = "anthropic"
    client_name = "AsyncAnthropic"
    path = "/v1/messages"
    vendor = batch_api = "anthropic"
    default_url = "https://api.anthropic.com"
    url_variables = ("ANTHROPIC_BASE_URL",)
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    other_names = {"_anthropic_api_key": "api_key", "auth_token": "api_key"}
    usual = Abilities(top_logprobs=0)
    error_kinds = {
        r"enforced_spend_limit|billing_error": AccessError,
        r"credit balance is too low|api usage limits": AccessError,
    }

    def api_root(self, url: str) -> str:
        return url.removesuffix("/v1")

    def environment_headers(self) -> dict[str, str]:
        return headers_from("ANTHROPIC_CUSTOM_HEADERS")

    def wishes(self, request: ChatRequest) -> ChatRequest:
        """The API has dropped `temperature`, so only a user's own is tried."""
        return super().wishes(replace(request, temperature=None))

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        system, messages = turns(request, _part)
        body: Json = {
            "model": self.name,
            "messages": [{"role": role, "content": parts} for role, parts in messages],
            "max_tokens": request.max_tokens or DEFAULT_CAP,
        }
        if system:
            body["system"] = system
        if request.temperature is not None:
            body["temperature"] = request.temperature
        body |= self.generation_kwargs | self.translated(request, _PARAMETERS)
        if request.schema is not None and abilities.format == "schema":
            format = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = {**body.get("output_config", {}), "format": format}
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        if not self.fixed_cap(request):
            body["max_tokens"] += budget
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
        usage = self.usage(_tokens(data.get("usage") or {}), model)
        if stop == "refusal":
            category = (data.get("stop_details") or {}).get("category") or "no reason given"
            raise billed(RejectedError(f"{model} refused ({category})."), usage)
        cut = stop in ("max_tokens", "model_context_window_exceeded")
        if not cut and stop not in ("end_turn", "stop_sequence", None):
            raise billed(BadReplyError(f"{model} stopped with {stop}."), usage)
        text = "".join(block["text"] for block in data["content"] if block["type"] == "text")
        return ChatReply(text=text, model=model, finish="length" if cut else "stop", usage=usage)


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
