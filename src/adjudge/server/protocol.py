"""uvicorn's HTTP protocol, with the deadline for headers that it lacks."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 10.0


class HeaderDeadline(HttpToolsProtocol):
    """Closes a connection that has no request under way and does not finish the next's headers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._requests = 0
        self._start_deadline()

    def on_headers_complete(self) -> None:
        self._requests += 1
        self._header_deadline.cancel()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        self._requests -= 1
        if not self._requests:
            self._start_deadline()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._header_deadline.cancel()
        super().connection_lost(exc)

    def _start_deadline(self) -> None:
        self._header_deadline = self.loop.call_later(HEADER_SECONDS, self.transport.close)
