"""Every stored run, for the front page. A finished run is read once."""

from __future__ import annotations

from pathlib import Path

from adjudge.errors import InputError
from adjudge.store import StoredRun
from adjudge.store.catalog import run_files

_known: dict[Path, StoredRun] = {}


def all_runs() -> tuple[list[StoredRun], list[str]]:
    """The runs, newest first, and a message for each file that can't be opened."""
    global _known
    runs, problems = [], []
    for path in run_files():
        try:
            runs.append(_known.get(path) or StoredRun(path))
        except InputError as error:
            problems.append(str(error))
    _known = {stored.path: stored for stored in runs if not stored.running}
    return sorted(runs, key=lambda stored: stored.run.started_at, reverse=True), problems
