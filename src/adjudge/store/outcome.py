"""How results are grouped: by how they ended, and by tenths of the score."""

from bisect import bisect
from collections import Counter

from adjudge.results import MetricResult, Status, TestResult

OUTCOMES = {
    "passed": "Passed",
    "failed": "Failed",
    "error": "Error",
    "not_applicable": "Not applicable",
}

Bands = Counter[tuple[int | None, str]]
"""Results, counted by band and outcome."""
BAND_EDGES = [tenth / 10 - 1e-10 for tenth in range(1, 10)]


def band(score: float | None) -> int | None:
    return None if score is None else bisect(BAND_EDGES, score)


def outcome(result: TestResult | MetricResult) -> str:
    status = result.status
    if status is not Status.SCORED:
        return status.value
    return "passed" if result.success else "failed"
