"""Filter, sort and count a stored run's cases without reading their results."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.store.outcome import BAND_EDGES, OUTCOMES, Bands
from adjudge.store.searched import fold, searched
from adjudge.store.stored import StoredRun

Flags = NDArray[np.bool_]

_NUMBERED = " ".join(f"WHEN '{name}' THEN {number}" for number, name in enumerate(OUTCOMES))
_CELLS = f"idx, CASE outcome {_NUMBERED} END, score"


@dataclass(frozen=True)
class Search:
    """What to look for. An empty filter keeps every case.

    Args:
        text: A phrase, in any letter case and spacing.
        metric: Whose outcome and score count. With none, the case's outcome and its lowest score.
        outcome: A key of `OUTCOMES`. A case can both fail and have an error.
        band: A tenth of the scale, from 0 to 9.
        mark: `right`, `wrong` or `none`.
        sort: `worst`, `best`, or a column: `input`, `name`, `mark` or `score:<metric>`. A `-`
            before a column reverses it.
    """

    text: str = ""
    metric: str = ""
    outcome: str = ""
    band: int | None = None
    mark: str = ""
    sort: str = "worst"


class Found(NamedTuple):
    indexes: list[int]
    """Of the cases that match, in order."""
    counts: dict[str, dict[str, int]]
    """For `metric`, `outcome` and `mark`: how many cases each value would leave."""


class _Column(NamedTuple):
    """One metric, or the cases themselves. Each array has an entry for every index."""

    outcomes: dict[str, Flags]
    """The empty outcome is any."""
    score: NDArray[np.float64]
    band: NDArray[np.float64]


def matching(
    stored: StoredRun, search: Search, marks: Mapping[int, bool], including: int | None = None
) -> Found:
    """Search a run.

    Args:
        stored: The run.
        search: The filters and the order.
        marks: Whether each marked case is right, by index.
        including: A case that keeps its place though its mark no longer matches.
    """
    columns, size = _columns(stored), stored.last_index + 1
    signs = np.zeros(size)
    for index, good in marks.items():
        signs[index : index + 1] = 1 if good else -1
    marked = {"": np.ones(size, bool), "none": signs == 0, "right": signs > 0, "wrong": signs < 0}
    choices = {"metric": list(columns), "outcome": ["", *OUTCOMES], "mark": list(marked)}
    chosen = {name: getattr(search, name) for name in choices}
    for name, value in chosen.items():
        if value not in choices[name]:
            raise InputError(f"This run has no {name} called {value!r}.")
    if search.band not in (None, *range(10)):
        raise InputError("`band` is a tenth of the scale, from 0 to 9.")

    def kept(metric: str, outcome: str, mark: str) -> Flags:
        column = columns[metric]
        flags = [column.outcomes[outcome], marked[mark]]
        flags += [_containing(stored, search.text.strip())] if search.text.strip() else []
        flags += [] if search.band is None else [column.band == search.band]
        return reduce(np.logical_and, flags)

    counts = {
        name: {value: int(kept(**chosen | {name: value}).sum()) for value in values}
        for name, values in choices.items()
    }
    shown = kept(**chosen)
    if including is not None:
        shown[including] = kept(**chosen | {"mark": ""})[including]
    order = np.lexsort(_sort_keys(stored, search, np.where(signs, signs, np.nan))[::-1])
    return Found(order[shown[order]].tolist(), counts)


def _sort_keys(
    stored: StoredRun, search: Search, marks: NDArray[np.float64]
) -> list[NDArray[np.generic]]:
    """The most important first. NaN comes last in either direction."""
    columns = _columns(stored)
    outcomes, score, _ = columns[search.metric]
    if search.sort == "worst":
        return [~outcomes["failed"], ~outcomes["error"] & ~outcomes["failed"], score]
    if search.sort == "best":
        return [~outcomes["passed"], -score]
    name = search.sort.removeprefix("-")
    keys = {f"score:{metric}": column.score for metric, column in columns.items()}
    keys |= {"input": np.arange(len(score), dtype=np.float64), "mark": marks}
    key = _name_ranks(stored) if name == "name" else keys.get(name)
    if key is None:
        raise InputError(f"The cases can't be sorted by {name!r}.")
    return [key if name == search.sort else -key]


@lru_cache(maxsize=8)
def _columns(stored: StoredRun) -> dict[str, _Column]:
    """By metric name. The cases' own column has the empty name."""
    cases = _column(stored, f"SELECT {_CELLS} FROM cases")
    columns, failed = {"": cases}, cases.outcomes["failed"]
    for name, row in stored.run.summary.items():
        columns[name] = _column(stored, f"SELECT {_CELLS} FROM scores WHERE metric = ?", name)
        failed |= columns[name].outcomes["failed"] & (not row.report_only)
    if stored.run.cases.errors and stored.has_outlines:
        table = stored.table()  # An error hides a failure such as a blank answer, too.
        failed[table.indexes] |= table.own_failure
    return columns


