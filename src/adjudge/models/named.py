"""`LLM` under the name of a service, so that a model needs no prefix."""

from __future__ import annotations

from typing import Any

from adjudge.errors import InputError
from adjudge.models.llm import LLM


class OpenAIModel(LLM):
    """A model at OpenAI. It also takes `organization` and `project`."""

    prefix = "openai"


class AzureOpenAIModel(LLM):
    """A deployment at Azure. It also takes `deployment_name`, `api_version` and Entra tokens."""

    prefix = "azure"


class AnthropicModel(LLM):
    """A model at Anthropic."""

    prefix = "anthropic"


class GeminiModel(LLM):
    """A model on the Gemini API, or with `project` or `use_vertexai`, on Vertex AI."""

    prefix = "gemini"


class GrokModel(LLM):
    """A model at xAI."""

    prefix = "xai"


class GroqModel(LLM):
    """A model at Groq."""

    prefix = "groq"


class OpenRouterModel(LLM):
    """A model through OpenRouter."""

    prefix = "openrouter"


class DeepSeekModel(LLM):
    """A model at DeepSeek."""

    prefix = "deepseek"


class KimiModel(LLM):
    """A model at Moonshot AI."""

    prefix = "moonshot"


class AmazonBedrockModel(LLM):
    """A model on Amazon Bedrock. It also takes `region` and AWS's three `aws_` credentials."""

    prefix = "bedrock"


class OllamaModel(LLM):
    """A model that Ollama serves."""

    prefix = "ollama"


class LocalModel(LLM):
    """A model at any OpenAI-compatible URL: vLLM, llama.cpp, LM Studio, a gateway.

    Args:
        args: The model's name, as for `LLM`.
        format: DeepEval's argument. It can only be "json", and changes nothing.
        settings: Those of `LLM`, such as `base_url`.
    """

    prefix = "local"

    def __init__(self, *args: Any, format: str | None = None, **settings: Any) -> None:
        if format not in (None, "json"):
            raise InputError("`format` can only be 'json', which is the default.")
        super().__init__(*args, **settings)


GPTModel = OpenAIModel

BY_PREFIX = {each.prefix: each for each in LLM.__subclasses__() if each.__module__ == __name__}
