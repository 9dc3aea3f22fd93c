"""Find the JSON in a reply: strictly first, then among prose, fences and thinking."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from adjudge.models.chat import TruncatedError

_THINKING = r"think|thinking|thought|reasoning"
_THINKING_OPENS = re.compile(rf"<(?:{_THINKING})>", re.IGNORECASE)
_THINKING_CLOSES = re.compile(rf"</(?:{_THINKING})>", re.IGNORECASE)
_LANDMARK = re.compile(
    rf"""(?P<json>(?:\[\s*+)?\{{\s*+(?:["']|\w++\s*+:))|<(?P<close>/)?(?:{_THINKING})>""",
    re.IGNORECASE,
)
_STRING = r""""(?>(?:[^"\\]++|\\.)*)"|'(?>(?:[^'\\]++|\\.)*)'"""
_STRUCTURE = re.compile(rf"""{_STRING}|[\[\]{{}}"']""", re.DOTALL)
_MENDABLE = re.compile(
    rf"(?P<string>{_STRING})|(?P<key>\b\w++)(?=\s*+:)|,(?=\s*+[\]}}])", re.DOTALL
)
_ESCAPE = re.compile(r"""(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\'|[\\"]""")


class ExtractedJson(NamedTuple):
    value: Any
    """`None` if the text is not valid JSON."""
    start: int
    end: int


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("a key is repeated")
    return value


_decoder = json.JSONDecoder(object_pairs_hook=_unique, strict=False)


def find_json(text: str) -> list[ExtractedJson]:
    """Each outermost JSON value that follows any thinking. Nothing unclosed is ever closed."""
    if (value := _decode(text)) is not None:
        return [ExtractedJson(value, 0, len(text))]
    found: list[ExtractedJson] = []
    position = 0
    while mark := _LANDMARK.search(text, position):
        if mark["json"]:
            position = _end(text, mark.start())
            source = _MENDABLE.sub(_mend, text[mark.start() : position])
            found.append(ExtractedJson(_decode(source), mark.start(), position))
        elif mark["close"]:  # Some chat templates open the thinking themselves.
            found, position = [], mark.end()
        else:
            position = _after_thinking(text, mark.end())
    return found


def without_thinking(text: str) -> str:
    """A written reply, less any thinking that it opens with."""
    opening = _THINKING_OPENS.match(words := text.lstrip())
    return words[_after_thinking(words, opening.end()) :].strip() if opening else text


def _after_thinking(text: str, start: int) -> int:
    if close := _THINKING_CLOSES.search(text, start):
        return close.end()
    raise TruncatedError("The reply stops while the judge is still thinking.")


def _decode(text: str) -> Any:
    try:
        return _decoder.decode(text)
    except (ValueError, RecursionError):
        return None


def _end(text: str, start: int) -> int:
    """Where the value closes, or failing that, where the thinking or the text does."""
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        if token[0] in ("'", '"'):
            break
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 0:
            return token.end()
    close = _THINKING_CLOSES.search(text, start)
    return close.start() if close else len(text)


def _mend(match: re.Match[str]) -> str:
    """Mend single quotes, stray backslashes, bare keys and trailing commas. No text changes."""
    if match["string"]:
        inner = match[0][1:-1]
        return (
            '"'
            + _ESCAPE.sub(lambda m: m[1] or ("'" if m[0] == "\\'" else "\\" + m[0]), inner)
            + '"'
        )
    return f'"{match["key"]}"' if match["key"] else ""
