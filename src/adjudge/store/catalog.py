"""Find runs, in the store or in a JSON export."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from adjudge._internal.serialize import from_json
from adjudge.analysis.table import ScoreTable
from adjudge.errors import InputError
from adjudge.run_record import EvaluationResult
from adjudge.store import database
from adjudge.store.marking import Mark, Marks
from adjudge.store.stored import StoredRun

_SECOND = len("20270101-120000")
"""An id starts with the second at which its run did."""


def run_files() -> list[Path]:
    """Newest first, to the second."""
    return sorted(database.runs_dir().glob(f"*{database.SUFFIX}"), reverse=True)


def list_runs(limit: int | None = None, skip: int = 0) -> tuple[list[StoredRun], list[str]]:
    """Return the stored runs, newest first, and a message for each file that can't be opened.

    Args:
        limit: The most files to open. By default, all.
        skip: How many of the newest to pass over.
    """
    return open_runs(run_files()[skip:][:limit])


def open_runs(
    paths: Iterable[Path], opener: Callable[[Path], StoredRun] = StoredRun
) -> tuple[list[StoredRun], list[str]]:
    """The runs in these files, newest first, and a message for each that can't be opened."""
    runs, problems = [], []
    for path in paths:
        try:
            runs.append(opener(path))
        except InputError as error:
            problems.append(str(error))
    return sorted(runs, key=_start, reverse=True), problems


def newest_first() -> Iterator[StoredRun]:
    """The runs that can be opened, each opened only when it is reached."""
    for _, paths in groupby(run_files(), lambda path: path.stem[:_SECOND]):
        yield from open_runs(paths)[0]


def find_run(ref: str) -> StoredRun:
    """Open a stored run, without reading its results.

    Args:
        ref: An id, the start of one, `latest`, or a name, which means the latest of that name.
    """
    files = run_files()
    if not files:
        raise InputError(f"No run {ref!r}: {database.runs_dir().parent} holds no runs yet.")
    if ref == "latest":
        last = [path for path in files if path.stem[:_SECOND] == files[0].stem[:_SECOND]]
        return max(map(StoredRun, last), key=_start)
    found = [path for path in files if path.stem == ref]
    found = found or [path for path in files if ref and path.stem.startswith(ref)]
    if not found:
        if named := next((run for run in newest_first() if run.run.identifier == ref), None):
            return named
        raise InputError(f"No stored run has the id or name {ref!r}. `adjudge runs` lists them.")
    if len(found) > 1:
        names = ", ".join(path.stem for path in found[:3])
        raise InputError(f"{len(found):,} runs start with {ref!r}, such as {names}.")
    return StoredRun(found[0])


def find_experiment(ref: str) -> list[StoredRun]:
    """An experiment's runs, in the matrix's order: by its id, the start of that, or `latest`."""
    found: dict[int, StoredRun] = {}
    for stored in newest_first():
        if found and stored.id[:_SECOND] < ref[:_SECOND]:
            break
        variant = stored.run.variant
        if variant and ref and (variant.experiment.startswith(ref) or ref == "latest"):
            ref, found[variant.number] = variant.experiment, stored
    if not found:
        raise InputError(
            f"No stored experiment has the id {ref!r}. To compare runs, name two or more."
        )
    return [found[number] for number in sorted(found)]


def load_run(ref: str | os.PathLike[str]) -> EvaluationResult:
    """Read a run with all its results.

    Args:
        ref: A stored run, as for `find_run`, or the path of a JSON export.
    """
    if is_export(ref):
        return _read_export(Path(ref))
    stored = find_run(os.fspath(ref))
    return replace(stored.run, test_results=list(stored.results()))


def load_table(ref: str | os.PathLike[str]) -> ScoreTable:
    """What `load_run` names, ready to compare. A stored run's results are left unread."""
    return ScoreTable.of(load_run(ref)) if is_export(ref) else find_run(os.fspath(ref)).table()


def is_export(ref: str | os.PathLike[str]) -> bool:
    """Whether this is a file's path. A run's name may look like one, as `cases.csv` does."""
    path = Path(ref)
    if not isinstance(ref, str) or path.suffix.lower() == ".json":
        return True
    looks_like_one = bool(path.suffix or len(path.parts) > 1)
    return looks_like_one and all(run.run.identifier != ref for run in newest_first())


def marks(run_id: str) -> list[Mark]:
    """List the marks made in the viewer, in the cases' order.

    Args:
        run_id: A stored run, as for `find_run`.
    """
    return Marks(find_run(run_id)).all()


def _start(stored: StoredRun) -> str:
    return stored.run.started_at


@dataclass
class _Export:
    format: int


def _read_export(path: Path) -> EvaluationResult:
    try:
        text = path.read_text("utf-8-sig")
        version = from_json(_Export, text).format
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except ValueError:
        raise InputError(f"{path} is not a run, as `--output run.json` writes one.") from None
    database.check_format(version, path, EvaluationResult().format)
    run = from_json(EvaluationResult, text)
    if len(run.test_results) != run.cases.total:
        raise InputError(f"{path} holds {len(run.test_results):,} of {run.cases.total:,} results.")
    return run
