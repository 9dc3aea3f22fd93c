"""One pool of connections for each event loop, under all the SDKs. It keeps no cookie."""

from __future__ import annotations

import asyncio
import ssl
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterator
from functools import cache, lru_cache
from typing import Any, cast

import aiohttp
import httpx2

from adjudge._internal.secrets import is_secret

MAX_CLIENTS = 64
SHORTEST_KEY_IN_ERRORS, SHORTEST_KEY_IN_REPLIES = 8, 16
"""A shorter one is a placeholder, such as `ollama` or `anything`, that honest text may hold."""

_DROPPED = (b"content-encoding", b"content-length", b"set-cookie")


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

    def build_request(self, method: str, url: Any, **parts: Any) -> httpx2.Request:
        """A plain post skips httpx's merging of defaults and parsing, a sixth of a call's CPU."""
        content = parts.get("content")
        if not isinstance(content, bytes) or parts.get("params") or parts.get("files"):
            return super().build_request(method, url, **parts)
        url = _parsed_url(url) if isinstance(url, str) else url
        body = httpx2.ByteStream(content)
        request = httpx2.Request(method, url, headers=parts.get("headers"), stream=body)
        request.read()
        return request

    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **_: Any
    ) -> httpx2.Response:
        url, headers = request.url, request.headers.multi_items()
        secrets = (text.rpartition(" ")[2] for name, text in headers if is_secret(name))
        keys = [key.encode() for key in secrets if len(key) >= SHORTEST_KEY_IN_ERRORS]
        try:
            response = await self._session.request(
                request.method,
                str(url),
                data=await request.aread() or None,
                headers=[pair for pair in headers if pair[0] != "content-length"],
                allow_redirects=False,
                proxy=_proxy(url.scheme, url.host),
                ssl=_trust() if url.scheme == "https" else True,
            )
            if succeeded := response.status == 200:
                keys = [key for key in keys if len(key) >= SHORTEST_KEY_IN_REPLIES]
            if stream and succeeded:
                body: Any = _Events(response, keys)
            else:
                body = httpx2.ByteStream(_blanked(await response.read(), keys))
        except aiohttp.ClientError as error:
            raise _network_error(error, keys) from None
        kept = [  # The SDKs read no header of a success but its type.
            (name, _blanked(value, keys))
            for name, value in response.raw_headers
            if name.lower() == b"content-type" or not (succeeded or name.lower() in _DROPPED)
        ]
        kind = httpx2.Response if stream and succeeded else _ReadResponse
        return kind(response.status, headers=kept, request=request, stream=body)

    async def aclose(self) -> None:
        await self._session.close()


class _ReadResponse(httpx2.Response):
    """aiohttp has read and decoded its body, so it skips httpx's decoders."""

    def __init__(self, status: int, **parts: Any) -> None:
        super().__init__(status, **parts)
        self.read()
        self.close()

    def iter_bytes(self, chunk_size: int | None = None) -> Iterator[bytes]:
        return iter(cast(httpx2.ByteStream, self.stream))


class _Events(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, keys: list[bytes]) -> None:
        self._response, self._keys = response, keys

    async def __aiter__(self) -> AsyncIterator[bytes]:
        rest = b""
        try:
            async with self._response:
                async for chunk in self._response.content.iter_any():
                    lines, end, rest = (rest + chunk).rpartition(b"\n")  # Never half a key.
                    yield _blanked(lines + end, self._keys)
        except aiohttp.ClientError as error:
            raise _network_error(error, self._keys) from None
        yield _blanked(rest, self._keys)

    async def aclose(self) -> None:
        self._response.release()


def _blanked(data: bytes, keys: list[bytes]) -> bytes:
    for key in keys:
        data = data.replace(key, b"[key]")
    return data


def _network_error(error: aiohttp.ClientError, keys: list[bytes]) -> httpx2.NetworkError:
    """aiohttp's is not kept as the cause: its repr holds the headers."""
    text = f"{type(error).__name__}: {error}".encode(errors="replace")
    return httpx2.NetworkError(_blanked(text, keys).decode())


_parsed_url = lru_cache(maxsize=256)(httpx2.URL)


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
