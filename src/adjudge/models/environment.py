"""Environment variables, read once a run: each call needs a dozen, at a twentieth of its CPU."""

from __future__ import annotations

import os
from contextvars import Context

from adjudge._internal.call_options import CallOptions, current_options

_NO_RUN = Context().run(current_options)
_latest: tuple[CallOptions, dict[tuple[str, ...], str | None]] = _NO_RUN, {}


def environment(*names: str) -> str | None:
    """The first of these variables that is not blank."""
    global _latest
    run, known = _latest
    if run is not (options := current_options()) or run is _NO_RUN:
        _, known = _latest = options, {}
    if names not in known:
        known[names] = next(filter(None, (os.environ.get(n, "").strip() for n in names)), None)
    return known[names]
