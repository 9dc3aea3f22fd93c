from typing import Annotated, Any, Literal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, create_model
from standin import fill

from adjudge.models.providers.schema import portable

ALLOWED = {"type", "enum", "description", "anyOf", "items", "$ref"}
ALLOWED |= {"properties", "required", "additionalProperties", "$defs"}


def model_of(kind):
    return create_model("Holder", title=(kind, ...), default=(int, 3))


kinds = st.recursive(
    st.sampled_from([str, bool, Literal["a"], Literal[1, 2], Annotated[float, Field(ge=0, le=1)]]),
    lambda inner: (
        inner.map(lambda kind: list[kind])
        | inner.map(lambda kind: kind | None)
        | inner.map(model_of)
    ),
    max_leaves=4,
)


def nodes(node):
    yield node
    named = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for child in [*named, *node.get("anyOf", ()), *filter(None, [node.get("items")])]:
        yield from nodes(child)


@given(kinds)
def test_a_pydantic_schema_becomes_strict_and_still_fits(kind):
    model = model_of(kind)
    strict = portable(model.model_json_schema())
    for node in nodes(strict):
        assert node.keys() <= ALLOWED
        if node.get("type") == "object":
            assert node["required"] == ["title", "default"]
            assert node["additionalProperties"] is False
    jsonschema.validate(fill(strict), strict)
    model.model_validate(fill(strict))


def test_bounds_are_put_into_words():
    class Share(BaseModel):
        value: float = Field(le=1, description="A share.")

    converted = portable(Share.model_json_schema())["properties"]["value"]
    assert converted == {"type": "number", "description": "A share. (maximum: 1)"}


@pytest.mark.parametrize("kind", [dict, dict[str, int], Any, list[Any], tuple[int, str]])
def test_a_schema_that_would_lose_meaning_is_not_converted(kind):
    assert portable(model_of(kind).model_json_schema()) is None
