"""People's labels, as files hold them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adjudge.errors import InputError

_WORDS = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "y", "good", "right", "correct", "ok"), 1.0),
    **dict.fromkeys(("fail", "failed", "false", "no", "n", "bad", "wrong", "incorrect"), 0.0),
}


def split_label(
    metadata: Mapping[str, Any] | None, column: str = "label"
) -> tuple[Any, dict[str, Any]]:
    """A case's cell in this column, in any letter case, and the rest of its metadata."""
    rest = dict(metadata or {})
    cells = [rest.pop(key) for key in list(rest) if str(key).lower() == column.lower()]
    return cells[-1] if cells else None, rest


def read_label(value: object, place: str) -> float | None:
    """From 0 to 1, where 1 is good. A blank is no label."""
    text = "" if value is None else str(value).strip().lower()
    if not text:
        return None
    try:
        label = _WORDS[text] if text in _WORDS else float(text.replace(",", "."))
    except ValueError:
        label = -1
    if not 0 <= label <= 1:
        raise InputError(
            f"{place}: the label {value!r} is not a number from 0 to 1, pass or fail, or yes or no."
        )
    return label
