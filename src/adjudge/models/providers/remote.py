"""A model behind an HTTP API: its settings, where its requests go, and with which key."""

from __future__ import annotations

import gc
import importlib
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar

from adjudge._internal.loop import call
from adjudge.errors import InputError, describe
from adjudge.models.calling.endpoint import Gate, shared_gate
from adjudge.models.chat import TransientError
from adjudge.models.endpoint import Endpoint
from adjudge.models.environment import environment
from adjudge.models.providers.prices import Tokens, list_price
from adjudge.models.providers.settings import (
    SECRET_HEADER,
    checked_key,
    checked_url,
    digest,
)

Key = str | Callable[[], str | Awaitable[str]]

_digest = lru_cache(maxsize=256)(digest)
_LIMITS = {
    *("max_retries", "timeout", "requests_per_minute", "max_cost", "skip_multimodal_check"),
    *("cost_per_input_token", "cost_per_output_token"),
}


class Remote(Endpoint):
    """An instance holds settings only, so it is cheap to make."""

    sdk: ClassVar[str]
    default_url: ClassVar[str | None] = None
    url_variables: ClassVar[Sequence[str]] = ()
    key_variables: ClassVar[Sequence[str]] = ()
    needs_key: ClassVar[bool] = True
    other_names: ClassVar[Mapping[str, str]] = {}
    """Other spellings of the constructor's arguments, and ours for each."""

    def __init__(
        self,
        model: str | None = None,
        api_key: Key | None = None,
        base_url: str | None = None,
        temperature: float | None = None,
        *,
        generation_kwargs: Mapping[str, Any] | None = None,
        default_headers: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        given: dict[str, Any] = {"model": model, "api_key": api_key, "base_url": base_url}
        for other, ours in {"model_name": "model", **self.other_names}.items():
            value = settings.pop(other, None)
            given[ours] = value if given[ours] is None else given[ours]
        kind = type(self).__name__
        if unknown := sorted(settings.keys() - _LIMITS):
            raise InputError(
                f"{kind} takes no `{unknown[0]}`. Fields of the request go in `generation_kwargs`."
            )
        if not isinstance(given["model"], str) or not given["model"].strip():
            raise InputError(f"{kind} needs the name of a model.")
        super().__init__(given["model"], **settings)
        self.generation_kwargs = dict(generation_kwargs or {})
        self.temperature = self.generation_kwargs.pop("temperature", temperature)
        if not self.generation_kwargs.keys().isdisjoint({"model", "messages", "stream"}):
            raise InputError("`generation_kwargs` can't set `model`, `messages` or `stream`.")
        key = given["api_key"]
        self._key: Key | None = key.get_secret_value() if hasattr(key, "get_secret_value") else key
        self._url = checked_url(str(given["base_url"] or ""))
        if given["base_url"] is not None and not self._url:
            raise InputError("`base_url` is empty.")
        self._headers = dict(default_headers or {})

    @abstractmethod
    def make_client(self, http: Any) -> Any:
        """The SDK's client, on this `httpx2.AsyncClient`, with no key and no retries."""

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def environment_headers(self) -> dict[str, str]:
        """Headers that the provider's own variables ask for."""
        return {}

    def api_root(self, url: str) -> str:
        return url

    def client_settings(self) -> Any:
        """Whatever `make_client` depends on besides the URL. It must be hashable."""
        return None

    @property
    def base_url(self) -> str:
        url = self._url or checked_url(environment(*self.url_variables) or self.default_url or "")
        if not url:
            variable = self.url_variables[0]
            raise InputError(f"{type(self).__name__} needs `base_url`, or {variable} set.")
        return self.api_root(url)

    def _credential(self) -> Key | None:
        """The environment's key goes only to the environment's or the provider's own URL."""
        if self._key is not None or self._url:
            return self._key
        key = environment(*self.key_variables)
        if not key and self.needs_key:
            raise InputError(f"No key for {self.name}. Set {self.key_variables[0]} or `api_key`.")
        return key

    async def prepare(self) -> None:
        self.identity()
        if isinstance(key := self._credential(), str):
            checked_key(key)

    async def connect(self) -> tuple[Any, dict[str, str]]:
        """This loop's SDK client, and the headers that each request through it must carry."""
        from adjudge.models.providers.http import client_for

        key = self._credential()
        if callable(key):
            try:
                key = await call(key)
            except Exception as error:
                raise TransientError(f"The key's callback failed: {describe(error)}") from error
        headers = {} if self._url else self.environment_headers()
        if key := key and checked_key(key):
            headers |= self.auth_headers(key)
        settings = (type(self), self.base_url, self.client_settings())
        return await client_for(settings, self.make_client), headers | self._headers

    def identity(self) -> str:
        routing = {k: v for k, v in self._headers.items() if not SECRET_HEADER.search(k)}
        settings = (self.temperature, self.generation_kwargs, routing, self.client_settings())
        return f"{self.sdk} {self.base_url} {self.name} {settings}"

    def address(self) -> str:
        """Limits and permissions go with the key, so one caller's troubles stay their own."""
        key = self._credential()
        secrets = None if callable(key) else key, *self._headers.items()
        return _digest((self.base_url, self.name, self.client_settings(), secrets))

    def gate(self) -> Gate:
        address = self.address()
        _load(self.sdk, None if self._prices else self.vendor)
        return shared_gate(address)


@cache
def _load(sdk: str, vendor: str | None) -> None:
    """Import before any deadline starts. It makes many objects, and next to no garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        importlib.import_module(sdk)
        importlib.import_module("adjudge.models.providers.http")
        if vendor:
            list_price(vendor, "", Tokens(0, 0))
    finally:
        if collecting:
            gc.collect()  # Once, in place of once for each generation.
            gc.enable()
