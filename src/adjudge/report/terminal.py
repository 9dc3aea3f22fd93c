"""A run on the terminal: progress while it goes, then the summary and the worst cases."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from adjudge._internal.printing import printable
from adjudge.comparison import Comparison
from adjudge.gate import GateResult
from adjudge.report import changes, overview
from adjudge.report.wording import short_name, verdict_text
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.text import shorten

_SHOWN = 5


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader such as `head` has left. The command goes on, so its exit code stays true."""
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    """Print text as text, never as markup."""
    console, line = _Console(highlight=False), Text(printable(text), style)
    if console.is_terminal and indent:
        console.print(Padding.indent(line, indent))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _Console(width=None if Console().is_terminal else 200).print(table)


def print_json(record: object, **more: object) -> None:
    """In ASCII, which every terminal's encoding can carry. `more` adds keys to the record."""
    from adjudge._internal.serialize import to_json

    data = json.loads(to_json(record))
    text = json.dumps(more | data if more else data, indent=1)
    _Console().out(text.replace("##", "#\\u0023"), highlight=False)  # CI systems obey `##[`.


def print_verdict(verdict: GateResult) -> None:
    """What changed since any baseline, and then the verdict."""
    if verdict.comparison:
        _print_comparison(verdict.comparison)
    say(str(verdict), "green" if verdict.passed else "bold red")


def print_slices(run: EvaluationResult) -> None:
    if run.slices:
        say()
        print_table(*overview.slices_table(run)[:2])


def _print_comparison(comparison: Comparison) -> None:
    say(f"\nAgainst the baseline {comparison.baseline}", "bold")
    print_table(*changes.changes_table(comparison)[:2])
    for number, line in enumerate(changes.remarks(comparison)):
        say(line, "yellow" if number else "")
    for title, names in (("Removed", comparison.only_before), ("Added", comparison.only_after)):
        if names:
            say(f"{title}: {shorten(', '.join(names), 200)}", "dim")
    if comparison.new_failures:
        say(f"\n{changes.failures_title(comparison)}", "bold")
    for case in comparison.new_failures[: 2 * _SHOWN]:
        added = " (new case)" if case.added else ""
        say(f"{short_name(case.name)}{added}: {shorten(case.input, 120)}", indent=2)
        say(case.why, "red", 4)
    say()


def progress_bar() -> Progress:
    """On standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=Console().is_terminal,
    )


class TerminalReport:
    def __init__(self, total: int | None) -> None:
        self._progress = progress_bar()
        self._bar = self._progress.add_task("Scoring", total=total)
        self._worst = overview.WorstCases(_SHOWN)
        self._errors = Counter[str]()
        self._notes = Counter[str]()
        self._unscored: dict[str, str] = {}
        """Why each metric first gave no score."""

    def open(self, run: EvaluationResult) -> None:
        if not self._progress.disable:
            self._progress.start()

    def advance(self, cases: int) -> None:
        if not self._progress.disable:
            self._progress.advance(self._bar, cases)

    def add(self, result: TestResult) -> None:
        self._worst.add(result)
        for data in result.metrics_data:
            if data.score is None and data.reason:
                self._unscored.setdefault(data.name, data.reason)
            overview.count_messages(self._notes, data.notes)
            overview.count_messages(self._errors, [data.error])

    def close(self, run: EvaluationResult) -> None:
        if not self._progress.disable:
            self._progress.stop()
        if run.cases.total or not run.stopped:  # Else the error that stopped it says all there is.
            self.summarise(run)

    def summarise(self, run: EvaluationResult) -> None:
        print_table(*overview.summary_table(run)[:2])
        if idle := [name for name in self._unscored if not run.summary[name].scored]:
            why = shorten(self._unscored[idle[0]], 400)
            say(f"No case was scored by {', '.join(idle)}. {why}", "yellow")
        print_slices(run)
        if worst := self._worst.ranked():
            say("\nWorst cases", "bold")
            for case in worst:
                _print_case(case)
        for title, counts in (("Errors", self._errors), ("Notes", self._notes)):
            if counts:
                say(f"\n{title}", "bold")
            for message, count in counts.most_common(_SHOWN):
                say(f"{count:,} x {message}", indent=2)
        for metric in run.metrics:
            if metric.options.get("criteria") and (steps := metric.options.get("evaluation_steps")):
                say(f"\n{metric.name} followed these steps. Paste them in to pin them:", "bold")
                say(f"evaluation_steps = {json.dumps(steps, indent=4, ensure_ascii=False)}")
        say(f"\n{overview.cases_line(run)}", "bold")
        say(f"{overview.cost_line(run)} Run {run.run_id}.", "dim")
        if run.stopped:
            say(f"The run stopped early: {run.stopped}", "bold red")
        print_verdict(run.verdict)


class VariantReport(TerminalReport):
    """A line for one run of an experiment, and its errors."""

    def summarise(self, run: EvaluationResult) -> None:
        say(f"{run.identifier}: {overview.cases_line(run)} {overview.cost_line(run)}", "dim")
        for message, count in self._errors.most_common(2):
            say(f"{count:,} x {message}", "red", 2)


def _print_case(case: TestResult) -> None:
    name = short_name(case.name) + " (must pass)" * case.must_pass
    say(f"\n{name}: {shorten(case.test_case.input, 120)}", "bold")
    if case.failure:
        say(case.failure, "red", 2)
    marked = set()
    for data, offending in overview.faults(case):
        harmless = data.success or data.report_only
        say(f"{data.name} {verdict_text(data)}", "yellow" if harmless else "red", 2)
        if not offending and data.reason:
            say(shorten(data.reason, 400), indent=4)
        for item in offending[:3]:
            if (item.text, item.verdict) not in marked:
                marked.add((item.text, item.verdict))
                say(f">> {shorten(item.text, 300)} <<", "bold red", 4)
                say(shorten(f"{item.verdict}: {item.reason}".removesuffix(": "), 400), "dim", 7)
        if len(offending) > 3:
            say(f"and {len(offending) - 3} more", "dim", 4)