def _column(stored: StoredRun, sql: str, *values: str) -> _Column:
    rows = np.array(_without_later(stored, stored.query(sql, values)), dtype=np.float64).reshape(
        -1, 3
    )
    cells = np.full((stored.last_index + 1, 3), np.nan)
    cells[rows[:, 0].astype(np.intp)] = rows
    _, numbers, score = cells.T
    outcomes = {name: numbers == number for number, name in enumerate(OUTCOMES)}
    bands = np.where(np.isnan(score), np.nan, np.digitize(score, BAND_EDGES))
    return _Column({"": ~np.isnan(numbers)} | outcomes, score, bands)


@lru_cache(maxsize=32)
def _containing(stored: StoredRun, text: str) -> Flags:
    phrase, flags = fold(text), np.zeros(stored.last_index + 1, bool)
    if stored.has_outlines:
        rows = _without_later(
            stored, stored.query("SELECT idx FROM texts WHERE instr(folded, ?)", [phrase])
        )
    else:
        rows = [row for row in _all_texts(stored) if phrase in row[1]]
    flags[[row[0] for row in rows]] = True
    return flags


@lru_cache(maxsize=1)
def _all_texts(stored: StoredRun) -> list[tuple[int, bytes]]:
    """A run stored by 0.1.0 kept fewer of a case's texts for searching."""
    return [(result.index, searched(result)) for result in stored.results()]


@lru_cache(maxsize=4)
def _name_ranks(stored: StoredRun) -> NDArray[np.float64]:
    """In natural order, where `case-9` comes before `case-10`."""
    names = stored.query("SELECT idx, substr(folded, 1, instr(folded, x'0a') - 1) FROM texts")
    names = _without_later(stored, names)
    names.sort(key=lambda row: re.sub(rb"\d+", lambda digits: digits[0].zfill(20), row[1] or b""))
    ranks = np.full(stored.last_index + 1, np.nan)
    ranks[[index for index, _ in names]] = np.arange(len(names))
    return ranks


def _without_later(stored: StoredRun, rows: list[Any]) -> list[Any]:
    """Without the rows that were written after the run was opened."""
    return [row for row in rows if row[0] <= stored.last_index and row[0] not in stored.unfinished]


@lru_cache(maxsize=32)
def distributions(stored: StoredRun) -> dict[str, Bands]:
    """For each metric, how many results fell in each band."""
    found: dict[str, Bands] = {name: Counter() for name in stored.run.summary}
    for name, bands in found.items():
        column = _columns(stored)[name]
        for outcome in OUTCOMES:
            values, counts = np.unique(column.band[column.outcomes[outcome]], return_counts=True)
            for value, count in zip(values.tolist(), counts.tolist(), strict=True):
                bands[None if np.isnan(value) else int(value), outcome] = count
    return found
