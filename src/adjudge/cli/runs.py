"""`adjudge runs`."""

from pathlib import Path
from typing import Annotated

import typer

from adjudge._internal.paths import home_dir
from adjudge.analysis.slices import sliced
from adjudge.cli import options
from adjudge.errors import InputError
from adjudge.report import OUTPUT_ENDINGS, write, writer_for
from adjudge.report.terminal import print_json, print_table, say
from adjudge.store import StoredRun, find_run, list_runs
from adjudge.store.catalog import run_files
from adjudge.store.marking import Marks
from adjudge.text import shorten

command = typer.Typer()

Limit = Annotated[int, typer.Option(min=0, help="Show this many of the newest; 0 for all.")]


@command.callback(invoke_without_command=True)
def runs(context: typer.Context, limit: Limit = 20, as_json: options.Json = False) -> None:
    """List, export and delete stored runs. A run is its id, the start of its id, or `latest`."""
    if context.invoked_subcommand is None:
        show(limit, as_json)


@command.command("list")
def show(limit: Limit = 20, as_json: options.Json = False) -> None:
    """List the runs, newest first."""
    found, problems = list_runs(limit or None)
    if as_json:
        print_json([_record(stored) for stored in found])
    elif found:
        print_table(("Run", "Name", "Passed", "Errors", "State", "Commit"), map(_row, found))
        if older := len(run_files()) - len(found) - len(problems):
            say(f"And {older:,} older; --limit 0 lists all.", "dim")
    elif not problems:
        say(f"There are no runs in {home_dir()}.")
    if problems:
        raise InputError("\n".join(problems))


@command.command()
def export(
    run: Annotated[str, typer.Argument(help="An id, its start, or `latest`.")],
    outputs: Annotated[list[Path], typer.Argument(help=f"A file: {OUTPUT_ENDINGS}.")],
    slice_by: options.Slices = None,
) -> None:
    """Write a run to files. Each one's extension names its format."""
    stored = find_run(run)
    if not stored.run.cases.total:
        raise InputError(f"Run {stored.id} has no results.")
    for path in outputs:  # The command line names a run after its file.
        if path.exists() and path.name == (stored.run.identifier or "").removeprefix("normalize "):
            raise InputError(f"Writing {path} would replace the run's input. Choose another name.")
    summary = sliced(stored.run, slice_by, stored.results) if slice_by else stored.run
    for path, writer in [(path, writer_for(path)) for path in outputs]:
        write(writer, summary, stored.results())
        say(f"Wrote {path}.")


@command.command()
def delete(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...")] = None,
    keep: Annotated[
        int | None, typer.Option(min=0, help="Instead, delete all but this many of the newest.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Delete runs with marks too.")] = False,
) -> None:
    """Delete runs. One that is running stays, and so does one with marks unless forced."""
    if bool(names) == (keep is not None):
        raise InputError("Name the runs to delete, or give --keep.")
    chosen = dict.fromkeys(map(find_run, names)) if names else list_runs()[0][keep:]
    for stored in chosen:
        marked = not force and Marks(stored).all()
        if stored.running or marked:
            why = "is still running" if stored.running else "has marks; --force deletes it anyway"
            if names:
                raise InputError(f"Run {stored.id} {why}.")
            say(f"Kept {stored.id}, which {why}.")
        else:
            stored.delete()
            say(f"Deleted {stored.id}.")


def _row(stored: StoredRun) -> tuple[str, ...]:
    cases, (commit, dash, dirty) = stored.run.cases, (stored.git_commit or "").partition("-")
    return (
        stored.id,
        shorten(stored.run.identifier or "", 40),
        f"{cases.passed:,} of {cases.total:,}",
        f"{cases.errors:,}",
        stored.state,
        commit[:7] + dash + dirty,
    )


def _record(stored: StoredRun) -> dict[str, object]:
    names = ("run_id", "identifier", "started_at", "duration", "cases", "summary")
    record = {name: getattr(stored.run, name) for name in names}
    return record | {"state": stored.state, "git_commit": stored.git_commit}
