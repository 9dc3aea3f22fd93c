"""The shapes of replies, as JSON schemas."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from adjudge.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

# Where a server enforces these bounds, they stop a small model that is repeating itself.
_QUOTE = {"type": "string", "maxLength": 160}
_REASON = {"type": "string", "maxLength": 500}


class Schema(dict[str, Any]):
    """A JSON schema that can also be had as a pydantic class, which users' judges expect."""

    source: type[BaseModel] | None = None
    """The class that it was made from. Without one, the prompt spells the shape out."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict, because a class defined in a function can't be pickled."""
        return dict, (dict(self),)

    @cached_property
    def text(self) -> str:
        """As JSON, which keys whatever is worked out from it. A schema is never changed."""
        return json.dumps(self)

    def as_class(self) -> type[BaseModel]:
        return self.source or _as_class(self.text)


def schema_text(schema: Mapping[str, Any]) -> str:
    return schema.text if isinstance(schema, Schema) else json.dumps(dict(schema))


@lru_cache(maxsize=256)
def _as_class(text: str) -> Any:
    schema = json.loads(text)
    return _to_type(schema, schema.get("$defs", {}), "Reply")


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@lru_cache(maxsize=1024)
def check_schema(count: int, labels: tuple[str, ...], quoted: bool) -> Schema:
    """A required property for each item, so that no verdict can be left out."""
    verdict = {"type": "string", "enum": list(labels)}
    entry = _object(
        {**({"quote": _QUOTE} if quoted else {}), "reason": _REASON, "verdict": verdict}
    )
    items = {str(number): {"$ref": "#/$defs/item"} for number in range(1, count + 1)}
    return Schema({"$defs": {"item": entry}, **_object(items)})


def as_verdict_list(schema: Mapping[str, Any], *, over: int) -> Schema | None:
    """A check's schema in a form that is the same for any count, if it has `over` so many items."""
    if len(schema.get("properties", ())) <= over or "item" not in schema.get("$defs", ()):
        return None
    entry = _object({"id": {"type": "integer"}, **schema["$defs"]["item"]["properties"]})
    return Schema(_object({"verdicts": {"type": "array", "items": entry}}))


@lru_cache(maxsize=64)
def rate_schema(low: int, high: int) -> Schema:
    if not 0 < high - low <= 100:
        raise InputError(f"A scale must rise by 1 to 100 points, and {low} to {high} does not.")
    score = {"type": "integer", "enum": list(range(low, high + 1))}
    return Schema(_object({"reason": _REASON, "score": score}))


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


def _to_type(node: Mapping[str, Any], definitions: Mapping[str, Any], name: str) -> Any:
    """Covers the schemas of checks and ratings only."""
    from pydantic import create_model

    if "enum" in node:
        return Literal[tuple(node["enum"])]
    if "properties" not in node:
        return str
    item = _to_type(definitions["item"], {}, "Item") if definitions else None
    fields: dict[str, Any] = {
        key: (item or _to_type(value, {}, key), ...) for key, value in node["properties"].items()
    }
    return create_model(name, **fields)
