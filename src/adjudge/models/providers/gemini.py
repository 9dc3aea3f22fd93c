"""Gemini's generateContent, on the Gemini API or on Vertex AI."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from adjudge.errors import InputError
from adjudge.images import MLLMImage
from adjudge.models.chat import AccessError, ChatReply, ChatRequest, RejectedError, billed
from adjudge.models.environment import environment
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Json, Provider, turns
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.remote import Key
from adjudge.models.providers.settings import digest

_PARAMETERS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "stop": "stop_sequences",
    "seed": "seed",
}
_VERTEX_VARIABLES = ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")


class GeminiModel(Provider):
    """`generation_kwargs` are fields of the SDK's `GenerateContentConfig`."""

    sdk = "google.genai"
    vendor = "google"
    default_url = "https://generativelanguage.googleapis.com"
    url_variables = ("GOOGLE_GEMINI_BASE_URL",)
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    # A 429 for the minute also speaks of quota and billing, so only the quota's id tells.
    error_kinds = {r"API_KEY_INVALID|API key not valid|quotaId': '[^']*PerDay": AccessError}

    def __init__(
        self,
        *args: Any,
        project: str | None = None,
        location: str | None = None,
        service_account_key: str | Mapping[str, str] | None = None,
        use_vertexai: bool | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(*args, **settings)
        if use_vertexai is None:
            ambient = (environment(*_VERTEX_VARIABLES) or "").lower() in ("1", "true")
            use_vertexai = bool(project) or (ambient and not self._url and self._key is None)
        account = service_account_key
        self._account = json.dumps(dict(account)) if isinstance(account, Mapping) else account
        self._vertex = None
        if use_vertexai:
            location = location or environment("GOOGLE_CLOUD_LOCATION") or "global"
            self._vertex = (project or environment("GOOGLE_CLOUD_PROJECT"), location)
            if not re.fullmatch(r"[a-z0-9-]+", location):
                raise InputError(f"{location!r} is not the name of a Google Cloud location.")
            if self._url and self._key is None and not account:
                raise InputError(
                    "A `base_url` gets only the credentials given with it. Give `api_key` or "
                    "`service_account_key`."
                )

    @property
    def base_url(self) -> str:
        if self._vertex and not self._url:  # Only a name: the SDK picks the location's host.
            return "https://aiplatform.googleapis.com"
        return super().base_url

    def api_root(self, url: str) -> str:
        return url.removesuffix("/v1")

    def _credential(self) -> Key | None:
        return self._key if self._vertex else super()._credential()

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def client_settings(self) -> Any:
        return self._vertex and (*self._vertex, self._key is None, digest(self._account))

    def make_client(self, http: Any) -> Any:
        from google import genai

        options: Any = {"httpx_async_client": http, "retry_options": {"attempts": 1}}
        if not self._vertex or self._url:
            options["base_url"] = self.base_url
        if not self._vertex:
            return genai.Client(vertexai=False, api_key="unused", http_options=options)
        project, location = self._vertex
        access: Json = {"api_key": "unused"} if self._key else {"credentials": self._credentials()}
        return genai.Client(
            vertexai=True, project=project, location=location, http_options=options, **access
        )

    def _credentials(self) -> Any:
        """`None` leaves the SDK to find the application's default credentials."""
        from google.oauth2.service_account import Credentials

        if not self._account:
            return None
        try:
            return Credentials.from_service_account_info(  # type: ignore[no-untyped-call]
                json.loads(self._account), scopes=["https://www.googleapis.com/auth/cloud-platform"]
            )
        except (ValueError, AttributeError):
            raise InputError("`service_account_key` must be a service account's JSON.") from None

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        """The arguments of the SDK's `generate_content`."""
        system, messages = turns(request, _part)
        config: Json = {"temperature": request.temperature, "max_output_tokens": request.max_tokens}
        if system:
            config["system_instruction"] = {"parts": system}
        if request.schema is not None and abilities.format != "text":
            config["response_mime_type"] = "application/json"
        if request.schema is not None and abilities.format == "schema":
            config["response_json_schema"] = request.schema
        if request.top_logprobs:
            config |= {"response_logprobs": True, "logprobs": request.top_logprobs}
        config |= self.generation_kwargs | self.translated(request, _PARAMETERS)
        roles = {"user": "user", "assistant": "model"}
        contents = [{"role": roles[role], "parts": parts} for role, parts in messages]
        return {"model": self.name, "contents": contents, "config": config}

    def stream_fields(self, abilities: Abilities) -> Json:
        return {}

    async def post(self, client: Any, body: Json, headers: dict[str, str]) -> Any:
        return _plain(await client.aio.models.generate_content(**_arguments(body, headers)))

    async def events(
        self, client: Any, body: Json, headers: dict[str, str]
    ) -> AsyncGenerator[Json]:
        stream = await client.aio.models.generate_content_stream(**_arguments(body, headers))
        async with aclosing(stream):
            async for response in stream:
                yield _plain(response)

    def fold(self, whole: Json, event: Json) -> str:
        candidate = whole.setdefault("candidates", [{"content": {"parts": []}}])[0]
        whole |= {name: value for name, value in event.items() if name != "candidates"}
        [part, *_] = event.get("candidates") or [{}]
        candidate["content"]["parts"].append({"text": (text := _text(part))})
        if "finish_reason" in part or "block_reason" in event.get("prompt_feedback", ()):
            whole["finished"], candidate["finish_reason"] = True, part.get("finish_reason")
        return text

    def parse(self, data: Json) -> ChatReply:
        model = data.get("model_version") or self.name
        usage = self.usage(_tokens(data.get("usage_metadata", {})), model)
        [candidate, *_] = data.get("candidates") or [{}]
        finish = data.get("prompt_feedback", {}).get("block_reason") or candidate.get(
            "finish_reason"
        )
        cut = finish in ("MAX_TOKENS", "CONTINUATION")
        if not cut and finish not in ("STOP", None):
            raise billed(RejectedError(f"{model} refused ({finish})."), usage)
        return ChatReply(
            text=_text(candidate),
            model=model,
            finish="length" if cut else "stop",
            logprobs=_logprobs(candidate.get("logprobs_result", {})),
            usage=usage,
        )


def _arguments(body: Json, headers: dict[str, str]) -> Json:
    ours = {"http_options": {"headers": headers}, "automatic_function_calling": {"disable": True}}
    return {**body, "config": body["config"] | ours}


def _plain(response: Any) -> Json:
    data: Json = response.model_dump(mode="json", exclude_none=True, exclude={"sdk_http_response"})
    return data


def _part(part: str | MLLMImage) -> Json:
    if isinstance(part, str):
        return {"text": part}
    if (data := part.data()) is None:
        return {"file_data": {"mime_type": part.mimeType, "file_uri": part.url}}
    return {"inline_data": {"mime_type": part.mimeType, "data": data}}


def _text(candidate: Json) -> str:
    parts = candidate.get("content", {}).get("parts", ())
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _tokens(usage: Json) -> Tokens | None:
    if "prompt_token_count" not in usage:
        return None
    written = usage.get("candidates_token_count", 0) + usage.get("thoughts_token_count", 0)
    return Tokens(usage["prompt_token_count"], written, usage.get("cached_content_token_count", 0))


def _logprobs(result: Json) -> list[Json] | None:
    def entry(token: Json) -> Json:
        return {"token": token.get("token", ""), "logprob": token.get("log_probability", 0.0)}

    pairs = zip(result.get("chosen_candidates", ()), result.get("top_candidates", ()), strict=False)
    return [
        {**entry(chosen), "top_logprobs": [entry(token) for token in top.get("candidates", ())]}
        for chosen, top in pairs
    ] or None
