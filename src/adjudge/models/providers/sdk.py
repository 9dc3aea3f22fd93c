"""Requests through OpenAI's and Anthropic's SDKs, which are built alike, as plain JSON."""

from __future__ import annotations

import json
import sys
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from adjudge.models.chat import Json

_KEPT_HEADERS = ("content-type", "user-agent", "anthropic-version")


def client_options(http: Any) -> Json:
    """Retries and deadlines are made around the SDK, so it has none of its own."""
    return {"http_client": http, "max_retries": 0, "timeout": None}


def isolating_headers(client: Any) -> Json:
    """Headers that take out the key and the headers that a client would add by itself.

    The SDKs read some from the environment, and would send them to any URL.
    """
    if not hasattr(client, "default_headers"):
        return {}
    names = {"Authorization", *client.default_headers}
    return {name: _module(client).omit for name in names if name.lower() not in _KEPT_HEADERS}


def merged(*headers: Mapping[str, Any]) -> Json:
    """Later headers replace earlier ones, in any letter case."""
    return dict({name.lower(): (name, each[name]) for each in headers for name in each}.values())


async def post(client: Any, path: str, body: Json, headers: Json) -> Any:
    """The body of the response."""
    import httpx2
    import pydantic_core

    response = await client.post(cast_to=httpx2.Response, **_arguments(client, path, body, headers))
    try:
        return pydantic_core.from_json(response.content)
    except ValueError:
        return json.loads(response.content)


async def events(client: Any, path: str, body: Json, headers: Json) -> AsyncGenerator[Json]:
    """The events of a streamed response."""
    how = {"cast_to": object, "stream": True, "stream_cls": _module(client).AsyncStream[object]}
    async with await client.post(**how, **_arguments(client, path, body, headers)) as stream:
        async for event in stream:
            yield event


def _arguments(client: Any, path: str, body: Json, headers: Json) -> Json:
    """Those of `client.post`. Whatever is spelled out here, it need not work out for each call."""
    import pydantic_core

    try:  # Two to five times as fast as Python's JSON, but it refuses a lone surrogate.
        content = pydantic_core.to_json(body)
    except ValueError:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    options: Json = {"headers": headers, "params": {}, "security": {}, "idempotency_key": ""}
    options |= {"max_retries": 0, "timeout": None}
    # Anthropic's clients for Bedrock and Vertex move parts of the body into the path.
    if type(client).__name__ in ("AsyncAnthropicBedrock", "AsyncAnthropicVertex"):
        return {"path": path, "body": json.loads(content), "options": options}
    return {"path": f"{client.base_url}".rstrip("/") + path, "content": content, "options": options}


def _module(client: Any) -> Any:
    return sys.modules[type(client).__module__.partition(".")[0]]
