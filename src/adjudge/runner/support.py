"""Run some work with tasks beside it that serve it."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any


async def supported(work: Coroutine[Any, Any, None], *servers: Coroutine[Any, Any, None]) -> None:
    """The servers end with the work. If any of them fails, all end, and its error is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(server) for server in servers]
            await work
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        error: Exception = errors
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
