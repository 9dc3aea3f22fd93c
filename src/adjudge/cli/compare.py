"""`adjudge compare`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from adjudge.analysis.compare import PairedRuns
from adjudge.analysis.ranking import experiment_metric, rank
from adjudge.analysis.slices import sliced
from adjudge.analysis.table import ScoreTable
from adjudge.cli import ERRORS, options
from adjudge.errors import InputError
from adjudge.gate import Gate
from adjudge.report import write, writer_for
from adjudge.report.terminal import print_json, print_slices, print_verdict
from adjudge.store.catalog import find_experiment, load_table


def command(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN",
            help="Each a run's id or its start, its name, `latest` or a JSON export; or one "
            "experiment's id.",
        ),
    ],
    output: options.Outputs = None,
    slice_by: options.Slices = None,
    by: options.RankBy = None,
    min_scored: options.MinScored = None,
    min_paired: options.MinPaired = None,
    fail_on_new_failure: options.FailOnNewFailure = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Gate the second of two runs against the first, or rank more runs or an experiment's.

    Exit 1: the gate failed. 3: a run has errors or is unfinished.
    """
    for source in runs:
        options.refuse_overwrite(Path(source), output or ())
    if len(runs) == 1:
        tables = [stored.table() for stored in find_experiment(runs[0])]
        by = by or experiment_metric([table.run for table in tables])
    else:
        tables = list(map(load_table, runs))
    for table in tables if slice_by else ():
        table.run = sliced(table.run, slice_by or (), table.all_results)
    if len(runs) != 2 or by:
        if fail_on_new_failure or min_scored is not None or min_paired is not None:
            raise InputError("A ranking has no gate. To gate a run, compare it with one other.")
        raise typer.Exit(_rank(tables, by, force, output or (), as_json))
    paired = PairedRuns(tables[0], tables[1], force)
    gate = paired.gate.changed(
        min_scored=min_scored,
        min_paired=min_paired,
        fail_on_new_failure=fail_on_new_failure or None,
    )
    raise typer.Exit(_gate(paired, gate, output or (), as_json))


def _gate(paired: PairedRuns, gate: Gate, outputs: Sequence[Path], as_json: bool) -> int:
    writers, verdict = list(map(writer_for, outputs)), paired.verdict(gate)
    if verdict.refusal:
        raise InputError(verdict.refusal)
    for writer in writers:
        write(writer, replace(paired.after.run, gate=verdict), paired.after.all_results())
    if as_json:
        print_json(paired.comparison(), status=verdict.status, reasons=verdict.reasons)
    else:
        print_slices(paired.after.run)
        print_verdict(verdict)
    return verdict.exit_code


def _rank(
    tables: Sequence[ScoreTable],
    by: str | None,
    force: bool,
    outputs: Sequence[Path],
    as_json: bool,
) -> int:
    from adjudge.report.ranking import print_ranking, write_ranking

    ranking = rank(tables, by, force=force)
    for path in outputs:
        write_ranking(ranking, path)
    (print_json if as_json else print_ranking)(ranking)
    return 0 if ranking.complete else ERRORS
