"""How results are grouped: by how they ended, and by tenths of the score."""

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
BAND_SQL = "min(CAST(score * 10 + 1e-9 AS INTEGER), 9)"


def band(score: float | None) -> int | None:
    return None if score is None else min(int(score * 10 + 1e-9), 9)


def outcome(result: TestResult | MetricResult) -> str:
    status = result.status
    if status is not Status.SCORED:
        return status.value
    return "passed" if result.success else "failed"
