"""`adjudge calibrate`."""

import sys
from typing import Annotated

import typer

from adjudge._internal.printing import plural, printable
from adjudge.analysis.calibrate import Calibration, calibrate, labels_in
from adjudge.cli import options
from adjudge.errors import InputError
from adjudge.report.terminal import print_json, print_table, say
from adjudge.report.wording import short_name
from adjudge.run_record import EvaluationResult
from adjudge.store import load_run, marks
from adjudge.store.catalog import is_export
from adjudge.text import shorten


def command(
    run: options.RunName,
    label: options.Label = None,
    random_sample: Annotated[
        bool, typer.Option("--random-sample", help="The column's labels were drawn at random.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Measure the judge against a label column and the viewer's marks. A mark wins over a label."""
    loaded = load_run(run)
    labels, random = labels_and_marks(run, loaded, label, random_sample)
    found = calibrate(loaded, labels, random=random)
    if as_json:
        print_json(found)
        return
    if loaded.stopped:
        say(f"The run is unfinished, so this covers only part of it: {loaded.stopped}", "yellow")
    for name, calibration in found.items():
        _print(name, calibration)


def labels_and_marks(
    run: str, loaded: EvaluationResult, label: str | None, random_sample: bool = False
) -> tuple[dict[int, bool], set[int]]:
    """The labels by case index, where a mark wins, and the cases that were drawn at random."""
    marked = [] if is_export(run) else marks(loaded.run_id)
    try:
        labels = labels_in(loaded, label or "label")
    except InputError as error:
        if label or not marked:
            raise
        labels = {}  # Many data sets have a `label` column of categories.
        print(
            printable(f"Using the marks alone, without the `label` column. {error}"),
            file=sys.stderr,
        )
    if label and not labels:
        raise InputError(f"No case of this run has a value in the column {label!r}.")
    random = {mark.index for mark in marked if mark.random} | set(labels if random_sample else ())
    return labels | {mark.index: mark.good for mark in marked}, random


def _print(name: str, found: Calibration) -> None:
    fit = found.agreement
    say(f"{name}: {found.labelled:,} of {found.scored:,} scored cases have labels", "bold")
    print_table(
        ("", "Judge passed", "Judge failed"),
        [
            ("Labelled good", str(fit.good_passed), str(fit.good_failed)),
            ("Labelled bad", str(fit.bad_passed), str(fit.bad_failed)),
        ],
    )
    if fit.auc is None:
        say("AUC and kappa need both good and bad labels.")
    else:
        accuracy = f"balanced accuracy {fit.balanced_accuracy:.2f}"
        say(f"AUC {fit.auc:.2f}, kappa {fit.kappa:.2f}, {accuracy}.")
    if fit.best_threshold is not None:
        accuracy = f"a cross-validated balanced accuracy of {fit.best_balanced_accuracy:.2f}"
        say(f"The best threshold is {fit.best_threshold:.3g}, with {accuracy}.")
    elif fit.best_balanced_accuracy is not None:
        say("No other threshold is clearly better, on labels that did not choose it.")
    say(f"The judge's pass rate is {found.pass_rate:.1%}.")
    if (rate := found.corrected) is None:
        say(
            f"To correct it, mark {plural(found.labels_missing, 'more scored case')} in the "
            "viewer's random queue. "
            "If the column's labels were drawn at random, add --random-sample."
        )
    elif rate.sample == found.scored:
        say(f"The true pass rate is {rate.estimate:.1%}: every case has a label.", "bold")
    else:
        interval = "95% interval {:.1%} to {:.1%}".format(*rate.interval)
        grounds = f"{interval}, from {rate.sample:,} random labels"
        say(f"The corrected pass rate is {rate.estimate:.1%} ({grounds}).", "bold")
    if found.disagreements:
        say("Worst disagreements:")
    for item in found.disagreements:
        sides = f"scored {item.score:.2f}, labelled {'good' if item.good else 'bad'}"
        say(f"{short_name(item.name)}: {sides}  {shorten(item.input, 80)}", indent=2)
        if item.reason:
            say(shorten(item.reason, 200), "dim", 4)
    say()
