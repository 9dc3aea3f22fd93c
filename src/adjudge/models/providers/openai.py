"""OpenAI's chat completions, and OpenAI itself."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any

from adjudge.images import MLLMImage
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatReply,
    ChatRequest,
    Message,
    RejectedError,
    TransientError,
    billed,
)
from adjudge.models.environment import environment
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import CAP_NAMES, Json
from adjudge.models.providers.failures import failure_in
from adjudge.models.providers.json_post import JsonProvider
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.settings import headers_from
from adjudge.usage import Usage

_PIECE = re.compile(
    r"[A-Za-z]+|\d{1,3}|[^\x00-\x7f]{1,6}|(?<![A-Za-z])[!-/:-@\[-`{-~]+(?![A-Za-z])"
)


class ChatCompletions(JsonProvider):
    """Any server with OpenAI's wire format. Gateways relay others' errors, so all are known."""

    sdk = "openai"
    client_name = "AsyncOpenAI"
    usual = Abilities(cap_names=("max_tokens", "max_completion_tokens"))
    error_kinds = {
        r"json_validate_failed": BadReplyError,
        r"content_filter|ResponsibleAIPolicy|invalid_prompt|moderation|flagged": RejectedError,
        r"request too large|exceed_context_size": RejectedError,
        # A text model given an image: llama.cpp's and Ollama's 500, and OpenRouter's 404.
        r"image input|data required for image|not support (image|multimodal|vision)": RejectedError,
        r"insufficient_quota|credit_balance_exhausted|spend_limit_exceeded": AccessError,
        r"usage_limit_exceeded|billing_hard_limit|used all available credits": AccessError,
        r"\((TPD|RPD)\)|invalid_api_key|incorrect api key": AccessError,
    }
    path = "/chat/completions"
    cuts_input = False
    """Whether the server is known to drop the part of a prompt that doesn't fit."""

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
        usage = {"stream_options": {"include_usage": True}} if abilities.stream_usage else {}
        return {"stream": True, **usage}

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
            usage = self.read_usage(data.get("usage") or {}, model)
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
            text=_text(message.get("content")),
            model=model,
            finish="length" if cut else "tool_calls" if calls else "stop",
            logprobs=tokens if tokens and None not in tokens else None,
            tool_calls=calls,
            usage=usage,
        )

    def read_usage(self, usage: Json, model: str) -> Usage:
        read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if not read or written is None:
            return self.usage(None, model)
        # xAI leaves reasoning out of `completion_tokens`, but not out of the total.
        written = max(written, (usage.get("total_tokens") or 0) - read)
        details = usage.get("prompt_tokens_details") or {}
        cached = (details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0)
        counted = self.usage(Tokens(int(read), int(written), *cached), model)
        cost = usage.get("cost")
        if counted.cost is None and isinstance(cost, int | float) and 0 <= cost < math.inf:
            return replace(counted, cost=cost)
        return counted

    def reply_to(self, request: ChatRequest, data: Any) -> ChatReply:
        reply = super().reply_to(request, data)
        read = reply.usage.input_tokens
        suspect = self.cuts_input or data.get("system_fingerprint") == "fp_ollama"
        if read and _was_cut(request, read, suspect):
            error = RejectedError(
                f"{reply.model} read only {read} tokens of a longer prompt, so its reply is not "
                "used. Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
            raise billed(error, reply.usage)
        return reply


def _was_cut(request: ChatRequest, read: int, suspect: bool) -> bool:
    """The signs are a full context, and too few tokens. A server known to cut need show one."""
    if not suspect and read < 511:
        return False
    text = " ".join(part for m in request.messages for part in m.parts if isinstance(part, str))
    full_context = 1 in (read.bit_count(), (read + 1).bit_count())
    if not (suspect or full_context):  # Then only a gross shortfall, which no rough count gives.
        return read >= 2000 and len(text) > read * 8 and _fewest_tokens(text) > read * 2.5
    fewest = _fewest_tokens(text)
    too_few = read < fewest * 0.95 and (read >= 256 or fewest > 1000)
    return too_few or (suspect and full_context and read >= 2047)


def _fewest_tokens(text: str) -> int:
    """Tokenizers make at least one token of each piece."""
    return len(_PIECE.findall(text))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _message(message: Message) -> Json:
    content = message.content
    parts = content if isinstance(content, str) else [_part(part) for part in content if part]
    if not parts and message.fields.get("tool_calls"):
        return {**message.fields, "role": message.role, "content": None}
    return {**message.fields, "role": message.role, "content": parts}


def _part(part: str | MLLMImage) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data = part.data()
    url = part.url if data is None else f"data:{part.mimeType};base64,{data}"
    return {"type": "image_url", "image_url": {"url": url}}


class OpenAIModel(ChatCompletions):
    vendor = batch_api = "openai"
    default_url = "https://api.openai.com/v1"
    url_variables = ("OPENAI_BASE_URL",)
    key_variables = ("OPENAI_API_KEY",)
    other_names = {"_openai_api_key": "api_key"}
    usual = Abilities(cap_names=("max_completion_tokens", "max_tokens"))

    def __init__(
        self,
        *args: Any,
        organization: str | None = None,
        project: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(*args, **settings)
        self._headers |= _account(organization, project)

    def environment_headers(self) -> dict[str, str]:
        account = _account(environment("OPENAI_ORG_ID"), environment("OPENAI_PROJECT_ID"))
        return account | headers_from("OPENAI_CUSTOM_HEADERS")


def _account(organization: str | None, project: str | None) -> dict[str, str]:
    headers = {"OpenAI-Organization": organization, "OpenAI-Project": project}
    return {name: value for name, value in headers.items() if value}


GPTModel = OpenAIModel
