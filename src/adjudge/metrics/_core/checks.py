"""Checks on a metric's options, which may come from a file or from someone untrusted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from adjudge.errors import InputError

MAX_DEPTH = 64
MAX_VALUES = 20_000
MAX_CHARACTERS = 1_000_000


def check_size(data: object) -> None:
    """Stops at the limit, so data that holds itself or repeats a shared part is refused too."""
    pending, values, characters = [(data, 1)], 1, 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, Mapping | list | tuple):
            values += len(value)
            if values <= MAX_VALUES:
                parts = [*value, *value.values()] if isinstance(value, Mapping) else value
                pending += [(part, depth + 1) for part in parts]
        if depth > MAX_DEPTH or values > MAX_VALUES or characters > MAX_CHARACTERS:
            raise InputError(
                f"A metric's options hold at most {MAX_VALUES:,} values and {MAX_CHARACTERS:,} "
                f"characters, nested at most {MAX_DEPTH} deep."
            )


def some_text(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"`{name}` must be text, and not empty.")
    return value


def some_texts(name: str, value: object) -> list[str]:
    """One text alone is a list of one."""
    texts = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not texts:
        raise InputError(f"`{name}` needs at least one entry.")
    return [some_text(name, text) for text in texts]


def whole_number(name: str, value: object, most: int = 10_000) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 1 <= value <= most:
        raise InputError(f"`{name}` is a whole number from 1 to {most:,}, not {value!r:.40}.")
    return value
