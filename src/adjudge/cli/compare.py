"""`adjudge compare`."""

from collections.abc import Sequence

import typer

from adjudge.analysis.compare import Comparison, MetricChange, compare
from adjudge.cli import ERRORS, GATE_FAILED, options
from adjudge.report.terminal import print_json, print_table, say
from adjudge.store import load_run
from adjudge.text import shorten

_SHOWN = 10


def command(
    before: options.RunName,
    after: options.RunName,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Compare two runs case by case.

    Exit 1: a metric is significantly worse. 3: the second run has errors or is unfinished.
    """
    later = load_run(after)
    comparison = compare(load_run(before), later, force=force)
    unfinished = later.cases.errors or later.stopped
    if as_json:
        print_json(comparison)
    else:
        print_comparison(comparison)
        if unfinished:
            say("The second run has errors or is unfinished, so it can't pass.", "bold red")
    raise typer.Exit(GATE_FAILED if comparison.regressed else ERRORS if unfinished else 0)


def print_comparison(comparison: Comparison) -> None:
    changes = comparison.metrics.values()
    headings = ("Metric", "Pairs", "Before", "After", "Change", "95% interval", "p", "Verdict")
    print_table(headings, map(_row, changes))
    for change in changes:
        for cause, count in change.left_out.items():
            say(f"{change.name}: {count:,} pairs left out ({cause}).", "yellow")
        for passes_now, title in ((False, "now fail"), (True, "now pass")):
            flips = [flip for flip in change.flips if flip.passes_now == passes_now]
            if flips:
                say(f"\n{change.name}: {len(flips):,} {title}", "bold")
            for flip in flips[:_SHOWN]:
                scores = f"{flip.before:.2f} to {flip.after:.2f}"
                say(f"{shorten(flip.name, 40)}: {scores}  {shorten(flip.input, 80)}", indent=2)
    _name("Metrics not compared", comparison.uncompared)
    _name("Cases only in the first run", comparison.only_before)
    _name("Cases only in the second run", comparison.only_after)
    if comparison.regressed:
        say("\nThere is a significant regression.", "bold red")
    else:
        say("\nThere is no significant regression.", "green")
        if any(not flip.passes_now for change in changes for flip in change.flips):
            say("Fewer than six changed cases are never significant: read those above.", "dim")


def _row(change: MetricChange) -> Sequence[str]:
    return (
        change.name,
        f"{change.pairs:,}",
        f"{change.before:.3f}",
        f"{change.after:.3f}",
        f"{change.change:+.3f}",
        "{:+.3f} to {:+.3f}".format(*change.interval),
        "<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}",
        "worse" if change.regressed else "better" if change.significant else "no clear change",
    )


def _name(title: str, names: Sequence[str]) -> None:
    if names:
        more = "; --json lists all" if len(names) > _SHOWN else ""
        say(f"\n{title} ({len(names):,}): {', '.join(names[:_SHOWN])}{more}", "yellow")
