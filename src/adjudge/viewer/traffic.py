"""A monitor's scores over time: each metric's mean over the traces of equal periods."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from adjudge.analysis.summary import mean_interval
from adjudge.run_record import MetricSummary
from adjudge.store import StoredRun
from adjudge.viewer.trends import Lines, Point, judge_of, many_errors

SPANS = {"hour": 60, "day": 24 * 60, "week": 7 * 24 * 60, "all": 10**8}
"""In minutes, up to the latest trace."""
PERIODS = {
    1: "minute",
    5: "5 minutes",
    15: "15 minutes",
    60: "hour",
    180: "3 hours",
    720: "12 hours",
    1440: "day",
    10_080: "week",
}
_MAX_POINTS = 100


class _Minute(NamedTuple):
    metric: str
    minute: int
    total: int
    errors: int
    scored: int
    score_sum: float
    squares: float


def traffic(runs: Sequence[StoredRun], span: str) -> tuple[dict[str, list[Point]], str]:
    """Each metric's points, and the period that a point covers.

    Args:
        runs: The runs of one monitor, oldest first.
        span: A key of `SPANS`.
    """
    runs = [stored for stored in runs if stored.run.cases.total]
    since = max(map(_end, runs), default=datetime.now(UTC)) - timedelta(minutes=SPANS[span])
    found = [(stored, row) for stored in runs if _end(stored) >= since for row in _minutes(stored)]
    last = max((row.minute for _, row in found), default=0)
    found = [(stored, row) for stored, row in found if row.minute > last - SPANS[span]]
    length = last - min((row.minute for _, row in found), default=0)
    period = next((period for period in PERIODS if length < period * _MAX_POINTS), max(PERIODS))
    groups = defaultdict[Hashable, list[tuple[StoredRun, _Minute]]](list)
    judges = lru_cache(maxsize=None)(judge_of)
    for stored, row in sorted(found, key=lambda pair: pair[1].minute):
        groups[row.metric, row.minute // period, judges(stored, row.metric)].append((stored, row))
    lines = Lines()
    for group in groups.values():
        stored, latest = group[-1]
        start = datetime.fromtimestamp(latest.minute // period * period * 60, UTC)
        summary = _summary([row for _, row in group])
        flag = many_errors(summary) or (None if summary.scored else "Nothing was scored.")
        lines.add(latest.metric, Point(stored, start, summary, judges(stored, latest.metric), flag))
    return lines.points, PERIODS[period]


def _end(stored: StoredRun) -> datetime:
    return datetime.fromisoformat(stored.run.started_at) + timedelta(seconds=stored.run.duration)


@lru_cache(maxsize=2_000)
def _minutes(stored: StoredRun) -> list[_Minute]:
    rows = stored.query(
        "SELECT metric, minute, count(*), sum(outcome = 'error'), count(score), total(score), "
        "total(score * score) FROM scores JOIN minutes USING (idx) GROUP BY 1, 2"
    )
    return list(map(_Minute._make, rows))


def _summary(rows: Sequence[_Minute]) -> MetricSummary:
    total, errors, scored, score_sum, squares = map(
        sum, zip(*(row[2:] for row in rows), strict=True)
    )
    return MetricSummary(
        total=total,
        errors=errors,
        scored=scored,
        not_applicable=total - errors - scored,
        mean=score_sum / scored if scored else None,
        interval=mean_interval(scored, score_sum, squares),
    )
