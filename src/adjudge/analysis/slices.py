"""A run's summary by tag or metadata column, and the slices that are worse than the rest."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from adjudge._internal.literals import name_key
from adjudge._internal.values import to_text
from adjudge.comparison import ALPHA
from adjudge.errors import InputError
from adjudge.results import Status, TestResult
from adjudge.run_record import EvaluationResult, Slice
from adjudge.test_case import Case
from adjudge.text import shorten

MAX_SLICES = 100
"""Of one column. Cases with any further value make one more slice."""
NONE, OTHERS = "(none)", "(others)"
PASS_RATE = "pass rate"


def values_of(case: Case, column: str) -> list[str]:
    """The slices that a case is in. `tags` names its tags, and any other name a metadata key."""
    key = name_key(column)
    found = [cell for name, cell in (case.metadata or {}).items() if name_key(str(name)) == key]
    cell = found[0] if found else case.tags if key in ("tag", "tags") else None
    cells = cell if isinstance(cell, list | tuple | set) else [cell]
    return [text for one in cells if one is not None and (text := shorten(to_text(one), 80))]


def as_columns(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def check_columns(cases: Iterable[Case], columns: Sequence[str]) -> None:
    """Refuse a column in which no case has a value."""
    unseen, known = list(columns), set[str]()
    for case in cases if unseen else ():
        known.update(map(str, case.metadata or ()))
        if not (unseen := [column for column in unseen if not values_of(case, column)]):
            return
    if unseen:
        there = f" The metadata columns are {sorted(known)!r:.300}." if known else ""
        raise InputError(f"No case has a value in {unseen[0]!r} to slice by.{there}")


class _Group:
    def __init__(self, value: str) -> None:
        self.value, self.cases = value, 0
        self.scores = defaultdict[str, Counter[float]](Counter)
        """By measure, how often each score came, to two decimals."""
        self.totals = defaultdict[str, float](float)

    def add(self, scores: Iterable[tuple[str, float]]) -> None:
        self.cases += 1
        for name, score in scores:
            self.scores[name][round(score, 2)] += 1
            self.totals[name] += score

    def mean(self, name: str) -> float:
        return round(self.totals[name] / self.scores[name].total(), 12)

    def under(self, name: str, cut: float) -> int:
        return sum(count for score, count in self.scores[name].items() if score < cut)


class SliceTally:
    """Counts slices as results arrive, in constant memory."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._whole = _Group("")
        self._groups: dict[str, dict[str, _Group]] = {column: {} for column in columns}

    def add(self, result: TestResult) -> None:
        if not self._groups:
            return
        scores = [(data.name, data.score) for data in result.metrics_data if data.score is not None]
        if result.status is Status.SCORED:
            scores.append((PASS_RATE, float(result.success)))
        self._whole.add(scores)
        for column, groups in self._groups.items():
            values = values_of(result.test_case, column) or [NONE]
            for group in {self._group(groups, value) for value in values}:
                group.add(scores)

    @staticmethod
    def _group(groups: dict[str, _Group], value: str) -> _Group:
        """`Billing` and `billing` are one slice."""
        if value.casefold() not in groups and len(groups) >= MAX_SLICES:
            value = OTHERS
        if (key := value.casefold()) not in groups:
            groups[key] = _Group(value)
        return groups[key]

    def slices(self) -> list[Slice]:
        """By column, with the lowest pass rate first."""
        groups = [(by, group) for by, found in self._groups.items() for group in found.values()]
        tests = sum(len(group.totals) for _, group in groups)
        slices = [
            Slice(
                column=column,
                value=group.value,
                cases=group.cases,
                pass_rate=group.mean(PASS_RATE) if PASS_RATE in group.totals else None,
                means={name: group.mean(name) for name in group.totals if name != PASS_RATE},
                worse=[name for name in group.totals if self._p_value(group, name) * tests < ALPHA],
            )
            for column, group in groups
        ]
        order = list(self._groups)
        return sorted(slices, key=lambda s: (order.index(s.column), s.pass_rate or 0, s.value))

    def _p_value(self, group: _Group, name: str) -> float:
        """Fisher's exact test, one-sided, of how many scores lie under the whole run's mean."""
        whole, cut = self._whole, self._whole.mean(name)
        if group.mean(name) >= cut:
            return 1.0
        total, low = whole.scores[name].total(), whole.under(name, cut)
        drawn = group.scores[name].total()
        ways = _log_choose(total, drawn)
        return math.fsum(
            math.exp(_log_choose(low, count) + _log_choose(total - low, drawn - count) - ways)
            for count in range(group.under(name, cut), min(low, drawn) + 1)
        )


def _log_choose(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)


def sliced(
    run: EvaluationResult,
    columns: Sequence[str],
    results: Callable[[], Iterable[TestResult]],
) -> EvaluationResult:
    """A finished run, with its `slices` worked out.

    Args:
        run: The run.
        columns: `tags`, or metadata columns.
        results: Reads its results from the start.
    """
    check_columns((result.test_case for result in results()), columns)
    tally = SliceTally(columns)
    for result in results():
        tally.add(result)
    return replace(run, slices=tally.slices())
