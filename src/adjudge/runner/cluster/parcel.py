"""A scorer packed for workers. What a run must have only one of stays with the driver."""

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


class Link(Protocol):
    """A worker's way to the driver, from any thread. Every turn that is taken is given back."""

    async def take(self, number: int, request: Any = None) -> tuple[int, Any]: ...

    def give(self, ticket: int, outcome: Any) -> None: ...


class _Authorship:
    """The turn to write one metric's steps, in the shape of `Limits`."""

    def __init__(self, steps: Steps) -> None:
        self.written, self.turn = steps.written, asyncio.Lock()

    async def admit(self, request: None) -> Any:
        await self.turn.acquire()
        return self.written

    def release(self, granted: Any, written: Any) -> None:
        """Anything but a dict gives the turn back unused."""
        self.written.update(written if isinstance(written, dict) else {})
        self.turn.release()


class Parcel:
    """It holds keys, so it travels only as a call's argument, which Ray neither logs nor shows."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.options = scorer, current_options()
        self.kept: dict[int, Limits | _Authorship] = {}
        self.by_value: set[str] = set()
        self.pack()

    def pack(self) -> None:
        prefixes = {"ADJUDGE_MODEL", "ADJUDGE_CACHE", "ADJUDGE_TRACE"}
        prefixes |= {"OTEL_"} if spans.opener else set()

        def stand_in(value: Any) -> Any:
            if isinstance(value, RemoteProvider):
                service = value.connection.service
                names = (*service.key_variables, *service.url_variables)
                prefixes.update(name.partition("_")[0] + "_" for name in names)
            elif isinstance(value, Limits):
                self.kept[id(value)] = value
                return _RemoteLimits, id(value), value.max_cost
            elif isinstance(value, Steps) and not value.given:
                self.kept.setdefault(id(value), _Authorship(value))
                return _RemoteSteps, id(value)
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
        pickler = _Packer(data)
        pickler.stand_in = stand_in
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
        """Carry the code of a module that a worker lacks, if it is the user's own."""
        module = sys.modules.get(name or "")
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", "site-packages")]
        if not name or any("site-packages" in place for place in places):
            raise InputError(f"Ray's workers can't import {name}. Install it on every node.")
        self.by_value.add(name)
        self.pack()


class _Packer(cloudpickle.CloudPickler):
    stand_in: Callable[[Any], Any]

    def persistent_id(self, value: Any) -> Any:
        return self.stand_in(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, EmbeddedModel):  # A worker has one CPU.
            return object.__new__, (type(value),), vars(value) | {"threads": value.threads or 1}
        return super().reducer_override(value)


def unpack(
    link: Link,
    data: bytes,
    prefixes: tuple[str, ...],
    variables: dict[str, str],
    paths: list[str],
    traced: bool,
) -> Any:
    """The metrics, the scorer's settings and the call options, in the driver's surroundings."""
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        del os.environ[name]  # Else the driver's key might go to this node's URL.
    os.environ.update(variables)
    sys.path += [path for path in paths if path not in sys.path]
    if traced:
        configure()

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, stand_in: Any) -> Any:
            return stand_in[0](link, *stand_in[1:])

    return Unpacker(io.BytesIO(data)).load()


class _Remote:
    def __init__(self, link: Link, number: int) -> None:
        self.link, self.number = link, number

    def __deepcopy__(self, memo: Any) -> _Remote:
        return self


class _RemoteLimits(_Remote):
    max_concurrent: int | None = None

    def __init__(self, link: Link, number: int, max_cost: float | None) -> None:
        super().__init__(link, number)
        self.max_cost = max_cost

    async def admit(self, quote: Quote | None) -> Permit:
        ticket, permit = await self.link.take(self.number, quote)
        return Permit(ticket, permit.cap)

    def release(self, permit: Permit, usage: Usage) -> None:
        self.link.give(permit.number, usage)


class _RemoteSteps(_Remote, Steps):
    def __init__(self, link: Link, number: int) -> None:
        _Remote.__init__(self, link, number)
        Steps.__init__(self, None)

    async def get(
        self, criteria: str | None, fields: Sequence[str], ask: Callable[[Write], Awaitable[Any]]
    ) -> list[str]:
        async def ask_once(question: Write) -> Any:
            (ticket, written), key = await self.link.take(self.number), (criteria, *fields)
            try:
                written[key] = written.get(key) or (await ask(question)).steps
            finally:
                self.link.give(ticket, written)
            return SimpleNamespace(steps=written[key])

        return await super().get(criteria, fields, ask_once)
