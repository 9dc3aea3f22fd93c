"""Where a provider's requests go, and with which key. Neither is ever shown in an error."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from adjudge._internal.loop import call
from adjudge.errors import InputError, describe
from adjudge.models.chat import TransientError
from adjudge.models.providers.registry import Service

Key = str | Callable[[], str | Awaitable[str]]


class Connection:
    """A URL that was given gets only the key that was given, never the environment's."""

    def __init__(
        self,
        service: Service,
        model: str,
        api_key: Any,
        base_url: Any,
        headers: Mapping[str, str] | None,
    ) -> None:
        self.service, self._model = service, model
        self.given_key: Key | None = (
            api_key.get_secret_value() if hasattr(api_key, "get_secret_value") else api_key
        )
        self.given_url = _checked_url(str(base_url or ""))
        if base_url is not None and not self.given_url:
            raise InputError("`base_url` is empty.")
        self.headers = dict(headers or {})

    def url(self) -> str:
        variables = self.service.url_variables
        if url := self.given_url or _checked_url(environment(*variables) or self.service.url or ""):
            return url
        raise InputError(f"{self._model} needs `{'` or `'.join(['base_url', *variables])}` set.")

    def key(self) -> Key | None:
        """The key, or the function that gives it."""
        if self.given_key is not None or self.given_url:
            return self.given_key
        variables = self.service.key_variables
        if not (key := environment(*variables)) and self.service.needs_key:
            places = " or ".join([*variables[:1], "`api_key`"])
            raise InputError(f"No key for {self._model}. Set {places}.")
        return key

    async def current_key(self) -> str | None:
        key = self.key()
        if callable(key):
            try:
                key = await call(key)
            except Exception as error:
                raise TransientError(f"The key's callback failed: {describe(error)}") from error
        return checked_key(key) if key else None


def environment(*names: str) -> str | None:
    """The first of these variables that is not blank."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            return value
    return None


def headers_from(variable: str) -> dict[str, str]:
    """The `Name: value` lines of a variable."""
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def checked_key(key: object) -> str:
    if not isinstance(key, str) or not (key.isascii() and key.strip().isprintable()):
        raise InputError("The API key must be one line of ASCII text.")
    return key.strip()


@lru_cache(maxsize=64)
def _checked_url(url: str) -> str:
    if not url:
        return url
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("The base URL must look like http://host:port/v1 or https://host/v1.")
    if parts.username is not None or parts.query or parts.fragment:
        raise InputError(
            "The base URL can't hold a password or a query. Use `api_key` or `default_headers`."
        )
    return url.strip().rstrip("/")
