"""Look inside the JSON that frameworks log: named values, wrappers and retrieved documents."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from adjudge._internal.literals import MAX_DEPTH, check_depth, name_key, parse_cell
from adjudge._internal.values import plain, to_text
from adjudge.errors import InputError

_DOCUMENT_LISTS = ("documents", "nodes", "sourcenodes", "citations", "results", "output")
_DOCUMENT_TEXTS = ("pagecontent", "content", "text")


def parsed(value: Any) -> Any:
    """The list or object that a text spells. All else, even a cut list, is unchanged."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            data = json.loads(value)  # Several times faster than `parse_cell`.
            return check_depth(data) if value.count("{") + value.count("[") > MAX_DEPTH else data
        with suppress(InputError):
            return parse_cell(value)
    return value


def as_data(value: Any) -> Any:
    """A library's record as a dict, and a serialized LangChain object as its arguments."""
    if not isinstance(value, dict | list | tuple | str | int | float | None):
        value = plain(value)
    if isinstance(value, dict) and "lc" in value and isinstance(value.get("kwargs"), dict):
        path = value.get("id")
        return {"type": path[-1] if path and isinstance(path, list) else None} | value["kwargs"]
    return value


def keyed(value: Mapping[Any, Any]) -> dict[str, Any]:
    """The values that are not null, under names without letter case or punctuation."""
    return {name_key(str(name)): item for name, item in value.items() if item is not None}


def first(values: Mapping[str, Any], *names: str) -> Any:
    """The value under the first of these names that has one."""
    for name in names:
        if (value := values.get(name)) is not None:
            return value
    return None


def listed(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def documents(value: Any) -> list[tuple[str | None, str]]:
    """The id and text of each document in a retriever's result."""
    value = as_data(parsed(value))
    if isinstance(value, dict) and (inner := first(keyed(value), *_DOCUMENT_LISTS)) is not None:
        value = inner
    return [_document(item) for item in listed(value) if item != ""]


def _document(item: Any) -> tuple[str | None, str]:
    item = as_data(item)
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[1], float):
        item = as_data(item[0])  # A document and its score.
    if not isinstance(item, dict):
        return None, to_text(item)
    given = keyed(item)
    if isinstance(inner := as_data(first(given, "document", "node")), dict):
        given = keyed(inner)
    id, text = first(given, "id", "fileid"), first(given, *_DOCUMENT_TEXTS)
    return None if id is None else str(id), to_text(item if text is None else text)
