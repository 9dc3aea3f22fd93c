"""A scorer, pickled for workers. Limits and G-Eval's steps stay with the driver, behind proxies."""

# mypy: allow-untyped-calls
from __future__ import annotations

import asyncio
import io
import os
import pickle
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

from ray import cloudpickle

from adjudge import spans
from adjudge._internal.call_options import current_options
from adjudge.errors import InputError, describe
from adjudge.metrics._core.steps import Steps
from adjudge.models.calling.budget import Quote
from adjudge.models.calling.limits import Limits, Permit
from adjudge.models.embedded.model import EmbeddedModel
from adjudge.models.providers.remote import RemoteProvider
from adjudge.questions import Write
from adjudge.runner.scorer import Scorer
from adjudge.tracing import configure
from adjudge.usage import Usage


class DriverLink(Protocol):
    """Acquires and releases the driver's shared resources, from any thread of a worker."""

    async def acquire(self, resource_id: int, request: Any = None) -> tuple[int, Any]: ...

    def release(self, request_id: int, outcome: Any) -> None: ...


class _StepsLock:
    """Lets one worker at a time write a metric's steps. It has the methods of `Limits`."""

    def __init__(self, steps: Steps) -> None:
        self.written, self.lock = steps.written, asyncio.Lock()

    async def admit(self, request: None) -> Any:
        await self.lock.acquire()
        return self.written

    def release(self, granted: Any, written: Any) -> None:
        """Anything but a dict releases it with nothing written."""
        self.written.update(written if isinstance(written, dict) else {})
        self.lock.release()


class RunPayload:
    """It holds keys, so it travels only as a call's argument, which Ray neither logs nor shows."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.options = scorer, current_options()
        self.resources: dict[int, Limits | _StepsLock] = {}
        self.by_value: set[str] = set()
        self.pack()

    def pack(self) -> None:
        prefixes = {"ADJUDGE_MODEL", "ADJUDGE_CACHE", "ADJUDGE_TRACE"}
        prefixes |= {"OTEL_"} if spans.opener else set()

        def proxy_for(value: Any) -> Any:
            if isinstance(value, RemoteProvider):
                service = value.connection.service
                names = (*service.key_variables, *service.url_variables)
                prefixes.update(name.partition("_")[0] + "_" for name in names)
            elif isinstance(value, Limits):
                self.resources[id(value)] = value
                return _LimitsProxy, id(value), value.max_cost
            elif isinstance(value, Steps) and not value.given:
                self.resources.setdefault(id(value), _StepsLock(value))
                return _StepsProxy, id(value)
            return None

        scorer, data = self.scorer, io.BytesIO()
        settings = {
            name: getattr(scorer, name) for name in ("repeats", "skip_missing", "task", "users")
        }
        # Concurrency is divided among the workers, so only rate and spend need the driver.
        shared = [
            limits
            for limits in self.options.limits
            if limits.max_cost is not None or getattr(limits, "requests_per_minute", None)
        ]
        options = {"cache": self.options.cache, "limits": tuple(shared)}
        pickler = _Pickler(data)
        pickler.proxy_for = proxy_for
        modules = [sys.modules[name] for name in self.by_value]
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            pickler.dump((list(scorer.metrics.values()), settings, options))
        except Exception as error:
            raise InputError(
                f"The metrics and the task can't be sent to Ray's workers. {describe(error)}. "
                "Make clients and locks where they are used, or in a module that workers import."
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        variables = {k: v for k, v in os.environ.items() if k.startswith(tuple(prefixes))}
        paths = [str(Path(path).absolute()) for path in sys.path]
        self.contents = data.getvalue(), tuple(prefixes), variables, paths, bool(spans.opener)

    def include(self, name: str | None) -> None:
        """Pickle by value a module that a worker lacks, if it is the user's own."""
        module = sys.modules.get(name or "")
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", "site-packages")]
        if not name or any("site-packages" in place for place in places):
            raise InputError(f"Ray's workers can't import {name}. Install it on every node.")
        self.by_value.add(name)
        self.pack()


class _Pickler(cloudpickle.CloudPickler):
    proxy_for: Callable[[Any], Any]

    def persistent_id(self, value: Any) -> Any:
        return self.proxy_for(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, EmbeddedModel):  # A worker has one CPU.
            return object.__new__, (type(value),), vars(value) | {"threads": value.threads or 1}
        return super().reducer_override(value)


def unpack(
    link: DriverLink,
    data: bytes,
    prefixes: tuple[str, ...],
    variables: dict[str, str],
    paths: list[str],
    traced: bool,
) -> Any:
    """The metrics, the scorer's settings and the call options, under the driver's environment."""
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        del os.environ[name]  # Else the driver's key might go to this node's URL.
    os.environ.update(variables)
    sys.path += [path for path in paths if path not in sys.path]
    if traced:
        configure()

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, proxy: Any) -> Any:
            return proxy[0](link, *proxy[1:])

    return Unpickler(io.BytesIO(data)).load()


class _Proxy:
    def __init__(self, link: DriverLink, resource_id: int) -> None:
        self.link, self.resource_id = link, resource_id

    def __deepcopy__(self, memo: Any) -> _Proxy:
        return self


class _LimitsProxy(_Proxy):
    max_concurrent: int | None = None

    def __init__(self, link: DriverLink, resource_id: int, max_cost: float | None) -> None:
        super().__init__(link, resource_id)
        self.max_cost = max_cost

    async def admit(self, quote: Quote | None) -> Permit:
        request_id, permit = await self.link.acquire(self.resource_id, quote)
        return Permit(request_id, permit.cap)

    def release(self, permit: Permit, usage: Usage) -> None:
        self.link.release(permit.number, usage)


class _StepsProxy(_Proxy, Steps):
    def __init__(self, link: DriverLink, resource_id: int) -> None:
        _Proxy.__init__(self, link, resource_id)
        Steps.__init__(self, None)

    async def get(
        self, criteria: str | None, fields: Sequence[str], ask: Callable[[Write], Awaitable[Any]]
    ) -> list[str]:
        async def ask_once(question: Write) -> Any:
            key = criteria, *fields
            request_id, written = await self.link.acquire(self.resource_id)
            try:
                written[key] = written.get(key) or (await ask(question)).steps
            finally:
                self.link.release(request_id, written)
            return SimpleNamespace(steps=written[key])

        return await super().get(criteria, fields, ask_once)
