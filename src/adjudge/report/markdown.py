"""A summary for a pull request. Users' text goes in code spans, where it links to nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from adjudge.comparison import Comparison
from adjudge.report import changes, overview
from adjudge.report.file import FileWriter
from adjudge.report.wording import sentence, verdict_text
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.text import shorten

_SHOWN = 10
_ERRORS_SHOWN = 5
_ROWS = 60
_CASE_ROOM = 4_000
"""In characters. GitHub refuses a comment of over 65,536."""


class MarkdownWriter(FileWriter):
    def start(self, run: EvaluationResult) -> None:
        self._worst = overview.WorstCases(_SHOWN)
        self._errors = Counter[str]()

    def write(self, result: TestResult) -> None:
        self._worst.add(result)
        overview.count_messages(self._errors, (data.error for data in result.metrics_data))

    def finish(self, run: EvaluationResult) -> None:
        self.file.write("\n".join([*self._lines(run), ""]).encode(errors="replace"))

    def _lines(self, run: EvaluationResult) -> Iterator[str]:
        yield f"## Evaluation{f' of {code(run.identifier)}' if run.identifier else ''}\n"
        verdict = run.verdict
        yield f"### {'✅' if verdict.passed else '❌'} {verdict.headline}\n"
        yield from (f"- {_reason(reason, run.summary)}" for reason in verdict.reasons[:20])
        if run.stopped:
            yield f"\n**The run stopped early:** {code(run.stopped)}"
        if verdict.comparison:
            yield from _comparison(verdict.comparison)
        yield f"\n**{overview.cases_line(run)}**\n"
        yield from table_lines(overview.summary_table(run))
        if run.slices:
            yield "\n### Slices\n"
            yield from table_lines(overview.slices_table(run))
        if worst := self._worst.ranked():
            failed = run.cases.scored - run.cases.passed
            yield "\n### Worst cases\n"
            if failed > len(worst):
                yield f"{failed:,} cases failed. These are the {len(worst)} lowest.\n"
            for case in worst:
                yield from _within(_CASE_ROOM, _case(case))
        if self._errors:
            yield "\n### Errors\n"
            common = self._errors.most_common(_ERRORS_SHOWN)
            yield from (f"- {count:,} × {code(error)}" for error, count in common)
            if others := self._errors.total() - sum(count for _, count in common):
                yield f"- {others:,} × other errors"
        yield f"\nRun {code(run.run_id)}. {code(overview.cost_line(run))}"


def code(text: str, length: int = 300) -> str:
    """One line, between more backticks than it holds in a row."""
    line = re.sub(r"[\x00-\x1f\x7f]", " ", shorten(text, length))
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def _reason(reason: str, metrics: Iterable[str]) -> str:
    """A reason may start with a metric's name, and may end with a refusal that quotes more."""
    name = max((name for name in metrics if reason.startswith(f"{name} ")), key=len, default="")
    ours, colon, quoted = reason.removeprefix(name).partition("the baseline: ")
    if name:
        return f"{code(name, 60)}{ours}."
    return sentence(f"{ours}{colon}{code(quoted) if quoted else ''}")


def table_lines(table: overview.Table) -> Iterator[str]:
    """The first column is a user's text, the last is words, and the others are figures."""

    def quoted(text: str) -> str:
        return code(text).replace("|", r"\|")

    headings = [quoted(name) if name in table.named else name for name in table.headings]
    rule = ["---", *["---:"] * (len(headings) - 2), "---"]
    body = ([quoted(name), *cells] for name, *cells in table.rows[:_ROWS])
    yield from (f"| {' | '.join(cells)} |" for cells in (headings, rule, *body))
    if (rest := len(table.rows) - _ROWS) > 0:
        yield f"\nAnd {rest:,} more rows."


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield f"\n### Against the baseline {code(comparison.baseline)}\n"
    yield from table_lines(changes.changes_table(comparison))
    yield from (f"\n{line}" for line in changes.remarks(comparison, code))
    if shown := comparison.new_failures[:_SHOWN]:
        yield f"\n### {changes.failures_title(comparison)}\n"
        for case in shown:
            added = " (new case)" if case.added else ""
            yield f"- **{code(case.name, 60)}**{added}: {code(case.input, 160)}"
            yield f"  - {code(case.why)}"
        if rest := comparison.newly_failing - len(shown):
            yield f"- and {rest:,} more"
    yield "\n### This run"


def _case(case: TestResult) -> Iterator[str]:
    name = f"**{code(case.name, 60)}**{' (must pass)' * case.must_pass}"
    yield f"- {name}: {code(case.test_case.input, 160)}"
    if case.failure:
        yield f"  - {case.failure}"
    for data, offending in overview.faults(case):
        yield f"  - {code(data.name, 60)} {verdict_text(data)}"
        for item in offending[:3]:
            why = f"{item.verdict}: {item.reason}".removesuffix(": ")
            yield f"    - {code(item.text)} – {code(why)}"
        if len(offending) > 3:
            yield f"    - and {len(offending) - 3:,} more"
        if data.reason and not offending:
            yield f"    - {code(data.reason)}"


def _within(room: int, lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        room -= len(line)
        if room < 0:
            yield "  - and more"
            return
        yield line
