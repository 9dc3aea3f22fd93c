"""An application's values as text for a span: bounded, and without keys."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from enum import Enum
from itertools import islice
from typing import Any

from adjudge._internal.secrets import HIDDEN, Secrets, holds_secret
from adjudge._internal.values import as_text, native, to_text

MAX_TEXT = 10_000
_MAX_VALUES = 2000
_MAX_DEPTH = 8


def cut(text: str | None) -> str | None:
    return text[:MAX_TEXT] + "…" if text and len(text) > MAX_TEXT else text


class Capture:
    """Writes a trace's values as text. A key found in one value is hidden in later ones too."""

    def __init__(self, inherited: Capture | None = None) -> None:
        self._secrets: Secrets = inherited._secrets if inherited else Secrets()

    def text(self, value: Any, *, whole: bool = False) -> str:
        self._left = 1_000_000 if whole else _MAX_VALUES
        text = to_text(self._data(value, _MAX_DEPTH))
        if whole:
            return self._secrets.text(text).encode(errors="replace").decode()
        # Wide at first, so that no key is cut in two.
        return as_text("span", cut(self._secrets.text(text[: 2 * MAX_TEXT]))) or ""

    def _data(self, value: Any, depth: int) -> Any:
        """JSON data. Any other object is only named: its repr may hold a key."""
        self._left -= 1
        array = type(value).__name__ == "ndarray" and value.ndim > 0  # Read only up to the bound.
        value = value if array else native(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Enum):
            return value.name
        if depth == 0 or self._left < 0:
            return "…"
        if array or isinstance(value, list | tuple | set | frozenset):
            return [self._data(item, depth - 1) for item in islice(value, self._left + 1)]
        if dataclasses.is_dataclass(type(value)):
            names = (field.name for field in dataclasses.fields(value) if field.repr)
            value = {name: getattr(value, name, None) for name in names}
        elif hasattr(type(value), "model_fields"):
            value = vars(value)
        if isinstance(value, Mapping):
            pairs = list(islice(value.items(), self._left + 1))
            return {str(name): self._entry(str(name), item, depth) for name, item in pairs}
        printed = type(value).__module__ in ("datetime", "decimal", "pathlib", "uuid", "numpy")
        return str(value) if printed else f"<{type(value).__name__}>"

    def _entry(self, name: str, value: Any, depth: int) -> Any:
        if not holds_secret(name, value):
            return self._data(value, depth - 1)
        self._secrets.learn(value)
        return HIDDEN

    def attributes(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Numbers as they are, and all else as text."""
        return {
            str(name): HIDDEN
            if holds_secret(str(name), value)
            else (value if isinstance(value, int | float) else self.text(value))
            for name, value in values.items()
            if value is not None
        }
