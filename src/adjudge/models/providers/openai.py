"""OpenAI's own models, at OpenAI and at Azure."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from adjudge.models.chat import ChatReply, ChatRequest, Json
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.chat_completions import ChatCompletions
from adjudge.models.providers.connection import environment, headers_from
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.registry import Service, split_spec

# While a model reasons, it rejects temperature and logprobs.
_ALWAYS_REASONS = re.compile(r"o\d|gpt-5(-(?!chat)|$)|gpt-6(\.\d)?-astra|gpt-6\.1-sol|gpt-6\.2-")
_REASONS_BY_DEFAULT = re.compile(r"gpt-5\.[56](?!-pro)|gpt-6-(luna|sol)|gpt-6\.1-terra")
_CHARGES_FOR_CACHE_WRITES = re.compile(r"gpt-(5\.[6-9]|[6-9])")


class _Gpt(ChatCompletions):
    """Starts from what OpenAI documents for each family, so no request is spent to learn it."""

    tiers = {"flex": 0.5, "priority": 2, "fast": 2}

    def abilities(self, request: ChatRequest) -> Abilities:
        effort = (self.generation_kwargs | dict(request.parameters)).get("reasoning_effort")
        one_off = len(request.messages) == 1 and not request.parameters
        own_temperature = self.temperature is not None
        return _documented(
            self.assumed, self.name, effort, request.judging, one_off, own_temperature
        )

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        marked = request.cache_shared and "prompt_cache_breakpoint" in abilities.extras
        body = super().write(request.split_after_shared() if marked else request, abilities)
        if marked:
            body["messages"][0]["content"][0]["prompt_cache_breakpoint"] = {"mode": "explicit"}
        if "reasoning_effort" in abilities.extras:
            body.setdefault("reasoning_effort", "none")
        if "prompt_cache_options" in abilities.extras:  # Else it caches a prompt that none reuses.
            body.setdefault("prompt_cache_options", {"mode": "explicit"})
        return body

    def parse(self, data: Json) -> ChatReply:
        reply = super().parse(data)
        match data:
            case {"usage": {"prompt_tokens_details": {"cached_tokens": int(read)}}} if read:
                return replace(reply, read_cache=True)
        return reply

    def price(
        self, tokens: Tokens, model: str | None = None, tier: str | None = None
    ) -> float | None:
        return super().price(tokens, model, tier or self.generation_kwargs.get("service_tier"))


@lru_cache(maxsize=256)
def _documented(
    usual: Abilities, name: str, effort: Any, judging: bool, one_off: bool, own_temperature: bool
) -> Abilities:
    extras = set(usual.extras)
    if one_off and _CHARGES_FOR_CACHE_WRITES.match(name):
        extras |= {"prompt_cache_options", "prompt_cache_breakpoint"}
    optional = bool(_REASONS_BY_DEFAULT.match(name))
    if optional and judging and effort is None:  # For repeatable, weighted and cheaper scores.
        extras.add("reasoning_effort")
    elif _ALWAYS_REASONS.match(name) or effort not in (None, "none") or (optional and not effort):
        usual = usual._replace(temperature=own_temperature, top_logprobs=0)
    return usual._replace(extras=frozenset(extras), least_cached=1024)


class OpenAI(_Gpt):
    batch_api = "openai"

    def __init__(
        self,
        service: Service,
        model: str,
        *,
        organization: str | None = None,
        project: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(service, model, **settings)
        self.connection.headers |= _account(organization, project)
        if split_spec(model) != ("openai", model):  # Another server's model, of any size.
            self.assumed = self.assumed._replace(short_replies=False)

    def headers(self, key: str | None) -> dict[str, str]:
        if self.connection.given_url:
            return super().headers(key)
        account = _account(environment("OPENAI_ORG_ID"), environment("OPENAI_PROJECT_ID"))
        return account | headers_from("OPENAI_CUSTOM_HEADERS") | super().headers(key)


def _account(organization: str | None, project: str | None) -> dict[str, str]:
    headers = {"OpenAI-Organization": organization, "OpenAI-Project": project}
    return {name: value for name, value in headers.items() if value}


class Azure(_Gpt):
    """On the v1 route, or on the dated one if an API version is given.

    Requests name `deployment_name`, else `model`. Prices go by the reply's model, or `model`.
    """

    def __init__(
        self,
        service: Service,
        model: str,
        *,
        deployment_name: str | None = None,
        api_version: str | None = None,
        openai_api_version: str | None = None,
        azure_ad_token: str | None = None,
        azure_ad_token_provider: Any = None,
        api_key: Any = None,
        **settings: Any,
    ) -> None:
        token = azure_ad_token or azure_ad_token_provider
        super().__init__(service, model, api_key=token if api_key is None else api_key, **settings)
        self.deployment_name = deployment_name or model
        self._version = api_version or openai_api_version
        self._has_token = callable(api_key) or (api_key is None and token is not None)

    @property
    def api_version(self) -> str | None:
        version = self._version or environment("OPENAI_API_VERSION")
        return None if version == "v1" else version

    @property
    def path(self) -> str:  # type: ignore[override]
        query = f"?api-version={quote(self.api_version, safe='')}" if self.api_version else ""
        return f"/chat/completions{query}"

    @property
    def base_url(self) -> str:
        root = self.connection.url().removesuffix("/v1").removesuffix("/openai")
        if self.api_version is None:
            return f"{root}/openai/v1"
        return f"{root}/openai/deployments/{quote(self.deployment_name, safe='')}"

    def client_settings(self) -> Any:
        return self.deployment_name, self.api_version

    def headers(self, key: str | None) -> dict[str, str]:
        token = self._has_token or key == environment("AZURE_OPENAI_AD_TOKEN")
        return {"api-key": key} if key and self.api_version and not token else super().headers(key)

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        return {**super().write(request, abilities), "model": self.deployment_name}
