"""A comparison in words, the same in every report."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from adjudge._internal.printing import plural
from adjudge.comparison import Comparison, MetricChange
from adjudge.report.overview import Table
from adjudge.text import shorten

_HEADINGS = (
    *("Metric", "Pairs", "Before", "After", "Change", "95% interval", "p"),
    *("Now fail", "Now pass", "Verdict"),
)


def changes_table(comparison: Comparison) -> Table:
    changes = comparison.metrics
    rows = [(name, f"{c.pairs:,}", *_figures(c), _movement(c)) for name, c in changes.items()]
    return Table(_HEADINGS, rows, tones=list(map(_tone, changes.values())))


def _figures(change: MetricChange) -> tuple[str, ...]:
    if not change.pairs:
        return ("-",) * 7
    return (
        *(f"{change.before:.3f}", f"{change.after:.3f}", f"{change.change:+.3f}"),
        "{:+.3f} to {:+.3f}".format(*change.interval),
        p_text(change.p_value),
        *(f"{change.now_fail:,}", f"{change.now_pass:,}"),
    )


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _tone(change: MetricChange) -> str:
    """The outcome whose colour a change takes."""
    if change.regressed or change.collapsed or change.scored.fell:
        return "error" if change.report_only else "failed"
    return "passed" if change.significant else "not_applicable"


def _movement(change: MetricChange) -> str:
    found = {
        "Worse": change.regressed,
        "Collapsed": change.collapsed,
        "Fewer scored": change.scored.fell,
        "Better": change.significant,
        "No clear change": change.pairs,
        "No scores": True,
    }
    word = next(word for word, holds in found.items() if holds)
    return f"{word} (report only)" if change.report_only else word


def _pairing_line(comparison: Comparison) -> str:
    pairs = comparison.pairs
    parts = [f"{pairs:,} of the baseline's {plural(comparison.cases_before, 'case')} paired"]
    if comparison.ambiguous:
        parts.append(f"{comparison.ambiguous:,} of them ambiguous (a repeated question, no id)")
    if removed := comparison.cases_before - pairs:
        parts.append(f"{removed:,} removed")
    if added := comparison.cases_after - pairs:
        parts.append(f"{added:,} added")
    return ", ".join(parts) + "."


def remarks(comparison: Comparison, quote: Callable[[str], str] = str) -> Iterator[str]:
    """How the cases paired, and then any warnings. `quote` is given each of the user's texts."""
    yield _pairing_line(comparison)
    if comparison.fallen_slices:
        yield f"Fell significantly in {'; '.join(map(quote, comparison.fallen_slices))}."
    if comparison.baseline_stopped:
        yield f"The baseline is unfinished: {quote(shorten(comparison.baseline_stopped))}"
    for name, change in comparison.metrics.items():
        for cause, count in change.left_out.items():
            yield f"{quote(name)}: {plural(count, 'pair')} left out ({cause})."
    for name in comparison.uncompared:
        yield f"{quote(name)}: not compared, since one run lacks it."


def failures_title(comparison: Comparison) -> str:
    count = comparison.newly_failing
    return f"{plural(count, 'case')} newly fail{'s' * (count == 1)}"
