"""OpenAI's and Anthropic's SDKs, which are built alike, used with plain JSON for its speed."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from functools import cache, cached_property
from typing import Any, ClassVar

from adjudge.lazy import load
from adjudge.models.providers.base import Json, Provider

_SDK_HEADERS = ("Content-Type", "User-Agent", "anthropic-version")


class JsonProvider(Provider):
    client_name: ClassVar[str]
    path: str

    def make_client(self, http: Any) -> Any:
        return _isolated(f"{self.sdk}:{self.client_name}")(
            api_key="unused", base_url=self.base_url, http_client=http, max_retries=0, timeout=None
        )

    async def post(self, client: Any, body: Json, headers: dict[str, str]) -> Any:
        return json.loads(await self._post(client, body, headers, cast_to=bytes))

    async def events(
        self, client: Any, body: Json, headers: dict[str, str]
    ) -> AsyncGenerator[Json]:
        stream_class = load(f"{self.sdk}:AsyncStream")[object]
        how = {"cast_to": object, "stream": True, "stream_cls": stream_class}
        async with await self._post(client, body, headers, **how) as stream:
            async for event in stream:
                yield event

    def _post(self, client: Any, body: Json, headers: dict[str, str], **how: Any) -> Any:
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        url = self.base_url + self.path
        options = {"headers": headers}
        return client.post(url, content=content.encode(errors="replace"), options=options, **how)


@cache
def _isolated(target: str) -> Any:
    """The SDK's client, without the keys and headers that it would take from the environment."""
    sdk_client: Any = load(target)

    class Client(sdk_client):  # type: ignore[misc]
        auth_headers: ClassVar[dict[str, str]] = {}

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            self._custom_headers: dict[str, str] = {}

        @cached_property
        def default_headers(self) -> dict[str, Any]:
            return {k: v for k, v in super().default_headers.items() if k in _SDK_HEADERS}

        def _auth_headers(self, *args: Any) -> dict[str, str]:
            return {}

        def _validate_headers(self, *args: Any) -> None:
            """A local server may need no key."""

    Client.__name__ = sdk_client.__name__  # It is part of the user agent.
    return Client
