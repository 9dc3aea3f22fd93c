"""Reads and checks a provider's address and key, without ever showing either."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from urllib.parse import urlsplit

from adjudge.errors import InputError
from adjudge.models.environment import environment

SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)


def headers_from(variable: str) -> dict[str, str]:
    """The `Name: value` lines of a variable."""
    if not (text := environment(variable)):
        return {}
    lines = (line.partition(":") for line in text.splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


@lru_cache(maxsize=64)
def checked_url(url: str) -> str:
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


def checked_key(key: object) -> str:
    if not isinstance(key, str) or not (key.isascii() and key.strip().isprintable()):
        raise InputError("The API key must be one line of ASCII text.")
    return key.strip()
