"""Gemini's generateContent, on the Gemini API or on Vertex AI."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from adjudge.errors import InputError
from adjudge.images import MLLMImage
from adjudge.models.chat import BadReplyError, ChatReply, ChatRequest, Json, RejectedError, billed
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.connection import Connection, digest, environment
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.registry import SERVICES, Service
from adjudge.models.providers.remote import RemoteProvider
from adjudge.models.providers.translate import parameters, turns

_PARAMETERS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "stop": "stop_sequences",
    "seed": "seed",
}
_VERTEX_VARIABLES = ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
_FROM_VERSION_3 = re.compile(r"(models/)?gemini-(?![12]\b)")


class VertexAccess:
    """A Google Cloud project and location, and the service account to use there, if one is given.

    Args:
        connection: Its URL, if one was given, gets only the credentials that were given too.
        project: By default, `GOOGLE_CLOUD_PROJECT`.
        location: By default, `GOOGLE_CLOUD_LOCATION`, or else `global`.
        account: A service account's key, as JSON or a dict.
    """

    def __init__(
        self,
        connection: Connection,
        project: str | None,
        location: str | None,
        account: str | Mapping[str, str] | None,
    ) -> None:
        self.project = project or environment("GOOGLE_CLOUD_PROJECT")
        self.location = location or environment("GOOGLE_CLOUD_LOCATION") or "global"
        self._account = json.dumps(dict(account)) if isinstance(account, Mapping) else account
        keyless = connection.given_key is None
        self.settings = (self.project, self.location, keyless, digest(self._account))
        if not re.fullmatch(r"[a-z0-9-]+", self.location):
            raise InputError(f"{self.location!r} is not the name of a Google Cloud location.")
        if connection.given_url and keyless and not account:
            raise InputError(
                "A `base_url` gets only the credentials given with it. Give `api_key` or "
                "`service_account_key`."
            )

    def credentials(self) -> Any:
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


class Gemini(RemoteProvider):
    """`generation_kwargs` are fields of the SDK's `GenerateContentConfig`."""

    sdk = "google.genai"

    def __init__(
        self,
        service: Service,
        model: str,
        *,
        project: str | None = None,
        location: str | None = None,
        service_account_key: str | Mapping[str, str] | None = None,
        use_vertexai: bool | None = None,
        **settings: Any,
    ) -> None:
        if use_vertexai is None:
            ambient = (environment(*_VERTEX_VARIABLES) or "").lower() in ("1", "true")
            given = settings.get("base_url") or settings.get("api_key") is not None
            use_vertexai = service == SERVICES["vertex"] or bool(project or (ambient and not given))
        super().__init__(SERVICES["vertex"] if use_vertexai else service, model, **settings)
        self._vertex = None
        if use_vertexai:
            self._vertex = VertexAccess(self.connection, project, location, service_account_key)
        self.assumed = self.assumed._replace(least_cached=4096)  # It caches without being asked.
        if _FROM_VERSION_3.match(model):  # Google warns that it may loop at temperature 0.
            self.assumed = self.assumed._replace(temperature=self.temperature is not None)

    @property
    def base_url(self) -> str:
        return self.connection.url().removesuffix("/v1")

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def client_settings(self) -> Any:
        return self._vertex and self._vertex.settings

    def make_client(self, http: Any, key: str | None) -> Any:
        from google import genai

        options: Any = {"httpx_async_client": http, "retry_options": {"attempts": 1}}
        if not self._vertex or self.connection.given_url:  # Else the location decides the host.
            options["base_url"] = self.base_url
        if not (vertex := self._vertex):
            return genai.Client(vertexai=False, api_key="unused", http_options=options)
        access: Json = {"api_key": "unused"} if key else {"credentials": vertex.credentials()}
        access |= {"project": vertex.project, "location": vertex.location}
        return genai.Client(vertexai=True, http_options=options, **access)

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
        config |= self.generation_kwargs | parameters(request, _PARAMETERS, self.name)
        roles = {"user": "user", "assistant": "model"}
        contents = [{"role": roles[role], "parts": parts} for role, parts in messages]
        return {"model": self.name, "contents": contents, "config": config}

    def stream_fields(self, abilities: Abilities) -> Json:
        return {}

    async def post(self, client: Any, body: Json, headers: Json) -> Any:
        return _plain(await client.aio.models.generate_content(**_arguments(body, headers)))

    async def events(self, client: Any, body: Json, headers: Json) -> AsyncGenerator[Json]:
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
        tokens = _tokens(data.get("usage_metadata", {}))
        usage = self.usage(tokens, model)
        [candidate, *_] = data.get("candidates") or [{}]
        finish = data.get("prompt_feedback", {}).get("block_reason") or candidate.get(
            "finish_reason"
        )
        cut = finish in ("MAX_TOKENS", "CONTINUATION")
        if finish in ("MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL"):
            raise billed(BadReplyError(f"{model} stopped with {finish}."), usage)
        if not cut and finish not in ("STOP", None):
            raise billed(RejectedError(f"{model} refused ({finish})."), usage)
        return ChatReply(
            text=_text(candidate),
            model=model,
            finish="length" if cut else "stop",
            logprobs=_logprobs(candidate.get("logprobs_result", {})),
            usage=usage,
            read_cache=bool(tokens and tokens.cache_read),
        )


def _arguments(body: Json, headers: Json) -> Json:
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
