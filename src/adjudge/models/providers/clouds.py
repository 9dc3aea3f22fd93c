"""Models on Amazon Bedrock, and Claude on Vertex AI. Their SDK clients hold the credentials."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from adjudge.errors import InputError, require
from adjudge.models.providers.anthropic import Anthropic
from adjudge.models.providers.chat_completions import ChatCompletions
from adjudge.models.providers.connection import environment
from adjudge.models.providers.gemini import VertexAccess
from adjudge.models.providers.registry import Service
from adjudge.models.providers.remote import RemoteProvider
from adjudge.models.providers.sdk import client_options


class _Bedrock(RemoteProvider):
    """Sends a Bedrock API key if there is one, and otherwise signs with AWS's own credentials."""

    batch_api: str | None = None

    def __init__(
        self,
        service: Service,
        model: str,
        *,
        region: str | None = None,
        aws_access_key_id: str | None = None,
        aws_secret_access_key: str | None = None,
        aws_session_token: str | None = None,
        **settings: Any,
    ) -> None:
        self._aws = aws_access_key_id, aws_secret_access_key, aws_session_token
        if any(self._aws):  # They take the place of any API key in the environment.
            service = replace(service, key_variables=())
        self.region = region or environment("AWS_REGION", "AWS_DEFAULT_REGION") or ""
        if not re.fullmatch(r"[a-z0-9-]+", self.region):
            raise InputError(f"{model} needs `region` or AWS_REGION, such as us-east-1.")
        url = f"https://bedrock-runtime.{self.region}.amazonaws.com"
        super().__init__(replace(service, url=url), model, **settings)
        if self.connection.given_url and not (self.connection.given_key or any(self._aws)):
            raise InputError(
                "A `base_url` gets only the key given with it. Give `api_key`, or to sign with "
                f"AWS credentials, put the URL in {service.url_variables[0]}."
            )

    async def prepare(self) -> None:
        await super().prepare()
        if not self.connection.key():
            require("bedrock", "boto3")

    def client_settings(self) -> Any:
        return self.region

    def client_id(self, key: str | None) -> Any:
        return super().client_id(key), key, self._aws

    def headers(self, key: str | None) -> dict[str, str]:
        return {}


class ChatOnBedrock(_Bedrock, ChatCompletions):
    def make_client(self, http: Any, key: str | None) -> Any:
        from openai import AsyncOpenAI
        from openai.providers import bedrock

        url = self.base_url.removesuffix("/openai/v1") + "/openai/v1"
        names = ("access_key_id", "secret_access_key", "session_token")
        aws: dict[str, Any] = dict(zip(names, self._aws, strict=True))
        access = bedrock(endpoint="runtime", region=self.region, base_url=url, api_key=key, **aws)
        return AsyncOpenAI(provider=access, **client_options(http))


class ClaudeOnBedrock(_Bedrock, Anthropic):
    def make_client(self, http: Any, key: str | None) -> Any:
        from anthropic import AsyncAnthropicBedrock

        names = ("aws_access_key", "aws_secret_key", "aws_session_token")
        options: dict[str, Any] = client_options(http) | dict(zip(names, self._aws, strict=True))
        return AsyncAnthropicBedrock(
            api_key=key, aws_region=self.region, base_url=self.base_url, **options
        )


class ClaudeOnVertex(Anthropic):
    """An `api_key` is an OAuth access token."""

    batch_api = None

    def __init__(
        self,
        service: Service,
        model: str,
        *,
        project: str | None = None,
        location: str | None = None,
        service_account_key: str | Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(service, model, **settings)
        self._vertex = VertexAccess(self.connection, project, location, service_account_key)

    async def prepare(self) -> None:
        await super().prepare()
        if not self._vertex.project:
            raise InputError(f"{self.name} on Vertex AI needs `project` or GOOGLE_CLOUD_PROJECT.")

    def client_settings(self) -> Any:
        return self._vertex.settings

    def make_client(self, http: Any, key: str | None) -> Any:
        from anthropic import AsyncAnthropicVertex

        return AsyncAnthropicVertex(
            region=self._vertex.location,
            project_id=self._vertex.project or "",
            credentials=self._vertex.credentials(),
            base_url=f"{self.base_url}/v1" if self.connection.given_url else None,
            **client_options(http),
        )
