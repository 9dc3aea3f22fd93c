"""Keeps web pages on other origins away from a server on the user's own machine."""

from __future__ import annotations

import ipaddress
import json
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Scope]]
Send = Callable[[Scope], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_READS = ("GET", "HEAD")


class SameOriginGuard:
    """ASGI middleware against cross-site requests and DNS rebinding.

    `any_host` is for a server that demands a key, which a rebound page does not have.
    `json_only` refuses the bodies that a page can send without asking first.
    """

    def __init__(self, app: App, *, any_host: bool = False, json_only: bool = True) -> None:
        self.app = app
        self.any_host = any_host
        self.json_only = json_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            await refuse(send, *refusal)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await self.app(scope, receive, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = {name: value.decode("latin-1").lower() for name, value in scope["headers"]}
        host = headers.get(b"host", "")
        if not (self.any_host or _cannot_be_rebound(host)):
            return 403, "Reach this server as localhost or by its IP address."
        foreign = headers.get(b"origin") not in (None, f"http://{host}", f"https://{host}")
        if headers.get(b"sec-fetch-site") in ("cross-site", "same-site"):
            link = scope["method"] in _READS and headers.get(b"sec-fetch-dest") == "document"
            foreign = foreign or not link
        if foreign:
            return 403, "Requests from pages on other origins are refused."
        kind = headers.get(b"content-type", "").partition(";")[0].strip()
        if self.json_only and scope["method"] == "POST" and kind != "application/json":
            return 415, "Send JSON, with the header `Content-Type: application/json`."
        return None


def _cannot_be_rebound(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return True


def error_body(status: int, message: str, code: str | None = None) -> dict[str, Any]:
    """An error in OpenAI's shape."""
    kinds = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


async def refuse(send: Send, status: int, message: str, more: dict[str, str] | None = None) -> None:
    body = json.dumps(error_body(status, message)).encode()
    fields = {"content-type": "application/json", "content-length": str(len(body)), **(more or {})}
    headers = [(name.encode(), value.encode()) for name, value in fields.items()]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
