"""What every report for people says: the summary's rows, the cost and the worst cases."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from adjudge._internal.printing import percent, plural
from adjudge.results import Evidence, MetricResult, Status, TestResult
from adjudge.run_record import EvaluationResult, MetricSummary
from adjudge.text import shorten

_MAX_MESSAGES = 100


class Table(NamedTuple):
    """Text to show in columns. Each row starts with a user's text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    named: Collection[str] = ()
    """The headings that are a user's text too."""
    tones: Sequence[str] = ()
    """For each row, the outcome whose colour its last cell takes on a page."""


def slices_table(run: EvaluationResult) -> Table:
    metrics = list(run.summary)
    rows = [
        (
            *(one.name, f"{one.cases:,}", percent(one.pass_rate)),
            *(f"{one.means[name]:.2f}" if name in one.means else "-" for name in metrics),
            "Significantly worse" if one.worse else "",
        )
        for one in run.slices
    ]
    return Table(("Slice", "Cases", "Pass rate", *metrics, "Against the rest"), rows, metrics)


def dollars(cost: float) -> str:
    return "under $0.0001" if 0 < cost < 0.0001 else f"${cost:,.4f}"


def summary_table(run: EvaluationResult) -> Table:
    rows = [
        (
            name,
            "-" if row.mean is None else f"{row.mean:.2f}",
            "-" if row.interval is None else "{:.2f} to {:.2f}".format(*row.interval),
            percent(row.pass_rate),
            counts_text(row),
        )
        for name, row in run.summary.items()
    ]
    return Table(("Metric", "Mean", "95% interval", "Pass rate", "Results"), rows)


def counts_text(row: MetricSummary) -> str:
    unstable = f", {row.unstable:,} unstable" if row.unstable else ""
    return f"{row}{unstable}{'; report only' if row.report_only else ''}"


def cases_line(run: EvaluationResult) -> str:
    cases = run.cases
    line = f"{cases.passed:,} of {run.planned or cases.total:,} cases passed"
    if run.blank_answers:
        line += f", {run.blank_answers:,} had a blank answer"
    if cases.errors:
        line += f", {cases.errors:,} had errors"
    if cases.not_applicable:
        line += f", {cases.not_applicable:,} had nothing to score"
    if (run.planned or 0) > cases.total:
        line += f", {(run.planned or 0) - cases.total:,} not run"
    return line + "."


def cost_line(run: EvaluationResult) -> str:
    usage = run.usage
    judges = run.judges()
    parts = [f"Judge: {', '.join(judges)}" if judges else "No judge"]
    if usage.calls or usage.cached_calls:
        cached = f" and {usage.cached_calls:,} cached" if usage.cached_calls else ""
        parts.append(plural(usage.calls, "call") + cached)
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
    if usage.cost is None:
        known = f"${run.known_cost:.4f} and more of unknown price"
        parts.append(known if run.known_cost else "cost unknown")
    elif usage.cost:
        parts.append(f"${usage.cost:.4f}")
    return "; ".join([*parts, f"{run.duration:.1f} s."])


def faults(case: TestResult) -> Iterator[tuple[MetricResult, list[Evidence]]]:
    """Each score that failed or has a bad verdict, lowest first, with its passages to quote."""
    for data in sorted(case.metrics_data, key=lambda data: (data.report_only, data.score or 0)):
        if data.score is not None and (not data.success or data.offending):
            yield data, [item for item in data.offending if item.text]


def count_messages(counts: Counter[str], messages: Iterable[str | None]) -> None:
    """Count a result's errors or notes. Past 100 different ones, the rest count as one."""
    for message in (shorten(message, 400) for message in messages if message):
        counts[message if message in counts or len(counts) < _MAX_MESSAGES else "others"] += 1


class WorstCases:
    """Keeps the few cases most worth reading: must-pass failures, others, then bad sentences."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[int, float, int, TestResult]] = []

    def add(self, case: TestResult) -> None:
        scored = [d for d in case.metrics_data if d.status is Status.SCORED and not d.report_only]
        failed = bool(case.failure) or any(not data.success for data in scored)
        if failed or any(data.offending for data in scored):
            lowest = 0 if case.failure else min(data.score or 0 for data in scored)
            heapq.heappush(
                self._heap, (failed + (failed and case.must_pass), -lowest, -case.index, case)
            )
            if len(self._heap) > self._size:
                heapq.heappop(self._heap)

    def ranked(self) -> list[TestResult]:
        return [entry[-1] for entry in sorted(self._heap, reverse=True)]
