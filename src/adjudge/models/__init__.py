"""Judges. Each is imported when it is first named, so no SDK loads before it is needed."""

from typing import TYPE_CHECKING

from adjudge._internal.lazy import exports

if TYPE_CHECKING:
    from adjudge.compat.models import LiteLLMModel
    from adjudge.models.custom import DeepEvalBaseLLM
    from adjudge.models.embedded import EmbeddedModel
    from adjudge.models.fallback import FallbackModel
    from adjudge.models.llm import LLM
    from adjudge.models.named import (
        AmazonBedrockModel,
        AnthropicModel,
        AzureOpenAIModel,
        DeepSeekModel,
        GeminiModel,
        GPTModel,
        GrokModel,
        GroqModel,
        KimiModel,
        LocalModel,
        OllamaModel,
        OpenAIModel,
        OpenRouterModel,
    )
    from adjudge.models.providers.registry import Service
    from adjudge.models.scripted import ScriptedModel

__all__ = [
    "LLM",
    "AmazonBedrockModel",
    "AnthropicModel",
    "AzureOpenAIModel",
    "DeepEvalBaseLLM",
    "DeepSeekModel",
    "EmbeddedModel",
    "FallbackModel",
    "GPTModel",
    "GeminiModel",
    "GrokModel",
    "GroqModel",
    "KimiModel",
    "LiteLLMModel",
    "LocalModel",
    "OllamaModel",
    "OpenAIModel",
    "OpenRouterModel",
    "ScriptedModel",
    "Service",
]

_ELSEWHERE = {
    "LLM": "llm",
    "DeepEvalBaseLLM": "custom",
    "EmbeddedModel": "embedded",
    "FallbackModel": "fallback",
    "LiteLLMModel": "..compat.models",
    "ScriptedModel": "scripted",
    "Service": "providers.registry",
}
__getattr__ = exports(__name__, dict.fromkeys(__all__, "named") | _ELSEWHERE)
