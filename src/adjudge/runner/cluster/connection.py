"""Join a Ray cluster, or start one that talks to nothing but this machine."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from unittest.mock import patch

import ray

from adjudge.errors import InputError

_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite its name, the second keeps Ray on loopback on every system."""


def start(address: str, cpus: int | None = None) -> None:
    """Ray has no setting for what is patched here. A patch whose target is gone raises."""
    # Under `uv run`, Ray would upload the working directory, with any `.env` in it.
    with patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        if address != "local":
            try:
                ray.init(address, logging_level=logging.ERROR)
            except (ValueError, ConnectionError) as error:
                raise InputError(
                    f"Can't join Ray (give HOST:PORT, auto or local): {error}"
                ) from error
            return
        with (
            patch.dict(os.environ, _PRIVATE),
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            # Even with the dashboard and reporting off, that process asks cloud metadata servers.
            patch("ray._private.node.Node.start_api_server"),
        ):
            ray.init(
                "local",
                num_cpus=cpus,
                resources={"TPU": 0},  # So does describing a TPU.
                include_dashboard=False,
                logging_level=logging.ERROR,
                _node_ip_address="127.0.0.1",
            )


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[None]:
    if ray.is_initialized():
        yield
        return
    with ThreadPoolExecutor(1) as thread:  # Ray's processes die with the thread that started them.
        try:
            await asyncio.wrap_future(thread.submit(start, address))
            yield
        finally:
            thread.submit(ray.shutdown)
