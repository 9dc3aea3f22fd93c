"""The OpenAI-compatible services that need more than a row of the registry."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from adjudge.errors import InputError
from adjudge.models.chat import ChatRequest, Json
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.chat_completions import ChatCompletions
from adjudge.usage import Usage


class Groq(ChatCompletions):
    @property
    def base_url(self) -> str:
        url = self.connection.url()
        return url if url.endswith("/v1") else f"{url}/openai/v1"


class OpenRouter(ChatCompletions):
    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        body = super().write(request, abilities)
        # Otherwise a route may drop a parameter, or the middle of a long prompt, in silence.
        routing = {"require_parameters": True, **(body.get("provider") or {})}
        return {"transforms": [], **body, "provider": routing}

    def read_usage(self, usage: Json, model: str, tier: str | None) -> Usage:
        counted, charged = super().read_usage(usage, model, tier), usage.get("cost")
        use_charge = charged and not self.token_prices
        return replace(counted, cost=float(usage["cost"])) if use_charge else counted


class Ollama(ChatCompletions):
    cuts_input = True

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        options = self.generation_kwargs
        if (cap := options.pop("num_predict", -1)) > 0:
            options["max_tokens"] = cap
        if ignored := sorted(options.keys() & {"num_ctx", "top_k", "min_p", "repeat_penalty"}):
            raise InputError(
                f"Ollama ignores `{ignored[0]}` on its OpenAI route. Set it in a Modelfile, or "
                "for the context, start Ollama with OLLAMA_CONTEXT_LENGTH."
            )

    @property
    def base_url(self) -> str:
        return self.connection.url().removesuffix("/v1") + "/v1"
