"""`adjudge view`."""

import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from adjudge.errors import InputError
from adjudge.store.catalog import find_experiment, find_run

_HOST = "127.0.0.1"
_USUAL_PORT = 7878


def command(
    run: Annotated[str | None, typer.Argument(help="Start at this run or experiment.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Default: {_USUAL_PORT}, or a free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if on a terminal.")] = True,
) -> None:
    """Browse stored runs and mark cases. Only this machine can reach the viewer."""
    import uvicorn

    from adjudge.viewer.app import create_app

    path = _page_of(run) if run else "/"
    with _listen(port) as listener:
        url = f"http://{_HOST}:{listener.getsockname()[1]}{path}"
        print(f"The viewer is at {url} (Ctrl+C stops it)", flush=True)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        uvicorn.Server(uvicorn.Config(create_app(), log_level="warning")).run([listener])


def _page_of(ref: str) -> str:
    try:
        return f"/runs/{find_run(ref).id}"
    except InputError:
        with suppress(InputError):
            find_experiment(ref)
            return f"/experiments/{ref}"
        raise


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(f"Can't listen on port {port}: {error.strerror}.") from None
