"""The one rule for what a secret is, and how it is kept out of whatever is shown or stored.

A secret is known by its name (`api_key`), its place (a URL's password) or its shape (`sk-...`).
Once known, it is hidden wherever else it stands.
"""

from __future__ import annotations

import copy
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cache, lru_cache
from types import ModuleType
from typing import Any, TypeVar

from adjudge._internal.values import plain

T = TypeVar("T")

HIDDEN = "[hidden]"
_SHORTEST = 8
"""A shorter value, such as a local server's key `none`, would match ordinary text."""
_SHORTEST_GUESSED = 12
_MAX_KNOWN = 500
_MAX_DEPTH = 100

_PASSWORD_NAME = re.compile(r"(pass(word|wd|phrase)|secret)s?$", re.I)
_CERTAIN_NAME = re.compile(
    rf"{_PASSWORD_NAME.pattern}|(api|access|secret|private|subscription)[ _-]?keys?$"
    r"|(?<!per_)(?<![eb]os_)(?<!pad_)(?<!page_)token$|(credential|cookie)s?$|authorization$",
    re.I,
)
_LIKELY_NAME = re.compile(
    r"(^|[_.-])(key|auth|sig|signature)$|(?-i:[a-z]Key$)|secret|passw|creden", re.I
)
_WORDS = re.compile(r"[a-z]{1,15}([_.][a-z]{1,15})*|[^a-z]*|.*\.[a-z]{2,4}|.*\s.*", re.I | re.S)
"""A word, a variable, a number, a file's name or a sentence, and so no key."""

_HINTS = ("key", "token", "secret", "passw", "passp", "auth", "sig", "cookie", "creden")
_ASSIGNMENT = re.compile(
    r"""(?P<query>[?&])?(?<![\w-])(?P<name>[\w-]{1,64}+)\\?["']? ?[:=] ?b?\\?(?P<quote>["'])?"""
    r"(?:(?:Bearer|Basic|Token) )?"
)
_VALUE = re.compile(r"""[^\s"'`\\&,;<>(){}\[\]]{1,4096}(?<![.:])""")
_PREFIXES = ("sk-", "xai-", "gsk_", "AIza", "ghp_", "github_pat_", "xoxb-")
_SHAPE_HINTS = (*_PREFIXES, "hf_", "AKIA", "Bearer ", "@")
_SHAPE = re.compile(
    rf"\b((?:{'|'.join(_PREFIXES)})[\w-]{{16,}}|hf_[^\W_]{{16,}}|AKIA[0-9A-Z]{{16}})"
    r"|\bBearer ([\w.~+/=-]{16,})|://[^\s/:@]{0,256}:([^\s/@]{1,256})@"
)
_AT_OFFSETS = ("test_case", "evidence")
"""Fields whose text must keep its length, since evidence points into it."""


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    """Whether a field, option, header or variable of this name may hold a secret."""
    return bool(_CERTAIN_NAME.search(name) or _LIKELY_NAME.search(name))


def holds_secret(name: str, value: object) -> bool:
    """Whether this value is one. `api_key` always is, and `sort_key` only if it looks it."""
    if value is None or isinstance(value, bool) or not is_secret(name):
        return False
    if isinstance(value, int | float):
        return bool(_PASSWORD_NAME.search(name))
    if _CERTAIN_NAME.search(name):
        return not isinstance(value, str) or value != ""
    if isinstance(value, tuple):  # As in `auth=(user, password)`.
        return name.lower().endswith("auth")
    return isinstance(value, str) and _looks_like_key(value, _SHORTEST_GUESSED)


def _looks_like_key(value: str, shortest: int = _SHORTEST) -> bool:
    return len(value) >= shortest and not _WORDS.fullmatch(value)


