"""JSON schemas for ratings and written replies. Those of checks are in `forms.py`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from adjudge.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

REASON = {"type": "string", "maxLength": 500}
"""Where a server enforces the bound, it stops a small model that is repeating itself."""


class Schema(dict[str, Any]):
    """A JSON schema that can also be had as a pydantic class, which users' judges expect."""

    source: type[BaseModel] | None = None
    """The class that it was made from. Checks and ratings have none."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict, because a class defined in a function can't be pickled."""
        return dict, (dict(self),)

    @cached_property
    def text(self) -> str:
        """As JSON, which keys whatever is worked out from it. A schema is never changed."""
        return json.dumps(self)

    def as_class(self) -> type[BaseModel]:
        """The class that it was made from, or else that of a rating."""
        return self.source or _rating_class(tuple(self["properties"]["score"]["enum"]))


def schema_text(schema: Mapping[str, Any]) -> str:
    return schema.text if isinstance(schema, Schema) else json.dumps(dict(schema))


def closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    """An object with all these properties and no others, as strict schemas require."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@lru_cache(maxsize=64)
def rate_schema(low: int, high: int) -> Schema:
    if not 0 < high - low <= 100:
        raise InputError(f"A scale must rise by 1 to 100 points, and {low} to {high} does not.")
    score = {"type": "integer", "enum": list(range(low, high + 1))}
    return Schema(closed_object({"reason": REASON, "score": score}))


@lru_cache(maxsize=256)
def write_schema(source: type[BaseModel]) -> Schema:
    if not hasattr(source, "model_json_schema"):
        raise InputError(f"`schema` must be a pydantic model class, not {source!r}.")
    schema = Schema(source.model_json_schema())
    schema.source = source
    return schema


def example(node: Mapping[str, Any], text: str, root: Mapping[str, Any] | None = None) -> Any:
    """A plain value of a schema, with `text` for each string, to stand in for a reply."""
    root = root or node
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        others = {key: value for key, value in root["$defs"].items() if key != name}
        known = name in root["$defs"]  # A definition that holds itself ends here.
        return example(root["$defs"][name], text, {"$defs": others}) if known else None
    if choices := node.get("anyOf") or node.get("oneOf"):
        return example(choices[0], text, root)
    if "enum" in node or "const" in node:
        return node["enum"][0] if "enum" in node else node["const"]
    if node.get("type") == "object":
        return {key: example(part, text, root) for key, part in node.get("properties", {}).items()}
    if node.get("type") == "array":
        item = example(node.get("items", {}), text, root)
        return [] if item is None else [item] * node.get("minItems", node.get("maxItems", 3))
    number = node.get("minimum", min(1, node.get("maximum", 1)))
    plain = {"string": text, "integer": number, "number": number, "boolean": True}
    return plain.get(node.get("type", ""))


@lru_cache(maxsize=64)
def _rating_class(points: tuple[int, ...]) -> type[BaseModel]:
    from pydantic import create_model

    score: Any = (Literal[points], ...)
    return create_model("Reply", reason=(str, ...), score=score)
