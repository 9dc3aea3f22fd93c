"""The services that a model spec can name. An OpenAI-compatible one is just a row here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from adjudge._internal.lazy import load
from adjudge.errors import InputError, describe

ENTRY_POINTS = "adjudge.providers"


@dataclass(frozen=True)
class Service:
    """Where a service is, and how it is spoken to.

    Args:
        url: Its own base URL, if it has one.
        key_variables: The environment variables that may hold its key.
        url_variables: Those that may hold another base URL.
        vendor: Whose list prices apply, as genai-prices names them.
        needs_key: Whether a call without a key is an error.
        abilities: Where it is known to differ from the defaults of `Abilities`.
        aliases: Other spellings of `api_key` and `base_url`, and which of the two each is.
        api: The provider class, as `module:name`. It is called with the service, the model's
            name and the user's settings.
        claude_api: The provider class for Claude models, where the service has a second API.
    """

    url: str | None
    key_variables: Sequence[str] = ()
    url_variables: Sequence[str] = ()
    vendor: str | None = None
    needs_key: bool = True
    abilities: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    api: str = "adjudge.models.providers.chat_completions:ChatCompletions"
    claude_api: str | None = None


def _api(name: str) -> str:
    return f"adjudge.models.providers.{name}"


_NEW_CAP_NAME = {"cap_names": ("max_completion_tokens", "max_tokens")}
# These count the whole cap against tokens a minute, and without one allow the model's most.
_NO_CAP = {**_NEW_CAP_NAME, "cap": None}
_NO_LOGPROBS = {"top_logprobs": 0}
_MAY_BE_SMALL = {"short_replies": False}
_SELF_HOSTED = {**_MAY_BE_SMALL, "lengths": True}

SERVICES = {
    "openai": Service(
        "https://api.openai.com/v1",
        ["OPENAI_API_KEY"],
        ["OPENAI_BASE_URL"],
        "openai",
        abilities=_NO_CAP,
        aliases={"_openai_api_key": "api_key"},
        api=_api("openai:OpenAI"),
    ),
    "azure": Service(
        None,
        ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
        ["AZURE_OPENAI_ENDPOINT"],
        "azure",
        abilities=_NO_CAP,
        aliases={"azure_openai_api_key": "api_key", "azure_endpoint": "base_url"},
        api=_api("openai:Azure"),
    ),
    "anthropic": Service(
        "https://api.anthropic.com",
        ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        ["ANTHROPIC_BASE_URL"],
        "anthropic",
        aliases={"_anthropic_api_key": "api_key", "auth_token": "api_key"},
        api=_api("anthropic:Anthropic"),
    ),
    "gemini": Service(
        "https://generativelanguage.googleapis.com",
        ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        ["GOOGLE_GEMINI_BASE_URL"],
        "google",
        api=_api("gemini:Gemini"),
    ),
    "vertex": Service(
        "https://aiplatform.googleapis.com",
        vendor="google",
        needs_key=False,
        api=_api("gemini:Gemini"),
        claude_api=_api("clouds:ClaudeOnVertex"),
    ),
    "bedrock": Service(
        None,
        ["AWS_BEARER_TOKEN_BEDROCK"],
        ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        "aws",
        needs_key=False,
        api=_api("clouds:ChatOnBedrock"),
        claude_api=_api("clouds:ClaudeOnBedrock"),
    ),
    "xai": Service(
        "https://api.x.ai/v1", ["XAI_API_KEY", "GROK_API_KEY"], [], "x-ai", abilities=_NEW_CAP_NAME
    ),
    "groq": Service(
        "https://api.groq.com",
        ["GROQ_API_KEY"],
        ["GROQ_BASE_URL"],
        "groq",
        abilities=_NEW_CAP_NAME,
        api=_api("compatible:Groq"),
    ),
    "openrouter": Service(
        "https://openrouter.ai/api/v1",
        ["OPENROUTER_API_KEY"],
        ["OPENROUTER_BASE_URL"],
        "openrouter",
        abilities={"needs_cap": True},  # Without one, it holds credit for the model's most.
        api=_api("compatible:OpenRouter"),
    ),
    "mistral": Service(
        "https://api.mistral.ai/v1", ["MISTRAL_API_KEY"], [], "mistral", abilities=_NO_LOGPROBS
    ),
    "deepseek": Service(
        "https://api.deepseek.com",
        ["DEEPSEEK_API_KEY"],
        vendor="deepseek",
        abilities={"format": "json"},
    ),
    "together": Service(
        "https://api.together.xyz/v1", ["TOGETHER_API_KEY"], [], "together", abilities=_NO_LOGPROBS
    ),
    "fireworks": Service(
        "https://api.fireworks.ai/inference/v1",
        ["FIREWORKS_API_KEY"],
        vendor="fireworks",
        abilities={"top_logprobs": 5},
    ),
    "moonshot": Service(
        "https://api.moonshot.cn/v1", ["MOONSHOT_API_KEY"], ["MOONSHOT_BASE_URL"], "moonshotai"
    ),
    "litellm": Service(
        "http://localhost:4000",
        ["LITELLM_PROXY_API_KEY"],
        ["LITELLM_PROXY_API_BASE"],
        needs_key=False,
        abilities=_MAY_BE_SMALL,
    ),
    "vllm": Service(
        "http://localhost:8000/v1",
        ["VLLM_API_KEY"],
        ["VLLM_BASE_URL"],
        needs_key=False,
        abilities=_SELF_HOSTED,
    ),
    "ollama": Service(
        "http://localhost:11434",
        ["OLLAMA_API_KEY"],
        ["OLLAMA_BASE_URL"],
        needs_key=False,
        abilities={**_SELF_HOSTED, "cap_names": ("max_tokens",)},
        aliases={"host": "base_url"},
        api=_api("compatible:Ollama"),
    ),
    "local": Service(
        None,
        ["LOCAL_MODEL_API_KEY"],
        ["LOCAL_MODEL_BASE_URL"],
        needs_key=False,
        abilities=_SELF_HOSTED,
    ),
}

_OTHER_PREFIXES = {"google": "gemini", "grok": "xai"}
_BARE_NAMES = {
    ("gpt-", "chatgpt-", "ft:gpt-", "o1-", "o3-", "o4-"): "openai",
    ("claude-",): "anthropic",
    ("gemini-",): "gemini",
    ("grok-",): "xai",
}


def split_spec(spec: str) -> tuple[str, str] | None:
    """The prefix and the model's name in `prefix:name` or a well-known bare name, if it is one."""
    prefix, _, name = spec.partition(":")
    prefix = _OTHER_PREFIXES.get(prefix.lower(), prefix.lower())
    if name and (prefix in SERVICES or prefix in _plugins()):
        return prefix, name
    owners = (owner for starts, owner in _BARE_NAMES.items() if f"{spec}-".startswith(starts))
    return next(((owner, spec) for owner in owners), None)


def unknown_model(spec: str) -> InputError:
    return InputError(
        f"Unknown model {spec!r}. Give `embedded`, a gpt-, claude-, gemini- or grok- name, "
        f"or `provider:name` with one of: {', '.join([*SERVICES, *_plugins()])}."
    )


def service_for(prefix: str) -> Service:
    """The built-in service with this prefix, or else the one that an installed package adds."""
    if prefix in SERVICES:
        return SERVICES[prefix]
    entry = _plugins()[prefix]
    try:
        service = entry.load()
    except Exception as error:
        raise InputError(f"Can't load {entry.value} for `{prefix}:`. {describe(error)}") from error
    if not isinstance(service, Service):
        raise InputError(f"{entry.value}, which adds `{prefix}:`, is not a Service.")
    return service


def make_provider(prefix: str, model: str, **settings: Any) -> Any:
    """The provider for one of a service's models."""
    service = service_for(prefix)
    for alias, name in service.aliases.items():
        value = settings.pop(alias, None)
        if settings.get(name) is None and value is not None:
            settings[name] = value
    api = service.claude_api if service.claude_api and "claude" in model else service.api
    return load(api)(service, model, **settings)


@cache
def _plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINTS)}
