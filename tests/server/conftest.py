import socket
import threading
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest
from claim_judge import one_rewrite

from adjudge.models.providers.registry import SERVICES
from adjudge.server.app import create_app
from adjudge.server.catalog import Catalog
from adjudge.server.listening import http_server


@pytest.fixture
def elsewhere(monkeypatch):
    """A second stand-in, in place of every provider's own address."""
    from standin import StandIn

    with StandIn(one_rewrite) as server:
        for prefix, service in SERVICES.items():
            moved = replace(service, url=server.url, url_variables=("UNSET_URL",))
            monkeypatch.setitem(SERVICES, prefix, moved)
        yield server


@pytest.fixture
def serve(standin, elsewhere, monkeypatch):
    """Starts the service on uvicorn, by default with `local:m` at the stand-in. Gives a client."""
    monkeypatch.setattr("adjudge.models.calling.retry.BACKOFF", 0.001)
    standin.respond = one_rewrite

    def start(catalog=None, **settings):
        app = create_app(catalog or Catalog(["local:m"], standin.base_url), **settings)
        server = http_server(app)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return stack.enter_context(
            httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)
        )

    with ExitStack() as stack:
        yield start
