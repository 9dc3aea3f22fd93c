"""Listen for HTTP, on loopback alone unless callers must give a key."""

from __future__ import annotations

import ipaddress
import os
import socket
from typing import TYPE_CHECKING

from adjudge._internal.guard import App
from adjudge.errors import InputError

if TYPE_CHECKING:
    import uvicorn


def service_key(host: str) -> str | None:
    """The key that callers must give. Raises if there is none and others could reach `host`."""
    key = os.environ.get("ADJUDGE_API_KEY", "").strip() or None
    if key is None and not _is_loopback(host):
        raise InputError(
            f"Anyone who can reach {host or 'this machine'} could spend your keys. "
            "Set ADJUDGE_API_KEY to a secret that callers must give."
        )
    return key


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and its URL."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = f"[{host}]" if ":" in host else host
    return listener, f"http://{shown}:{listener.getsockname()[1]}"


def http_server(app: App) -> uvicorn.Server:
    import uvicorn

    from adjudge.server.protocol import HeaderDeadline

    config = uvicorn.Config(
        app,
        http=HeaderDeadline,
        log_level="warning",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
