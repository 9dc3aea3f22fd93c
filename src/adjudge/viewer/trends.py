"""Each metric's mean over the runs of one name, and which of the means can be compared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import islice

from adjudge.analysis.compare import check_comparable
from adjudge.analysis.table import question_of
from adjudge.errors import InputError
from adjudge.run_record import EvaluationResult, MetricSummary
from adjudge.store import StoredRun

MAX_UNSCORED = 0.1
"""With a larger share of errors and blank answers, a mean says little about the application."""
_SAMPLED = 200
"""A run stored by 0.1.0 has no fingerprints, so this many of its cases stand for it."""


@dataclass(eq=False)
class Point:
    stored: StoredRun
    time: datetime
    row: MetricSummary
    judge: str
    flag: str | None
    """Why the mean can't be trusted. It is then not drawn."""
    previous: Point | None = None
    """The latest earlier point with the same cases, judge and settings."""


class Lines:
    """Collects points, oldest first, and joins those that can be compared."""

    def __init__(self) -> None:
        self.points: dict[str, list[Point]] = {}
        """By metric."""
        self._ends = defaultdict[Hashable, list[Point]](list)

    def add(self, metric: str, point: Point, cases: Hashable = None) -> None:
        self.points.setdefault(metric, []).append(point)
        if not point.flag:
            ends = self._ends[metric, point.judge, cases]
            point.previous = next((end for end in ends if _same_settings(end, point, metric)), None)
            ends[:] = [point, *(end for end in ends if end is not point.previous)]


def trends(runs: Sequence[StoredRun]) -> dict[str, list[Point]]:
    """Each metric's points, from runs that are given oldest first."""
    lines = Lines()
    for stored in runs:
        time = datetime.fromisoformat(stored.run.started_at)
        for name, row in stored.run.summary.items():
            point = Point(stored, time, row, judge_of(stored, name), _flag(stored.run, row))
            lines.add(name, point, None if point.flag else _cases(stored))
    return dict(sorted(lines.points.items(), key=lambda item: item[1][-1].time, reverse=True))


def judge_of(stored: StoredRun, metric: str) -> str:
    return ", ".join(sorted(stored.run.judges(metric))) or "No judge"


def many_errors(row: MetricSummary, blank: int = 0) -> str | None:
    """A flag, if too many cases were lost to errors and to blank answers."""
    if row.errors + blank <= MAX_UNSCORED * row.total:
        return None
    lost = {"had errors": row.errors, "were blank": blank}
    return " ".join(f"{count:,} of {row.total:,} {what}." for what, count in lost.items() if count)


def _flag(run: EvaluationResult, row: MetricSummary) -> str | None:
    if run.stopped:
        return "The run is unfinished."
    few = not row.scored or row.scored < run.verdict.gate.min_scored * row.total
    return many_errors(row, run.blank_answers) or (
        f"Only {row.scored:,} of {row.total:,} were scored." if few else None
    )


def _same_settings(earlier: Point, later: Point, metric: str) -> bool:
    try:
        check_comparable(
            earlier.stored.run.metrics,
            [one for one in later.stored.run.metrics if one.name == metric],
        )
    except InputError:
        return False
    return True


@lru_cache(maxsize=10_000)
def _cases(stored: StoredRun) -> Hashable:
    """Equal for runs of the same questions, in any order."""
    if stored.has_outlines:
        rows = stored.query("SELECT json_extract(json, '$[3]') FROM outlines")
        return len(rows), sum(question for (question,) in rows)
    sample = islice(stored.results(), _SAMPLED)
    return stored.run.cases.total, sum(question_of(result.test_case) for result in sample)
