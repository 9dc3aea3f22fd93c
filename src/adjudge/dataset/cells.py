"""Rows of cells, and text that a spreadsheet must not run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

Rows = Iterator[tuple[str, dict[str, Any]]]
"""Each row's place, and its cells by column."""

# Apostrophes in front are escaped too, so that exactly one can always be taken off again.
_UNSAFE = re.compile(r"'*+(?:[\t\r]|\s*+(?:[=+\-@]|\Z))")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text and _UNSAFE.match(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text[0] == "'" and _UNSAFE.match(text) else text
