"""`adjudge serve`."""

import gc
from typing import Annotated

from typer import Option

from adjudge.cli import options
from adjudge.errors import require
from adjudge.server.admission import REQUESTS_PER_MINUTE
from adjudge.server.catalog import Catalog
from adjudge.server.listening import http_server, listen, service_key


def command(
    host: options.Host = "127.0.0.1",
    port: options.Port = 8000,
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
    require("server", "httptools")
    key = service_key(host)
    catalog = Catalog(model or (), base_url, options.key_from(api_key_env))

    from adjudge.server.app import create_app

    app = create_app(catalog, key=key, requests_per_minute=requests_per_minute)
    listener, url = listen(host, port)
    with listener:
        catalog.warm()
        gc.freeze()  # Under load, collecting as often as by default takes a third of the CPU.
        gc.set_threshold(50_000)
        print(f"Serving {', '.join(catalog.specs)} at {url} (docs at /docs).", flush=True)
        http_server(app).run([listener])
