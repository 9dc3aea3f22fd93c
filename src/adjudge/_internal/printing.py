"""Format text and numbers for a terminal, with control sequences made harmless."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""Escape sequences, and the characters that break a line or reverse the text after them."""
_CI_COMMAND = re.compile(r"(?<!\S):(?=:[^\s:]*[a-zA-Z])|#(?=#[a-zA-Z]*\[)")
"""The first character of GitHub's `::error::`, or of `##vso[` and its kin in other CI systems."""


def printable(text: str) -> str:
    """Text that no terminal or CI system obeys, with `?` for what the encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = _CI_COMMAND.sub(r"\g<0> ", _CONTROL.sub(" ", text))
    return text.encode(encoding, "replace").decode(encoding)


def percent(share: float | None) -> str:
    """Never 100% while one case fails, nor 0% while one passes."""
    if share is None:
        return "-"
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
