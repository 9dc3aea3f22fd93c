"""Records to JSON and back. This is the one stored and exported shape."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import pydantic_core
from pydantic import TypeAdapter, ValidationError

from adjudge._internal.values import plain
from adjudge.errors import InputError

T = TypeVar("T")


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(record: object, *, indent: int | None = None, exclude: Any = None) -> bytes:
    """UTF-8 JSON. A NaN in a user's metadata becomes null, and half a surrogate pair `?`."""
    adapter = _adapter(record.__class__)
    try:
        return adapter.dump_json(record, indent=indent, exclude=exclude, fallback=plain)
    except pydantic_core.PydanticSerializationError:
        data = adapter.dump_python(record, exclude=exclude, warnings=False)
        text = json.dumps(data, default=plain, ensure_ascii=False).encode("utf-8", "replace")
        return pydantic_core.to_json(json.loads(text), indent=indent, inf_nan_mode="null")


def from_json(kind: type[T], text: str | bytes) -> T:
    try:
        record: T = _adapter(kind).validate_json(text)
    except ValidationError as error:
        raise InputError(f"Not a valid {kind.__name__}: {first_problem(error)}") from None
    return record


def convert(kind: Any, value: object, name: str) -> Any:
    """Check a value from a file or a request against a type, and coerce it."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        raise InputError(f"`{name}`: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{problem['msg']} (at {place})" if place else problem["msg"]
