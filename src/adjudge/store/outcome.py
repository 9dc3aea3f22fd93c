"""How a result ended, in the one word that is stored, filtered on and shown."""

from adjudge.results import MetricResult, Status, TestResult

OUTCOMES = {
    "passed": "Passed",
    "failed": "Failed",
    "error": "Error",
    "not_applicable": "Not applicable",
}


def outcome(result: TestResult | MetricResult) -> str:
    status = result.status
    if status is not Status.SCORED:
        return status.value
    return "passed" if result.success else "failed"
