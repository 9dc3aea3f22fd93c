"""Keep secrets out of records and data. `secret_rules` says what a secret is."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from enum import Enum
from functools import cache, partial
from types import MethodType, ModuleType
from typing import Any, TypeVar

from adjudge._internal.secret_rules import HIDDEN, TextSecrets, holds_secret, is_secret, redact
from adjudge._internal.values import plain
from adjudge.errors import AdjudgeError, InputError, JudgeError, describe

__all__ = ["HIDDEN", "Secrets", "holds_secret", "is_secret", "redact"]

T = TypeVar("T")

_MAX_DEPTH = 100
_MAX_PARTS = 5000
_LONGEST_SETTING, _MOST_SETTINGS = 2000, 100
"""Anything larger is an application's data, which may take long to search."""
_SCALARS = {int, float, bool, type(None)}
_AT_OFFSETS = ("test_case", "evidence")
"""Fields whose text must keep its length, since evidence points into it."""


class Secrets(TextSecrets):
    """Hides secrets in data as well as in text."""

    def learn_from(self, holder: object, depth: int = 4) -> None:
        """Learn the secrets in an object's settings, such as its `api_key`, URL or headers."""
        for name, value in _settings(holder):
            if not isinstance(value, str):
                if depth > 1 and value.__class__ not in _SCALARS:
                    self.learn_from(value, depth - 1)
            elif holds_secret(str(name), value):
                self.learn(value)
            elif len(value) <= _LONGEST_SETTING:
                self.text(value)

    def data(self, value: T) -> T:
        """A record or JSON data without its secrets. Only the parts that held one are copies."""
        if (text := _all_text(value)) is not None and self.text(text) is text:
            return value
        known = len(self._known)
        hidden: T = self._walk(value, False, ())
        # What was learned late may also stand in an earlier part.
        return hidden if len(self._known) == known else self._walk(hidden, False, ())

    def error(self, error: Exception) -> Exception:
        """The error itself or, if its traceback would show a secret, a stand-in that doesn't."""
        import traceback

        shown = "".join(traceback.format_exception(error))
        if (hidden := self.text(shown)) == shown:
            return error
        kind = next((k for k in (JudgeError, InputError) if isinstance(error, k)), AdjudgeError)
        stand_in = kind(self.text(describe(error)))
        stand_in.add_note(hidden)
        return stand_in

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


def _settings(holder: object) -> list[tuple[object, Any]]:
    """An object's attributes, a partial function's arguments, or a small dict's entries."""
    if isinstance(holder, type | ModuleType):
        return []
    if isinstance(holder, dict):
        return list(holder.items()) if len(holder) <= _MOST_SETTINGS else []
    if isinstance(holder, partial):
        return [("func", holder.func), *holder.keywords.items()]
    if isinstance(holder, MethodType):
        return _settings(holder.__self__)
    return list(getattr(holder, "__dict__", {}).items())


def _all_text(value: object) -> str | None:
    """Most results hold no secret, and one search of all their text shows that at half the cost.

    `None` is for data that needs a closer look: a secret's name, a foreign object or a cycle.
    """
    texts, parts = [], [value]
    for part in parts:
        kind: type = part.__class__
        if kind in _SCALARS:
            continue
        if isinstance(part, str):
            texts.append(part)
        elif len(parts) > _MAX_PARTS:
            return None
        elif names := _own_fields(kind):
            parts += [one for name in names if (one := getattr(part, name)) is not None]
        elif isinstance(part, list | tuple):
            parts += part
        elif isinstance(part, dict) and not any(is_secret(str(name)) for name in part):
            parts += part.values()
        else:
            return None
    return "\n".join(dict.fromkeys(texts))


@cache
def _own_fields(kind: type) -> tuple[str, ...] | None:
    """The fields of one of our records or its subclass, but for an image's bytes."""
    ours = any(base.__module__.startswith("adjudge.") for base in kind.__mro__)
    if not (ours and dataclasses.is_dataclass(kind)):
        return None
    return tuple(field.name for field in dataclasses.fields(kind) if field.name != "dataBase64")
