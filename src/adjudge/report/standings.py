"""A ranking of runs, and slices, in words: the same in every report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from adjudge._internal.printing import percent, plural
from adjudge.report.changes import p_text
from adjudge.report.overview import Table, dollars

if TYPE_CHECKING:
    from adjudge.analysis.ranking import Ranking, Standing
    from adjudge.run_record import Slice


def ranking_table(ranking: Ranking) -> Table:
    metrics = list(dict.fromkeys(name for one in ranking.standings for name in one.run.summary))
    metrics = metrics if len(metrics) > 1 else []
    first, last = ("Run", "Score", "95% interval", "Pass rate"), ("Cost", "Latency", "p", "Verdict")
    rows = [tuple(_cells(one, metrics, ranking)) for one in ranking.standings]
    tones = [_tone(one, ranking) for one in ranking.standings]
    return Table((*first, *metrics, *last), rows, metrics, tones)


def _cells(one: Standing, metrics: Sequence[str], ranking: Ranking) -> Iterator[str]:
    run = one.run
    yield one.name
    yield "-" if one.score is None else f"{one.score:.3f}"
    yield "-" if one.interval is None else "{:.2f} to {:.2f}".format(*one.interval)
    yield percent(run.cases.pass_rate)
    for name in metrics:
        mean = run.summary[name].mean if name in run.summary else None
        yield "-" if mean is None else f"{mean:.2f}"
    yield "-" if run.application_cost is None else dollars(run.application_cost)
    yield "-" if run.mean_latency is None else f"{run.mean_latency * 1000:,.0f} ms"
    yield "-" if one.p_value is None else p_text(one.p_value)
    errors = f", {plural(run.cases.errors, 'error')}" if run.cases.errors else ""
    yield _verdict(one, ranking) + (", unfinished" if run.stopped else errors)


def _verdict(one: Standing, ranking: Ranking) -> str:
    if one.score is None:
        return "Not ranked"
    if one is ranking.best:
        return "Best" if one is ranking.winner else "Highest"
    return "Worse" if one.worse else "Can't be told from the best"


def _tone(one: Standing, ranking: Ranking) -> str:
    """The outcome whose colour a standing takes."""
    if one.score is None:
        return "error"
    return "passed" if one is ranking.best else "failed" if one.worse else "not_applicable"


def conclusion(ranking: Ranking) -> tuple[str, str]:
    """The best run's name, and the rest of a sentence about it."""
    if ranking.best is None:
        return "", "No run could be ranked."
    if ranking.winner:
        return ranking.best.name, "is significantly better than every other."
    if ranking.tied:
        return (
            ranking.best.name,
            f"scores highest, but {plural(len(ranking.tied), 'other')} can't be told from it.",
        )
    return ranking.best.name, "scores highest of the runs that could be ranked."


def basis(ranking: Ranking) -> str:
    count = ranking.left_out
    left_out = f"; {count:,} left out for errors, no score or no pair" if count else ""
    return (
        f"Ranked on {plural(ranking.cases, 'case')}{left_out}. "
        "Each p-value is against the best, and corrected for every pair of runs."
    )


def slices_table(ranking: Ranking) -> Table:
    """Each slice's pass rate in each run."""
    names = [one.name for one in ranking.standings]
    found = [{part.name: part for part in one.run.slices} for one in ranking.standings]
    labels = dict.fromkeys(label for run in found for label in run)
    rows = [(label, *(_slice_cell(run.get(label)) for run in found)) for label in labels]
    return Table(("Pass rate of", *names), rows, names)


def _slice_cell(one: Slice | None) -> str:
    return percent(one.pass_rate) + " (worse)" * bool(one.worse) if one else "-"
