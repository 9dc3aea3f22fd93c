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

    options = {"headers": headers}
    response = await client.post(
        path, cast_to=httpx2.Response, options=options, **_payload(client, body)
    )
    try:
        return pydantic_core.from_json(response.content)
    except ValueError:
        return json.loads(response.content)


async def events(client: Any, path: str, body: Json, headers: Json) -> AsyncGenerator[Json]:
    """The events of a streamed response."""
    how = {"cast_to": object, "stream": True, "stream_cls": _module(client).AsyncStream[object]}
    options = {"headers": headers}
    async with await client.post(path, options=options, **how, **_payload(client, body)) as stream:
        async for event in stream:
            yield event


def _payload(client: Any, body: Json) -> Json:
    """pydantic's JSON is two to five times as fast as Python's, but refuses a lone surrogate."""
    import pydantic_core

    try:
        content = pydantic_core.to_json(body)
    except ValueError:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    # Anthropic's clients for Bedrock and Vertex move parts of the body into the URL.
    rewrites = type(client).__name__ in ("AsyncAnthropicBedrock", "AsyncAnthropicVertex")
    return {"body": json.loads(content)} if rewrites else {"content": content}


def _module(client: Any) -> Any:
    return sys.modules[type(client).__module__.partition(".")[0]]
