"""OpenAI's and Anthropic's SDKs, which are built alike, used with plain JSON for its speed."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from functools import cache, cached_property, lru_cache
from typing import Any, ClassVar

from adjudge._internal.lazy import load
from adjudge.models.providers.base import Json, Provider

_SDK_HEADERS = ("Content-Type", "User-Agent", "anthropic-version")


class JsonProvider(Provider):
    client_name: ClassVar[str]
    path: str

    def make_client(self, http: Any) -> Any:
        return _isolated(self.sdk, self.client_name)(
            api_key="unused", base_url=self.base_url, http_client=http, max_retries=0, timeout=None
        )

    async def post(self, client: Any, body: Json, headers: dict[str, str]) -> Any:
        response = await self._post(client, body, headers, cast_to=client.raw_response)
        return _loads(response.content)

    async def events(
        self, client: Any, body: Json, headers: dict[str, str]
    ) -> AsyncGenerator[Json]:
        stream_class = load(f"{self.sdk}:AsyncStream")[object]
        how = {"cast_to": object, "stream": True, "stream_cls": stream_class}
        async with await self._post(client, body, headers, **how) as stream:
            async for event in stream:
                yield event

    def _post(self, client: Any, body: Json, headers: dict[str, str], **how: Any) -> Any:
        options, _ = client.prepared(self.path, *headers.items())
        return client.request(options=options.model_copy(update={"content": _dumps(body)}), **how)


def _dumps(body: Json) -> bytes:
    """pydantic's JSON is two to five times as fast as Python's, but refuses a lone surrogate."""
    import pydantic_core

    try:
        return pydantic_core.to_json(body)
    except ValueError:
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def _loads(content: bytes) -> Any:
    import pydantic_core

    try:
        return pydantic_core.from_json(content)
    except ValueError:
        return json.loads(content)


@cache
def _isolated(sdk: str, name: str) -> Any:
    """The SDK's client, without the keys and headers that it would take from the environment."""
    import httpx2

    from adjudge.models.providers.http import form

    sdk_client: Any = load(f"{sdk}:{name}")
    request_options: Any = load(f"{sdk}._models:FinalRequestOptions")

    class Client(sdk_client):  # type: ignore[misc]
        auth_headers: ClassVar[dict[str, str]] = {}
        raw_response = httpx2.Response

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            self._custom_headers: dict[str, str] = {}
            self.prepared = lru_cache(maxsize=16)(self._prepare_post)

        def _prepare_post(self, url: str, *headers: tuple[str, str]) -> tuple[Any, Any]:
            """A post's options and form. Making them for each would be a fifth of a call's CPU."""
            options = request_options.construct(
                method="post", url=url, headers=dict(headers), idempotency_key="unused"
            )
            return options, form(super()._build_request(options))

        def _build_request(self, options: Any, **how: Any) -> Any:
            if options.idempotency_key != "unused":  # Not one of those.
                return super()._build_request(options, **how)
            return self.prepared(options.url, *options.headers.items())[1](options.content)

        @cached_property
        def default_headers(self) -> dict[str, Any]:
            return {k: v for k, v in super().default_headers.items() if k in _SDK_HEADERS}

        def _auth_headers(self, *args: Any) -> dict[str, str]:
            return {}

        def _validate_headers(self, *args: Any) -> None:
            """A local server may need no key."""

    Client.__name__ = sdk_client.__name__  # It is part of the user agent.
    return Client
