"""Judges. Each is imported when it is first named, so no SDK loads before it is needed."""

from typing import TYPE_CHECKING

from adjudge._internal.lazy import exports

if TYPE_CHECKING:
    from adjudge.models.custom import DeepEvalBaseLLM
    from adjudge.models.embedded import EmbeddedModel
    from adjudge.models.fallback import FallbackModel
    from adjudge.models.llm import LLM
    from adjudge.models.providers.anthropic import AnthropicModel
    from adjudge.models.providers.azure import AzureOpenAIModel
    from adjudge.models.providers.compatible import (
        GrokModel,
        GroqModel,
        LocalModel,
        OllamaModel,
        OpenRouterModel,
    )
    from adjudge.models.providers.gemini import GeminiModel
    from adjudge.models.providers.openai import GPTModel, OpenAIModel
    from adjudge.models.scripted import ScriptedModel

__all__ = [
    "LLM",
    "AnthropicModel",
    "AzureOpenAIModel",
    "DeepEvalBaseLLM",
    "EmbeddedModel",
    "FallbackModel",
    "GPTModel",
    "GeminiModel",
    "GrokModel",
    "GroqModel",
    "LocalModel",
    "OllamaModel",
    "OpenAIModel",
    "OpenRouterModel",
    "ScriptedModel",
]

__getattr__ = exports(
    __name__,
    {
        "LLM": "llm",
        "AnthropicModel": "providers.anthropic",
        "AzureOpenAIModel": "providers.azure",
        "DeepEvalBaseLLM": "custom",
        "EmbeddedModel": "embedded",
        "FallbackModel": "fallback",
        "GPTModel": "providers.openai",
        "GeminiModel": "providers.gemini",
        "GrokModel": "providers.compatible",
        "GroqModel": "providers.compatible",
        "LocalModel": "providers.compatible",
        "OllamaModel": "providers.compatible",
        "OpenAIModel": "providers.openai",
        "OpenRouterModel": "providers.compatible",
        "ScriptedModel": "scripted",
    },
)
