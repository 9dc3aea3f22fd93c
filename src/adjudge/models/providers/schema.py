"""The subset of JSON Schema that every provider can enforce."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

_KEPT = {"type", "enum", "description"}
_SILENT = {"title", "default", "required", "additionalProperties", "discriminator", "$schema"}
_OPEN = {"prefixItems", "patternProperties", "not", "if"}


class _NotPortable(Exception):
    pass


def portable(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """The schema with closed objects, every property required and its bounds put into words.

    `None` if that would change what can be said, as with a `dict` or `Any` field.
    """
    try:
        return _convert(schema) if schema.get("type") == "object" else None
    except _NotPortable:
        return None


def _convert(node: Any) -> dict[str, Any]:
    if not isinstance(node, Mapping) or not _OPEN.isdisjoint(node):
        raise _NotPortable
    if "$ref" in node:
        return {"$ref": node["$ref"]}
    if "allOf" in node:
        if len(node["allOf"]) > 1:
            raise _NotPortable
        return _convert(node["allOf"][0])
    strict: dict[str, Any] = {}
    bounds = []
    for word, value in node.items():
        if word in _KEPT:
            strict[word] = value
        elif word in ("properties", "$defs", "definitions"):
            strict[word] = {name: _convert(part) for name, part in value.items()}
        elif word in ("anyOf", "oneOf"):
            strict["anyOf"] = [_convert(part) for part in value]
        elif word == "items":
            strict[word] = _convert(value)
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