def _places(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each secret that the text itself gives away."""
    if any(map(text.__contains__, _SHAPE_HINTS)):
        yield from (match.span(match.lastindex or 0) for match in _SHAPE.finditer(text))
    if not (("=" in text or ":" in text) and any(map(text.lower().__contains__, _HINTS))):
        return
    for match in _ASSIGNMENT.finditer(text):
        if is_secret(name := match["name"]) and (value := _VALUE.match(text, match.end())):
            if not _CERTAIN_NAME.search(name):
                word = value[0] if match["query"] else value[0].replace("-", "_")
                found = _looks_like_key(word, _SHORTEST if match["query"] else _SHORTEST_GUESSED)
            elif match["query"] or match["quote"]:
                found = not value[0].lower().startswith("your")  # As documentation writes it.
            else:
                found = _looks_like_key(value[0])
            if found:
                yield value.span()


class Secrets:
    """Hides secrets, and remembers each one that it meets.

    Args:
        known: Start from what these know. By default, from the environment's secrets.
    """

    def __init__(self, known: Secrets | None = None) -> None:
        self._known: list[str] = list(known._known) if known else []
        for name in () if known else filter(is_secret, os.environ):
            self.learn(os.environ[name])

    def learn(self, value: object) -> None:
        """Hide this value from now on, unless it could be ordinary text, as `postgres` is."""
        if not isinstance(value, str) or len(self._known) >= _MAX_KNOWN:
            return
        value = value.strip().removeprefix("Bearer ")
        ordinary = len(value) < _SHORTEST or (value.isalpha() and len(value) <= 15)
        if not ordinary and value not in self._known and not value.startswith(HIDDEN):
            self._known.append(value)
            self._known.sort(key=len, reverse=True)  # One may be a part of another.

    def learn_from(self, holder: object, depth: int = 3) -> None:
        """Learn the secrets among an object's attributes, such as a judge's `api_key`."""
        if isinstance(holder, type | ModuleType):
            return
        for name, value in tuple(getattr(holder, "__dict__", {}).items()):
            if isinstance(value, str):
                if holds_secret(name, value):
                    self.learn(value)
            elif depth > 1:
                self.learn_from(value, depth - 1)

    def text(self, text: str, keep_length: bool = False) -> str:
        """The text with `[hidden]` for each secret, padded with stars to keep its length."""

        def mask(length: int) -> str:
            return HIDDEN.ljust(length, "*")[:length] if keep_length else HIDDEN

        if len(text) < _SHORTEST:
            return text
        if places := sorted(_places(text)):
            pieces, done = [], 0
            for start, end in places:
                if start >= done:
                    self.learn(text[start:end])
                    pieces += [text[done:start], mask(end - start)]
                    done = end
            text = "".join([*pieces, text[done:]])
        for secret in self._known:
            if secret in text:
                text = text.replace(secret, mask(len(secret)))
        return text

    def data(self, value: T) -> T:
        """A record or JSON data without its secrets. Only the parts that held one are copies."""
        known = len(self._known)
        hidden: T = self._walk(value, False, ())
        # What was learned late may also stand in an earlier part.
        return hidden if len(self._known) == known else self._walk(hidden, False, ())

    def _walk(self, value: Any, keep_length: bool, above: tuple[int, ...]) -> Any:
        if isinstance(value, str):
            hidden = self.text(value, keep_length)
            return value if hidden == value else hidden
        if value is None or isinstance(value, int | float | Enum | type):
            return value
        if id(value) in above or len(above) > _MAX_DEPTH:
            return value
        above = (*above, id(value))
        if isinstance(value, list | tuple | set | frozenset):
            items = [self._walk(item, keep_length, above) for item in value]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return tuple(items) if isinstance(value, tuple) else items
        if isinstance(value, Mapping):
            entries = {key: self._entry(key, one, keep_length, above) for key, one in value.items()}
            return value if all(entries[key] is one for key, one in value.items()) else entries
        if (names := _own_fields(value.__class__)) is not None:
            return self._record(value, names, keep_length, above)
        try:
            written = plain(value)  # What a file would hold in this object's place.
        except Exception:
            return value
        hidden = self._walk(written, keep_length, above)
        return value if hidden is written else hidden

    def _entry(self, name: object, value: Any, keep_length: bool, above: tuple[int, ...]) -> Any:
        if not (isinstance(name, str) and holds_secret(name, value)):
            return self._walk(value, keep_length, above)
        self.learn(value)
        return HIDDEN

    def _record(
        self, record: Any, names: tuple[str, ...], keep_length: bool, above: tuple[int, ...]
    ) -> Any:
        result = record
        for name in names:
            if (old := getattr(record, name)) and not isinstance(old, int | float):
                new = self._walk(old, keep_length or name in _AT_OFFSETS, above)
                if new is not old:
                    result = copy.copy(record) if result is record else result
                    object.__setattr__(result, name, new)  # Most records are frozen.
        return result


@cache
def _own_fields(kind: type) -> tuple[str, ...] | None:
    """The fields of one of our records or its subclass, but for an image's bytes."""
    ours = any(base.__module__.startswith("adjudge.") for base in kind.__mro__)
    if not (ours and dataclasses.is_dataclass(kind)):
        return None
    return tuple(field.name for field in dataclasses.fields(kind) if field.name != "dataBase64")


def redact(text: str) -> str:
    """A message without the secrets that it gives away or that the environment holds."""
    return Secrets().text(text)
