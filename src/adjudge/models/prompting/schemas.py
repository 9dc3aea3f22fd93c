"""The shapes of replies, as JSON schemas."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from adjudge.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

# Where a server enforces these bounds, they stop a small model that is repeating itself.
_REASON = {"type": "string", "maxLength": 500}
_LINE = {"type": "integer"}
_MOST_LISTED_LINES = 500


class Schema(dict[str, Any]):
    """A JSON schema that can also be had as a pydantic class, which users' judges expect."""

    source: type[BaseModel] | None = None
    """The class that it was made from. Without one, the prompt spells the shape out."""
    bounded: Schema | None = None
    """The same with only the context's own line numbers, so that a small model can't invent one.

    It is for self-hosted servers. A provider would bill it, and compile it anew for each case.
    """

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


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@lru_cache(maxsize=1024)
def check_schema(count: int, labels: tuple[str, ...], lines: int, brief: bool) -> Schema:
    """A required property for each item, so that no verdict can be left out.

    Args:
        count: How many items there are.
        labels: The verdicts.
        lines: How many lines the context has, if each verdict names one. Else 0.
        brief: An entry may also be a bare label or, with lines, `{label: line}`. Every label may,
            so that a judge which has begun a brief entry is never forced to pass the item.
    """
    schema = Schema(_check_schema(count, labels, _LINE if lines else None, brief))
    if 0 < lines <= _MOST_LISTED_LINES:
        line = {**_LINE, "enum": list(range(lines + 1))}
        schema.bounded = Schema(_check_schema(count, labels, line, brief))
    return schema


def _check_schema(
    count: int, labels: Sequence[str], line: Mapping[str, Any] | None, brief: bool
) -> dict[str, Any]:
    verdict = {"type": "string", "enum": list(labels)}
    full = _object({**({"line": line} if line else {}), "reason": _REASON, "verdict": verdict})
    definitions = {"item": full}
    if brief:
        forms = [_object({label: line}) for label in labels] if line else [verdict]
        definitions["entry"] = {"anyOf": [{"$ref": "#/$defs/item"}, *forms]}
    entry = {"$ref": "#/$defs/entry" if brief else "#/$defs/item"}
    items = {str(number): entry for number in range(1, count + 1)}
    return {"$defs": definitions, **_object(items)}


def in_full(entry: str | Mapping[str, Any], labels: Collection[str]) -> Mapping[str, Any]:
    """A check's entry in its full form, or a `ValueError` if it says anything twice."""
    if isinstance(entry, str):
        return {"verdict": entry}
    if not (named := [label for label in labels if label in entry]):
        return entry
    [label, *others] = named
    if others or "verdict" in entry or "line" in entry:
        raise ValueError("gives an item two verdicts or two lines")
    return {**entry, "verdict": label, "line": entry[label]}


def as_verdict_list(schema: Mapping[str, Any], *, over: float) -> Schema | None:
    """A check's schema in a form that is the same for any count, if it has `over` so many items."""
    if len(schema.get("properties", ())) <= over or "item" not in schema.get("$defs", ()):
        return None
    brief = schema["$defs"].get("entry", {}).get("anyOf", [])[1:]
    forms = [
        _object({"id": {"type": "integer"}, **form.get("properties", {"verdict": form})})
        for form in (schema["$defs"]["item"], *brief)
    ]
    entry = {"anyOf": forms} if brief else forms[0]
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


@lru_cache(maxsize=256)
def _as_class(text: str) -> Any:
    """Covers the schemas of checks and ratings only."""
    from pydantic import create_model

    schema = json.loads(text)
    if "$defs" not in schema:
        return create_model("Reply", **_typed(schema))
    entry: Any = (_entry_class(schema["$defs"]["item"]), ...)
    return create_model("Reply", **dict.fromkeys(schema["properties"], entry))


def _entry_class(full: Mapping[str, Any]) -> Any:
    """It shows the full form alone, since some libraries refuse unions, but reads any entry."""
    from pydantic import create_model, model_validator
    from pydantic.json_schema import SkipJsonSchema

    fields, labels = _typed(full), full["properties"]["verdict"]["enum"]
    if "line" in fields:
        fields["quote"] = (SkipJsonSchema[str], "")

    def filled(entry: Any) -> Any:
        readable = isinstance(entry, str | dict)
        return {"line": 0, "reason": "", **in_full(entry, labels)} if readable else entry

    validators: dict[str, Any] = {"filled": model_validator(mode="before")(filled)}
    return create_model("Item", __validators__=validators, **fields)


def _typed(node: Mapping[str, Any]) -> dict[str, Any]:
    """An object's properties, as the required fields of a pydantic class."""
    from pydantic import StrictInt

    plain = {"string": str, "integer": StrictInt}
    return {
        name: (Literal[tuple(part["enum"])] if "enum" in part else plain[part["type"]], ...)
        for name, part in node["properties"].items()
    }
