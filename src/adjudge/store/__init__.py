"""Stored runs: one SQLite file each, in `.adjudge/runs`."""

from adjudge.store.catalog import find_run, list_runs, load_run, marks
from adjudge.store.marking import Mark
from adjudge.store.stored import StoredRun
from adjudge.store.writer import RunWriter

__all__ = ["Mark", "RunWriter", "StoredRun", "find_run", "list_runs", "load_run", "marks"]
