"""Rows of cells, and text that a spreadsheet must not run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

Rows = Iterator[tuple[str, dict[str, Any]]]
"""Each row's place, and its cells by column."""

SAVED_COLUMNS = ("context", "retrieval_context", "metadata")
"""`save_cases` always writes these, and only a table that has them all is unescaped."""

# Apostrophes in front are escaped too, so that exactly one can always be taken off again.
_UNSAFE = re.compile(r"'*+(?:[\t\r]|\s*+(?:[=+\-@]|\Z))")
# A spreadsheet writes its errors in its own language: #VALUE! is also #WERT! and #¡VALOR!.
_ERROR = re.compile(
    r"#(?:[¡¿]?[A-Z\xc0-\xde\u0410-\u042f]{3,9}(?:/0)?[!?]|N/[ABD]|NV|\u041d/\u0414)\s*"
)


class ErrorCell(str):
    """What a spreadsheet shows where a formula failed, such as `#N/A`."""


def marked(text: str) -> str:
    """The text, as an `ErrorCell` if it is one."""
    return ErrorCell(text) if text[0] == "#" and _ERROR.fullmatch(text) else text


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text and _UNSAFE.match(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text[0] == "'" and _UNSAFE.match(text) else text
