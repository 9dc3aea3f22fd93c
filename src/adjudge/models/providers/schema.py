"""The subset of JSON Schema that every provider can enforce."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from adjudge.models.prompting.schemas import schema_text

_KEPT = {"type", "enum", "description"}
_SILENT = {"title", "default", "required", "additionalProperties", "discriminator", "$schema"}
_OPEN = {"prefixItems", "patternProperties", "not", "if"}


class _NotPortable(Exception):
    pass


def portable(schema: Mapping[str, Any], *, lengths: bool = False) -> dict[str, Any] | None:
    """The schema with closed objects, every property required and its bounds put into words.

    `None` if that would change what can be said, as with a `dict` or `Any` field. With `lengths`,
    `maxLength` is kept.
    """
    return _portable(schema_text(schema), lengths)


@lru_cache(maxsize=256)
def _portable(text: str, lengths: bool) -> dict[str, Any] | None:
    schema = json.loads(text)
    try:
        kept = _KEPT | {"maxLength"} if lengths else _KEPT
        return _convert(schema, kept) if schema.get("type") == "object" else None
    except _NotPortable:
        return None


def _convert(node: Any, kept: set[str]) -> dict[str, Any]:
    if not isinstance(node, Mapping) or not _OPEN.isdisjoint(node):
        raise _NotPortable
    if "$ref" in node:
        return {"$ref": node["$ref"]}
    if "allOf" in node:
        if len(node["allOf"]) > 1:
            raise _NotPortable
        return _convert(node["allOf"][0], kept)
    strict: dict[str, Any] = {}
    bounds = []
    for word, value in node.items():
        if word in kept:
            strict[word] = value
        elif word in ("properties", "$defs", "definitions"):
            strict[word] = {name: _convert(part, kept) for name, part in value.items()}
        elif word in ("anyOf", "oneOf"):
            strict["anyOf"] = [_convert(part, kept) for part in value]
        elif word == "items":
            strict[word] = _convert(value, kept)
        elif word == "const":
            strict["enum"] = [value]
        elif word not in _SILENT:
            bounds.append(f"{word}: {json.dumps(value, ensure_ascii=False)}")
    kind = strict.get("type")
    if kind == "object":
        if "properties" not in strict or isinstance(node.get("additionalProperties"), Mapping):
            raise _NotPortable
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    elif not (kind or "anyOf" in strict or "enum" in strict):
        raise _NotPortable
    if bounds:
        strict["description"] = f"{strict.get('description', '')} ({', '.join(bounds)})".lstrip()
    return strict
