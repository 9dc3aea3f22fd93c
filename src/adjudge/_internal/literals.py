"""Read the list or object that a piece of text spells, in JSON or as Python prints it."""

from __future__ import annotations

import ast
import json
import re
from functools import lru_cache
from typing import Any

from adjudge._internal.values import as_text
from adjudge.errors import InputError

MAX_DEPTH = 100
_TOO_DEEP = f"Lists and objects may be nested at most {MAX_DEPTH} deep."

_ITEM = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|\d++(?![.\d])"""
_FLAT_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})(?:\s*+,\s*+|\s++|(?=\])))*+\]")
_OPENS_LIST = re.compile(r"""\[\s*(?:\{\s*)?['"]""")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same for `actual_output`, `Actual Output` and `actualOutput`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def check_depth(value: Any) -> Any:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            item
            for parent in level
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, (dict, list))
        ]
        if not level:
            return value
    raise InputError(_TOO_DEEP)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The key {key!r} appears twice in one object.")
        found[key] = value
    return found


_decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def parse_json(text: str) -> Any:
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def parse_cell(value: Any) -> Any:
    """The list or object that JSON or Python text spells. Anything else comes back as it is."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")):
        return value
    as_text("cell", text)  # Refuses an oversized one before it is parsed.
    try:
        return check_depth(parse_json(text))
    except json.JSONDecodeError:
        pass
    try:
        if _FLAT_LIST.fullmatch(text):  # numpy leaves out commas, and Python would join the items.
            return [x if x.isdigit() else ast.literal_eval(x) for x in re.findall(_ITEM, text)]
        if isinstance(parsed := ast.literal_eval(text), list | dict):
            return check_depth(parsed)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        if _OPENS_LIST.match(text):
            raise InputError('This list is broken or cut short. Write it as ["a", "b"].') from None
    return value


def parse_names(value: Any) -> Any:
    """Like `parse_cell`, and words with commas, semicolons or bars between them are a list."""
    value = parse_cell(value)
    if isinstance(value, str):
        names = [name.strip() for name in re.split(r"[,;|\n]", value.strip().strip("[]"))]
        if not any(" " in name for name in names):
            return [name for name in names if name]
    return value


def parse_object(value: Any) -> dict[str, Any]:
    if not isinstance(parsed := parse_cell(value), dict):
        raise InputError(f"Expected a JSON object, not {value!r:.60}.")
    return parsed
