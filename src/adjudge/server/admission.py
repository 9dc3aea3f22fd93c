"""Checks a request's size, key and rate, and ends its work when its client leaves."""

from __future__ import annotations

import asyncio
import codecs
import hmac
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import from_json

from adjudge._internal.guard import App, Receive, Scope, Send, refuse

MAX_BODY = 10 * 2**20
MAX_IN_FLIGHT = 512
REQUESTS_PER_MINUTE = 6000
UPLOAD_SECONDS = 60

_OPEN = ("/health", "/docs", "/openapi.json")
_CHALLENGE = {"www-authenticate": "Bearer"}


class _Refusal(Exception):
    """The arguments of `refuse`."""


class Admission:
    """ASGI middleware that lets a request through only within its limits.

    Args:
        app: Gets each admitted request, with its whole body.
        key: What callers must give, if anything.
        requests_per_minute: From all callers together. `None` is no limit.
        json_bodies: Refuse a body that is not JSON, and look for the key in it too.
        max_body: In bytes.
        max_in_flight: How many requests are served at once.
    """

    def __init__(
        self,
        app: App,
        *,
        key: str | None,
        requests_per_minute: int | None = None,
        json_bodies: bool = True,
        max_body: int = MAX_BODY,
        max_in_flight: int | None = None,
    ) -> None:
        self.app = app
        self._key = key
        self._json_bodies, self._max_body = json_bodies, max_body
        self._max_in_flight = max_in_flight or MAX_IN_FLIGHT
        self._rate = requests_per_minute
        self._allowed, self._refilled = float(requests_per_minute or 0), time.monotonic()
        self._in_flight = Counter[bool]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN:
            return await self.app(scope, receive, send)
        headers, posted = dict(scope["headers"]), scope["method"] == "POST"
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        known = self._accepts(token.strip() if scheme.lower() == b"bearer" else b"")
        try:
            if not (known or self._json_bodies):
                raise _Refusal(401, "Give the key as a Bearer token.", _CHALLENGE)
            with self._counted_in_flight(known):
                body = await _read(headers, receive, self._max_body) if posted else b"{}"
            fields = _parse(body) if self._json_bodies else None
            key = fields.get("checkthat_api_key") if isinstance(fields, dict) else None
            if not (known or (isinstance(key, str) and self._accepts(key.encode()))):
                message = "Give the service's key as a Bearer token or as `checkthat_api_key`."
                raise _Refusal(401, message, _CHALLENGE)
            if not posted:
                return await self.app(scope, receive, send)
            with self._counted_in_flight(known=True):
                self._check_rate()
                await self._until_disconnect(scope, body, receive, send)
        except _Refusal as refusal:
            await refuse(send, *refusal.args)

    def _accepts(self, given: bytes) -> bool:
        return self._key is None or hmac.compare_digest(given, self._key.encode())

    @contextmanager
    def _counted_in_flight(self, known: bool) -> Iterator[None]:
        """Uploads that have shown no key yet are counted apart, so they can't crowd others out."""
        if self._in_flight[known] >= self._max_in_flight:
            message = f"The limit is {self._max_in_flight} requests at once."
            raise _Refusal(429, message, {"retry-after": "1"})
        self._in_flight[known] += 1
        try:
            yield
        finally:
            self._in_flight[known] -= 1

    def _check_rate(self) -> None:
        """A bucket that holds a minute's requests, and fills evenly."""
        if self._rate is None:
            return
        now = time.monotonic()
        self._allowed = min(self._rate, self._allowed + (now - self._refilled) * self._rate / 60)
        self._refilled = now
        if self._allowed < 1:
            wait = math.ceil((1 - self._allowed) * 60 / self._rate)
            message = f"The limit is {self._rate:,} requests a minute."
            raise _Refusal(429, message, {"retry-after": str(wait)})
        self._allowed -= 1

    async def _until_disconnect(
        self, scope: Scope, body: bytes, receive: Receive, send: Send
    ) -> None:
        messages = asyncio.Queue[Scope]()
        messages.put_nowait({"type": "http.request", "body": body})
        work = asyncio.ensure_future(self.app(scope, messages.get, send))
        gone = asyncio.ensure_future(receive())
        try:
            await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            if work.cancel():
                await asyncio.wait([work])
        if not work.cancelled():
            work.result()


async def _read(headers: dict[bytes, bytes], receive: Receive, limit: int) -> bytes:
    body, announced = bytearray(), int(headers.get(b"content-length", 0))
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            while max(announced, len(body)) <= limit:
                message = await receive()
                if message["type"] != "http.request":
                    raise _Refusal(400, "The body is incomplete.")
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= limit:
                    return bytes(body).removeprefix(codecs.BOM_UTF8)
    except TimeoutError:
        late = f"A body must arrive within {UPLOAD_SECONDS} seconds."
        raise _Refusal(408, late, {"connection": "close"}) from None
    raise _Refusal(413, f"A body may be at most {limit // 2**20} MiB.")


def _parse(body: bytes) -> Any:
    """Stricter than the routes' parser: no NaN, half a surrogate pair or deep nesting gets by."""
    try:
        return from_json(body, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise _Refusal(400, f"The body is not valid JSON: {error}.") from None
