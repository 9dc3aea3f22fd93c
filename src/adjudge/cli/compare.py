"""`adjudge compare`."""

from dataclasses import replace
from pathlib import Path

import typer

from adjudge.analysis.compare import PairedRuns
from adjudge.cli import options
from adjudge.errors import InputError
from adjudge.report import write, writer_for
from adjudge.report.terminal import print_json, print_verdict
from adjudge.store.catalog import load_table


def command(
    before: options.RunName,
    after: options.RunName,
    output: options.Outputs = None,
    min_scored: options.MinScored = None,
    min_paired: options.MinPaired = None,
    fail_on_new_failure: options.FailOnNewFailure = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Compare two runs case by case, and gate the second with the first as its baseline.

    Exit 1: the gate failed. 3: the second run has errors, or either is unfinished.
    """
    for source in (before, after):
        options.refuse_overwrite(Path(source), output or ())
    writers = list(map(writer_for, output or ()))
    paired = PairedRuns(load_table(before), load_table(after), force)
    gate = paired.gate.changed(
        min_scored=min_scored,
        min_paired=min_paired,
        fail_on_new_failure=fail_on_new_failure or None,
    )
    verdict = paired.verdict(gate)
    if verdict.refusal:
        raise InputError(verdict.refusal)
    for writer in writers:
        write(writer, replace(paired.after.run, gate=verdict), paired.after.all_results())
    if as_json:
        print_json(paired.comparison(), status=verdict.status, reasons=verdict.reasons)
    else:
        print_verdict(verdict)
    raise typer.Exit(verdict.exit_code)
