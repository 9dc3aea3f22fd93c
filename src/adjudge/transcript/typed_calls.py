"""Tool calls as a person types them in a cell: `find(city="Oslo"), book`."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Any

from adjudge.errors import InputError
from adjudge.test_case import ToolCall

_DATA = re.compile(r"""\{|array\(\[|\[\s*+[A-Z{\['"“‘„]""")
"""The start of JSON, or of a printed list of objects."""
_ARGUMENTS = re.compile(r"""\w\(|\(\s*+['"“‘„]|[={]""")
_PIECE = re.compile(
    r"""
    "(?>(?:[^"\\]++|\\.)*)"? | '(?>(?:[^'\\]++|\\.)*)'?
    | [“‘„”](?P<quoted>[^“‘„]*?)[”’“](?=\s*+[,:)\]}])
    | (?P<bar>\|)
    | (?=\S)(?P<word>[^|,;=:(){}\[\]'"“”‘’„\n]++)(?P<keyword>=)?
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*+)(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?")
_CONSTANTS = {"true": "True", "false": "False", "null": "None", "none": "None"}


def typed_calls(text: Any) -> list[ToolCall] | None:
    """The calls that a text spells with their arguments, or `None` for any other value."""
    if not isinstance(text, str) or _DATA.match(text := text.strip()):
        return None
    if not _ARGUMENTS.search(text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # About unknown escapes, which are kept.
            lines = ast.parse(re.sub(r"\n\s++", "\n", _PIECE.sub(_as_python, text))).body
        nodes = [line.value for line in lines]  # type: ignore[attr-defined]
        return [_call(call) for node in nodes for call in getattr(node, "elts", [node])]
    except (SyntaxError, ValueError, TypeError, AttributeError, MemoryError, RecursionError):
        raise InputError(
            f"Can't read {text!r:.80} as tool calls. Name each argument and quote its text, as in "
            "book(pet='Milo', urgent=True), with commas between calls. A name alone accepts any "
            "arguments."
        ) from None


def _as_python(piece: re.Match[str]) -> str:
    """Bare words become strings, and a keyword gets a suffix, since it may be one like `from`."""
    if piece["bar"]:
        return ";"
    if piece["word"] is None:
        return piece[0] if piece["quoted"] is None else repr(piece["quoted"])
    word = piece["word"].strip()
    if piece["keyword"]:
        return f"{word}_="
    if not re.search(r"\w", word):
        raise ValueError("A placeholder such as ... is no value.")
    return word if _NUMBER.fullmatch(word) else _CONSTANTS.get(word.lower(), f"({word!r})")


def _call(node: Any) -> ToolCall:
    [name] = ast.literal_eval(getattr(node, "func", node)).split()
    if not isinstance(node, ast.Call):
        return ToolCall(name)
    given = {word.arg[:-1]: ast.literal_eval(word.value) for word in node.keywords if word.arg}
    for argument in node.args:  # Only a dict names its values.
        given = {**ast.literal_eval(argument), **given}
    return ToolCall(name, input_parameters=given)
