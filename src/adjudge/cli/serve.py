"""`adjudge serve`."""

import gc
import ipaddress
import os
import socket
from typing import Annotated

from typer import Option

from adjudge.cli import options
from adjudge.errors import InputError, require
from adjudge.server.admission import REQUESTS_PER_MINUTE
from adjudge.server.catalog import Catalog


def command(
    host: Annotated[str, Option(help="Any but loopback needs ADJUDGE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    model: Annotated[
        list[str] | None, Option(metavar="SPEC", help="A model to serve. The first is the default.")
    ] = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    requests_per_minute: Annotated[
        int, Option(min=1, help="From all callers together.")
    ] = REQUESTS_PER_MINUTE,
) -> None:
    """Serve chat, claim normalization and evaluation over HTTP."""
    require("server", "fastapi", "uvicorn")
    key = os.environ.get("ADJUDGE_API_KEY", "").strip() or None
    if key is None and not _is_loopback(host):
        raise InputError(
            f"Anyone who can reach {host or 'this machine'} could spend your keys. "
            "Set ADJUDGE_API_KEY to a secret that callers must give."
        )
    catalog = Catalog(model or (), base_url, options.key_from(api_key_env))

    import uvicorn

    from adjudge.server.app import create_app

    app = create_app(catalog, key=key, requests_per_minute=requests_per_minute)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{host}]" if ":" in host else host
        url = f"http://{shown}:{listener.getsockname()[1]}"
        catalog.warm()
        gc.freeze()  # Under load, collecting as often as by default takes a third of the CPU.
        gc.set_threshold(50_000)
        print(f"Serving {', '.join(catalog.specs)} at {url} (docs at /docs).", flush=True)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=10
        )
        uvicorn.Server(config).run([listener])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
