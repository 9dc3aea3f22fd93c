"""Turn what users put in a case's fields into text and lists, within the stated limits."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, TypeVar

from adjudge.errors import InputError
from adjudge.images import MLLMImage

MAX_TEXT = 10_000_000
MAX_ITEMS = 10_000

R = TypeVar("R")


def native(value: Any) -> Any:
    """A numpy array or number as Python's own, and anything else as it is."""
    if type(value).__module__ != "numpy" or not hasattr(value, "tolist"):
        return value
    if value.dtype.kind in "mM":  # Times, as text.
        return None if value.ndim == 0 and value != value else value.astype(str).tolist()
    return value.tolist()


def is_gap(value: Any) -> bool:
    """Whether it is `None`, or one of pandas's marks for a missing value."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def plain(value: Any) -> Any:
    """A `default` for `json.dumps`: records as objects, and anything else as its text."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        pairs = ((item.name, getattr(value, item.name)) for item in dataclasses.fields(value))
        return {name: item for name, item in pairs if item is not None}
    if isinstance(value, type):
        return getattr(value, "model_json_schema", lambda: value.__name__)()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    # The text of an array or a frame would leave out its middle.
    if type(own := native(value)) is not type(value):
        return own
    if hasattr(value, "iloc"):
        return from_pandas(value, "split")
    return value.value if isinstance(value, Enum) else str(value)


def from_pandas(table: Any, orient: str) -> Any:
    """A frame or series as JSON data, with lists for arrays and null for each kind of gap."""
    return json.loads(
        table.to_json(orient=orient, date_format="iso", double_precision=15, default_handler=str)
    )


def to_text(value: Any) -> str:
    """Text as it is, and structured data as real JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=plain)


def is_text_list(value: Any) -> bool:
    """Whether it is a list of texts, perhaps with numbers among them."""
    if not isinstance(value := native(value), list | tuple):
        return False
    scalars = all(isinstance(item, str | int | float) for item in value)
    return scalars and any(isinstance(item, str) for item in value)


def as_text(name: str, value: Any) -> str | None:
    if value is None or (type(value) is not str and is_gap(value := native(value))):
        return None
    text = value if type(value) is str else _written_out(name, value)
    if len(text) > MAX_TEXT:
        raise InputError(f"`{name}` has {len(text):,} characters; the limit is {MAX_TEXT:,}.")
    if not text.isascii():  # Half a surrogate pair can't be sent or stored.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _written_out(name: str, value: Any) -> str:
    if isinstance(value, MLLMImage):
        return str(value)
    if isinstance(value, list) and any(isinstance(part, MLLMImage) for part in value):
        return "\n".join(map(str, value))
    if hasattr(value, "response_metadata") and isinstance(value.content, str):  # LangChain's reply
        return value.content
    if hasattr(value, "get_content") and isinstance(text := value.get_content(), str):
        return text  # LlamaIndex's node
    if not isinstance(value, str | int | float | Mapping | list | tuple) and not (
        dataclasses.is_dataclass(value) or hasattr(value, "model_dump")
    ):
        raise InputError(f"`{name}` must be text or JSON data, not {type(value).__name__}.")
    return to_text(value)


def as_list(name: str, value: Any) -> list[Any]:
    """The items of a collection. A text or a record alone is a list of one."""
    if type(value) is list and len(value) <= MAX_ITEMS and set(map(type, value)) <= {str}:
        return value.copy()  # Nearly always, and nothing below would change it.
    record = hasattr(value, "model_dump") or hasattr(value, "toDict")  # pydantic's or DSPy's
    single = record or isinstance(value, str | bytes | Mapping)
    items = list(map(native, value)) if isinstance(value, Iterable) and not single else [value]
    if isinstance(value, set | frozenset):
        if name == "retrieved_ids":
            raise InputError("`retrieved_ids` is a ranking, so it must be a list, not a set.")
        items.sort(key=str)
    elif len(items) == 1 and isinstance(items[0], list):  # A vector store's answer to one query.
        items = items[0] if all(isinstance(item, str | int) for item in items[0]) else items
    if name in ("retrieved_ids", "expected_ids"):
        if any(isinstance(item, list) for item in items):
            raise InputError(f"`{name}` holds lists. Give the ids of one query.")
        # pandas turns a column of whole numbers into floats if it has a gap.
        items = [int(i) if isinstance(i, float) and i.is_integer() else i for i in items]
    if len(items) > MAX_ITEMS:
        raise InputError(f"`{name}` has {len(items):,} items; the limit is {MAX_ITEMS:,}.")
    return items


def as_texts(name: str, value: Any) -> list[str] | None:
    """A list of texts. One text alone is a list of one, never a list of its letters."""
    if value is None or is_gap(value := native(value)):
        return None
    return [as_text(name, _page_content(item)) or "" for item in as_list(name, value)]


def _page_content(item: Any) -> Any:
    """The text of LangChain's document, which a search may give in a pair with its score."""
    document = item[0] if isinstance(item, tuple) and len(item) == 2 else item
    return getattr(document, "page_content", item)


def as_record(name: str, value: Any, kind: type[R]) -> R:
    """A `kind`, from one, from a mapping, or from another library's object with its fields."""
    if isinstance(value, kind):
        return value
    if not isinstance(value, Mapping):
        names = [item.name for item in dataclasses.fields(kind)]  # type: ignore[arg-type]
        value = {name: getattr(value, name) for name in names if hasattr(value, name)}
    try:
        return kind(**value)
    except TypeError as error:
        cause = str(error).partition("() ")[2] or error
        raise InputError(f"`{name}` is not a valid {kind.__name__}: {cause}.") from None


def as_records(name: str, value: Any, kind: type[R]) -> list[R] | None:
    if value is None or is_gap(value := native(value)):
        return None
    return [as_record(name, item, kind) for item in as_list(name, value)]
