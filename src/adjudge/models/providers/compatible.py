"""Other servers that speak OpenAI's chat completions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from adjudge.errors import InputError, JudgeError
from adjudge.models.chat import ChatRequest, ThrottledError
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Json
from adjudge.models.providers.failures import Failure
from adjudge.models.providers.openai import ChatCompletions, OpenAIModel
from adjudge.usage import Usage


class LocalModel(ChatCompletions):
    """Any OpenAI-compatible URL: vLLM, llama.cpp, LM Studio, a gateway."""

    url_variables = ("LOCAL_MODEL_BASE_URL",)
    key_variables = ("LOCAL_MODEL_API_KEY",)
    needs_key = False
    usual = replace(ChatCompletions.usual, lengths=True)

    def __init__(self, *args: Any, format: str | None = None, **settings: Any) -> None:
        if format not in (None, "json"):
            raise InputError("`format` can only be 'json', which is the default.")
        super().__init__(*args, **settings)


class GrokModel(ChatCompletions):
    vendor = "x-ai"
    default_url = "https://api.x.ai/v1"
    key_variables = ("XAI_API_KEY", "GROK_API_KEY")
    usual = OpenAIModel.usual


class GroqModel(ChatCompletions):
    vendor = "groq"
    default_url = "https://api.groq.com"
    url_variables = ("GROQ_BASE_URL",)
    key_variables = ("GROQ_API_KEY",)
    usual = OpenAIModel.usual

    def api_root(self, url: str) -> str:
        return url if url.endswith("/v1") else f"{url}/openai/v1"


class OpenRouterModel(ChatCompletions):
    vendor = "openrouter"
    default_url = "https://openrouter.ai/api/v1"
    url_variables = ("OPENROUTER_BASE_URL",)
    key_variables = ("OPENROUTER_API_KEY",)

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        body = super().write(request, abilities)
        # Otherwise a route may drop a parameter, or the middle of a long prompt, in silence.
        routing = {"require_parameters": True, **(body.get("provider") or {})}
        return {"transforms": [], **body, "provider": routing}

    def read_usage(self, usage: Json, model: str) -> Usage:
        counted, charged = super().read_usage(usage, model), usage.get("cost")
        return replace(counted, cost=float(charged)) if charged and not self._prices else counted

    def classify(self, failure: Failure) -> JudgeError:
        error = super().classify(failure)
        if failure.status == 402 and failure.retry_after is not None:
            error = ThrottledError(*error.args)
            error.retry_after = failure.retry_after
        return error


class OllamaModel(ChatCompletions):
    default_url = "http://localhost:11434"
    url_variables = ("OLLAMA_BASE_URL",)
    key_variables = ("OLLAMA_API_KEY",)
    needs_key = False
    other_names = {"host": "base_url"}
    usual = Abilities(cap_names=("max_tokens",), lengths=True)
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

    def api_root(self, url: str) -> str:
        return url if url.endswith("/v1") else f"{url}/v1"
