"""Read the list or object that a piece of text spells, in JSON or as Python prints it."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from adjudge._internal.values import as_text
from adjudge.errors import InputError

MAX_DEPTH = 100
_TOO_DEEP = f"Lists and objects may be nested at most {MAX_DEPTH} deep."

_ITEM = r"""'(?>(?:[^'\\]++|\\.)*)'|"(?>(?:[^"\\]++|\\.)*)"|\d++(?:\.0*+)?(?![.\d])"""
_FLAT_LIST = re.compile(rf"\[\s*+(?>(?:(?:{_ITEM})(?:\s*+,\s*+|\s++|(?=\])))*)\]")
_OPENS_LIST = re.compile(r"""\[\s*(?:[{\[]\s*)?['"]|\[(?:\w+\(\w+=|np\.\w+\()""")
_CURLY_LIST = re.compile(r"\[\s*+(?:\{\s*+)?[“‘„”].*\]", re.DOTALL)
_CURLY_QUOTE = re.compile(r"(?<=[\[{,:])\s*+[“‘„”]|[”’“](?=\s*+[\]},:])")
QUOTED = (
    r""""(?>(?:[^"]++|"")+)"|["“”„«»][^"“”„«»]++["“”„«»]"""
    r"|['‘’](?>(?:[^'‘’]++|(?<=\w)['’](?=\w))+)['‘’]"
)
"""A text in straight or curly quotes. It may hold an apostrophe, or a doubled double quote."""
_NUMPY = re.compile(r"(?:np|numpy)\.\w+|array|tensor")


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
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"The key {key!r} appears twice in one object.")
    return found


_decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def parse_json(text: str) -> Any:
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def parse_cell(value: Any) -> Any:
    """The list or object that JSON or Python text spells. Anything else comes back as it is."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{", "array([")):
        return value
    as_text("cell", text)  # Refuses an oversized one before it is parsed.
    try:
        return check_depth(parse_json(text))
    except json.JSONDecodeError:
        pass
    if _CURLY_LIST.fullmatch(text):  # A word processor or a phone changed the quotes.
        return parse_cell(_CURLY_QUOTE.sub('"', text))
    try:
        with warnings.catch_warnings(action="ignore"):  # About unknown escapes, which are kept.
            parsed = _printed(text)
        if isinstance(parsed, list | dict):
            return check_depth(parsed)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        if _OPENS_LIST.match(text):
            raise InputError('This list is broken or cut short. Write it as ["a", "b"].') from None
    return value


def _printed(text: str) -> Any:
    """The value that Python or numpy prints as this text. Nothing in it is run."""
    if _FLAT_LIST.fullmatch(text):  # numpy leaves out commas, and Python would join the items.
        return [x if x[0].isdigit() else ast.literal_eval(x) for x in re.findall(_ITEM, text)]
    if _FLAT_LIST.fullmatch(text[1:-1]):
        return [_printed(text[1:-1])]
    return _value(ast.parse(text, mode="eval").body)


def _value(node: ast.expr | None) -> Any:
    """A literal, where `np.int64(3)` is 3 and `Document(id=3)` is an object with a `type`."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {_value(key): _value(item) for key, item in zip(keys, values, strict=True)}
        case ast.Call(function, [argument]) if _NUMPY.fullmatch(ast.unparse(function)):
            return _value(argument)
        case ast.Call(ast.Name(name), [], keywords) if keywords:
            return {"type": name} | {word.arg: _value(word.value) for word in keywords}
        case ast.Call(ast.Name("UUID" | "ObjectId"), [ast.Constant(str(text))]):
            return text
        case ast.Call(ast.Attribute() | ast.Name("Decimal" | "Timestamp")):
            return ast.unparse(node)
        case ast.Name("nan"):
            return None
        case ast.Constant(str() | int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not a literal")


def unquote(text: str) -> str:
    """The text without the quotes around it, if it has any."""
    if not re.fullmatch(QUOTED, text):
        return text
    return text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]


def split_names(text: str) -> list[str]:
    """The pieces between commas, semicolons, bars and line breaks."""
    text = text.strip()
    inner = text[1:-1] if text[:1] + text[-1:] in ("[]", "()", "{}") else text
    pieces = (piece.strip().strip("'\"") for piece in re.split(r"[,;|\n]", inner))
    return [piece for piece in pieces if piece]


def parse_names(value: Any) -> Any:
    """Like `parse_cell`, and words with commas, semicolons or bars between them are a list."""
    value = parse_cell(value)
    if isinstance(value, str) and not any(" " in name for name in split_names(value)):
        return split_names(value)
    return value


def parse_share(value: str | float) -> float:
    """A share from 0 to 1, written as `0.8`, `80%` or `4/5`."""
    with suppress(ArithmeticError):
        part, _, whole = str(value).replace("%", "/100").partition("/")
        if 0 <= (share := float(Decimal(part) / Decimal(whole or 1))) <= 1:
            return share
    raise InputError(f"{value} is not a share from 0 to 1. Write it as in 0.8 or 80%.")


def parse_object(value: Any) -> dict[str, Any]:
    if not isinstance(parsed := parse_cell(value), dict):
        raise InputError(f"Expected a JSON object, not {value!r:.60}.")
    return parsed
