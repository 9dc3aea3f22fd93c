"""Azure OpenAI, on its v1 route, or on its dated one if an API version is given."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from adjudge.models.chat import ChatRequest
from adjudge.models.environment import environment
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Json
from adjudge.models.providers.openai import ChatCompletions, OpenAIModel


class AzureOpenAIModel(ChatCompletions):
    """Requests name `deployment_name`, else `model`. Prices go by the reply's model, or `model`."""

    vendor = "azure"
    url_variables = ("AZURE_OPENAI_ENDPOINT",)
    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    other_names = {
        "azure_openai_api_key": "api_key",
        "azure_ad_token": "api_key",
        "azure_ad_token_provider": "api_key",
        "azure_endpoint": "base_url",
    }
    usual = OpenAIModel.usual

    def __init__(
        self,
        model: str | None = None,
        *args: Any,
        deployment_name: str | None = None,
        api_version: str | None = None,
        openai_api_version: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(model or settings.pop("model_name", deployment_name), *args, **settings)
        self.deployment_name = deployment_name or self.name
        self._version = api_version or openai_api_version
        self._has_token = bool(self._key) and self._key == settings.get("azure_ad_token")

    @property
    def api_version(self) -> str | None:
        version = self._version or environment("OPENAI_API_VERSION")
        return None if version == "v1" else version

    @property
    def path(self) -> str:  # type: ignore[override]
        query = f"?api-version={quote(self.api_version, safe='')}" if self.api_version else ""
        return f"/chat/completions{query}"

    def api_root(self, url: str) -> str:
        root = url.removesuffix("/v1").removesuffix("/openai")
        if self.api_version is None:
            return f"{root}/openai/v1"
        return f"{root}/openai/deployments/{quote(self.deployment_name, safe='')}"

    def client_settings(self) -> Any:
        return self.deployment_name, self.api_version

    def auth_headers(self, key: str) -> dict[str, str]:
        token = (
            self._has_token or callable(self._key) or key == environment("AZURE_OPENAI_AD_TOKEN")
        )
        return super().auth_headers(key) if token or not self.api_version else {"api-key": key}

    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        return {**super().write(request, abilities), "model": self.deployment_name}
