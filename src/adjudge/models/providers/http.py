"""One pool of connections for each event loop, under all the SDKs. It keeps no key or cookie."""

from __future__ import annotations

import asyncio
import ssl
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

import aiohttp
import httpx2

from adjudge.models.providers.settings import SECRET_HEADER

MAX_CLIENTS = 64
SHORTEST_KEY_IN_ERRORS, SHORTEST_KEY_IN_REPLIES = 8, 16
"""A shorter one is a placeholder, such as `ollama` or `anything`, that honest text may hold."""

_DROPPED = (b"content-encoding", b"content-length", b"set-cookie")
_streams: ContextVar[ExitStack | None] = ContextVar("adjudge_streams", default=None)


@contextmanager
def closed_with(stack: ExitStack) -> Iterator[None]:
    """Hang up on the streams that this block opens when `stack` ends. Not every SDK does."""
    token = _streams.set(stack)
    try:
        yield
    finally:
        _streams.reset(token)


class _Client(httpx2.AsyncClient):
    """Sends by aiohttp, at half the CPU. It follows no redirect, and blanks echoed keys."""

    def __init__(self) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False, timeout=None)
        self.headers.clear()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        )

    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **_: Any
    ) -> httpx2.Response:
        url, sent = request.url, request.headers.multi_items()
        values = (value.rpartition(" ")[2] for name, value in sent if SECRET_HEADER.search(name))
        keys = [value.encode() for value in values if len(value) >= SHORTEST_KEY_IN_ERRORS]
        with _as_httpx_errors(keys):
            response = await self._session.request(
                request.method,
                str(url),
                headers=sent,
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=_proxy(url.scheme, url.host),
                ssl=_trust() if url.scheme == "https" else True,
            )
            if response.status == 200:
                keys = [key for key in keys if len(key) >= SHORTEST_KEY_IN_REPLIES]
            headers = [
                (name, _blanked(value, keys))
                for name, value in response.raw_headers
                if name.lower() not in _DROPPED
            ]
            body: dict[str, Any]
            if stream and response.status == 200:
                body = {"stream": _Events(response, keys)}
                if stack := _streams.get():
                    stack.callback(response.release)
            else:
                body = {"content": _blanked(await response.read(), keys)}
        return httpx2.Response(response.status, headers=headers, request=request, **body)

    async def aclose(self) -> None:
        await self._session.close()


class _Events(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, keys: list[bytes]) -> None:
        self._response, self._keys = response, keys

    async def __aiter__(self) -> AsyncIterator[bytes]:
        rest = b""
        with _as_httpx_errors(self._keys):
            async with self._response:
                async for chunk in self._response.content.iter_any():
                    lines, end, rest = (rest + chunk).rpartition(b"\n")
                    yield _blanked(lines + end, self._keys)
        yield _blanked(rest, self._keys)

    async def aclose(self) -> None:
        self._response.release()


def _blanked(data: bytes, keys: list[bytes]) -> bytes:
    for key in keys:
        data = data.replace(key, b"[key]")
    return data


@contextmanager
def _as_httpx_errors(keys: list[bytes]) -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientError as error:  # Not kept as the cause: its repr holds the headers.
        text = _blanked(f"{type(error).__name__}: {error}".encode(errors="replace"), keys)
        raise httpx2.NetworkError(text.decode()) from None


@lru_cache(maxsize=256)
def _proxy(scheme: str, host: str) -> str | None:
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(scheme)


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _Pool:
    def __init__(self) -> None:
        self.http = _Client()
        self.clients: dict[Hashable, Any] = {}
        self.life = self._live()

    async def _live(self) -> AsyncGenerator[None]:
        """A loop closes its async generators before it closes itself, and so closes this pool."""
        try:
            yield
        finally:
            _pools.pop(asyncio.get_running_loop(), None)
            await self.http.aclose()


_pools: dict[asyncio.AbstractEventLoop, _Pool] = {}


async def client_for(key: Hashable, make: Callable[[httpx2.AsyncClient], Any]) -> Any:
    """This loop's SDK client for `key`. It owns no connection, so it needs no closing."""
    loop = asyncio.get_running_loop()
    if (pool := _pools.get(loop)) is None:
        for closed in [other for other in list(_pools) if other.is_closed()]:
            _pools.pop(closed, None)
        pool = _pools[loop] = _Pool()
        await anext(pool.life)
    if key not in pool.clients:
        if len(pool.clients) >= MAX_CLIENTS:
            del pool.clients[next(iter(pool.clients))]
        pool.clients[key] = make(pool.http)
    return pool.clients[key]
