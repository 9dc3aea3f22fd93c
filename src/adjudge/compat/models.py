"""DeepEval's judge classes that are only another spelling of ours."""

from __future__ import annotations

from typing import Any

from adjudge.errors import InputError
from adjudge.models.llm import LLM
from adjudge.models.providers.registry import split_spec

# LiteLLM's names for services, where they are not our prefixes.
_PREFIXES = {
    "fireworks_ai": "fireworks",
    "hosted_vllm": "vllm",
    "litellm_proxy": "litellm",
    "lm_studio": "local",
    "ollama_chat": "ollama",
    "together_ai": "together",
    "vertex_ai": "vertex",
}


class LiteLLMModel(LLM):
    """A model under LiteLLM's name for it. It is called directly, so LiteLLM need not be installed.

    Args:
        model: Such as `anthropic/claude-sonnet-4-5`.
        api_key: The key. By default, the service's own variable.
        base_url: Another URL for the service. `api_base` is the same.
        settings: Those of `LLM`.
    """

    def __init__(
        self, model: str, api_key: Any = None, base_url: str | None = None, **settings: Any
    ) -> None:
        base_url = settings.pop("api_base", None) or base_url
        service, slash, name = model.partition("/")
        spec = f"{_PREFIXES.get(service, service)}:{name}" if slash else model
        if not split_spec(spec):
            if not base_url:
                raise InputError(
                    f"adjudge can't call {model!r} directly. Give the `base_url` of a LiteLLM "
                    "proxy, or import LiteLLMModel from deepeval.models."
                )
            spec = f"litellm:{model}"
        super().__init__(spec, api_key, base_url, **settings)
