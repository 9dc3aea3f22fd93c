"""Users' text on a terminal stays text."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without escape sequences, and with `?` for what the terminal's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return _CONTROL.sub(" ", text).encode(encoding, "replace").decode(encoding)


def percent(share: float | None) -> str:
    """Never 100% while one case fails, nor 0% while one passes."""
    if share is None:
        return "-"
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
