"""OpenAI's chat completions, as every compatible server speaks them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from adjudge.images import MLLMImage
from adjudge.models.chat import (
    ChatReply,
    ChatRequest,
    Json,
    Message,
    RejectedError,
    TooLongError,
    TransientError,
    billed,
)
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.cut_input import was_cut
from adjudge.models.providers.failures import failure_in
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.remote import CAP_NAMES, RemoteProvider
from adjudge.models.providers.sdk import client_options
from adjudge.usage import Usage


class ChatCompletions(RemoteProvider):
    sdk = "openai"
    path = "/chat/completions"
    cuts_input = False
    """Whether the server is known to drop the part of a prompt that doesn't fit."""

    def make_client(self, http: Any, key: str | None) -> Any:
        import openai

        return openai.AsyncOpenAI(api_key="unused", base_url=self.base_url, **client_options(http))

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        body: Json = {"model": self.name, "messages": [_message(m) for m in request.messages]}
        if request.schema is not None and abilities.format == "schema":
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema is not None and abilities.format == "json":
            body["response_format"] = {"type": "json_object"}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": request.top_logprobs}
        if request.max_tokens:
            body[abilities.cap_names[0]] = request.max_tokens
        own = dict(self.generation_kwargs)
        own |= own.pop("extra_body", None) or {}
        if not request.parameters.keys().isdisjoint(CAP_NAMES):
            own = {name: value for name, value in own.items() if name not in CAP_NAMES}
        body |= {**own, **request.parameters, "model": self.name}
        if body.get("n") not in (None, 1):
            raise RejectedError("`n` must be 1. Make separate calls for more replies.")
        return body

    def stream_fields(self, abilities: Abilities) -> Json:
        usage = {"stream_options": {"include_usage": True}}
        return {"stream": True, **(usage if "stream_options" in abilities.extras else {})}

    def fold(self, whole: Json, event: Json) -> str:
        choice = whole.setdefault("choices", [{"message": {"content": ""}}])[0]
        whole |= {name: value for name, value in event.items() if value and name != "choices"}
        [part, *_] = event.get("choices") or [{}]
        message, delta = choice["message"], part.get("delta") or {}
        if part.get("finish_reason"):
            whole["finished"] = choice["finish_reason"] = part["finish_reason"]
        if tokens := (part.get("logprobs") or {}).get("content"):
            choice.setdefault("logprobs", {"content": []})["content"] += tokens
        if delta.get("refusal"):
            message["refusal"] = message.get("refusal", "") + delta["refusal"]
        for piece in delta.get("tool_calls") or ():
            calls = message.setdefault("tool_calls", [])
            if piece.get("index", len(calls)) >= len(calls):
                function = {"name": "", "arguments": ""}
                calls.append({"id": piece.get("id"), "type": "function", "function": function})
            function = calls[min(piece.get("index", -1), len(calls) - 1)]["function"]
            for name in function:
                function[name] += (piece.get("function") or {}).get(name) or ""
        text = _text(delta.get("content"))
        message["content"] += text
        return text

    def parse(self, data: Json) -> ChatReply:
        model = str(data.get("model") or self.name)
        try:
            usage = self.read_usage(data.get("usage") or {}, model, data.get("service_tier"))
        except (AttributeError, TypeError, ValueError):  # Odd counts don't spoil a verdict.
            usage = self.usage(None, model)
        [choice, *_] = data["choices"] or [{}]
        message, finish = choice.get("message") or {}, choice.get("finish_reason")
        if choice.get("error"):
            raise failure_in(choice)
        if finish == "content_filter" or message.get("refusal"):
            why = message.get("refusal") or "its content filter stopped the reply."
            raise billed(RejectedError(f"{model} refused: {why:.300}"), usage)
        if finish in ("error", "abort"):
            raise billed(TransientError(f"{model} failed part of the way through."), usage)
        calls = message.get("tool_calls") or ()
        tokens = (choice.get("logprobs") or {}).get("content")
        cut = finish in ("length", "model_length", "max_tokens")
        return ChatReply(
            text=_text(message.get("content")) or ("" if cut else _misplaced_answer(message)),
            model=model,
            finish="length" if cut else "tool_calls" if calls else "stop",
            logprobs=tokens if tokens and None not in tokens else None,
            tool_calls=calls,
            usage=usage,
        )

    def read_usage(self, usage: Json, model: str, tier: str | None) -> Usage:
        read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if not read or written is None:
            return self.usage(None, model)
        # xAI leaves reasoning out of `completion_tokens`, but not out of the total.
        written = max(written, (usage.get("total_tokens") or 0) - read)
        details = usage.get("prompt_tokens_details") or {}
        cached = (details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0)
        counted = self.usage(Tokens(int(read), int(written), *cached), model, tier)
        cost = usage.get("cost")
        if counted.cost is None and isinstance(cost, int | float) and 0 <= cost < math.inf:
            return replace(counted, cost=cost)
        return counted

    def read(self, request: ChatRequest, data: Any) -> ChatReply:
        reply = super().read(request, data)
        read = reply.usage.input_tokens
        ollama = self.cuts_input or data.get("system_fingerprint") == "fp_ollama"
        if read and was_cut(" ".join(request.texts), read, known_to_cut=ollama):
            error = TooLongError(
                f"{reply.model} read only {read} tokens of a longer prompt, so its reply is not "
                "used. Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
            raise billed(error, reply.usage)
        return reply


def _misplaced_answer(message: Json) -> str:
    """Some servers file a schema's JSON under reasoning. Thinking that ends otherwise is not it."""
    text = _text(message.get("reasoning") or message.get("reasoning_content"))
    return text if text.rstrip("` \n").endswith("}") else ""


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _message(message: Message) -> Json:
    content = message.content
    parts = (
        content if isinstance(content, str) else [content_part(part) for part in content if part]
    )
    if not parts and message.fields.get("tool_calls"):
        return {**message.fields, "role": message.role, "content": None}
    return {**message.fields, "role": message.role, "content": parts}


def content_part(part: str | MLLMImage) -> Json:
    """A text or an image as part of a message."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data = part.data()
    url = part.url if data is None else f"data:{part.mimeType};base64,{data}"
    return {"type": "image_url", "image_url": {"url": url}}
