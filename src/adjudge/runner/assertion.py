"""`assert_test`: one case as a test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge._internal.lazy import load
from adjudge._internal.listeners import baseline_metrics, on_assertion
from adjudge._internal.loop import run_sync
from adjudge.errors import InputError, JudgeError
from adjudge.results import MetricResult, Status, TestResult
from adjudge.runner.run import Run


def assert_test(
    test_case: Any = None,
    metrics: Sequence[Any] = (),
    golden: Any = None,
    run_async: bool = True,
    **options: Any,
) -> TestResult:
    """Score one case in a test, and return its result.

    A low score, no score or a blank answer raises `AssertionError`. An error is raised as itself.

    Args:
        test_case: The case to score.
        metrics: Metric objects, or their names.
        golden: Instead of a case, the golden that this pytest test has run its traced
            application on.
        run_async: With `False`, the metrics run one at a time.
        options: Those of `evaluate`.
    """
    __tracebackhide__ = True
    if golden is not None and test_case is not None:
        raise InputError("Give `test_case` or `golden`, not both.")
    if golden is not None and "task" not in options:
        golden, options["task"] = load("adjudge.compat.replay:traced_test")(golden)
    defaults: dict[str, Any] = {"max_concurrent": None if run_async else 1, "display": False}
    run = Run([golden or test_case], metrics, **defaults | options)
    if baseline_metrics and baseline_metrics[-1]:
        from adjudge.runner.baseline import lend_steps

        lend_steps(baseline_metrics[-1], run.scorer.metrics)
    finished = run_sync(run.execute())
    [result] = finished.test_results
    if result.status is Status.NOT_APPLICABLE:
        result = replace(result, success=False, failure="Nothing was scored.")
    measured = run.scorer.metrics_for(result.test_case)
    for metric, data in zip(measured.values(), result.metrics_data, strict=False):
        metric.remember(data)
    if on_assertion:
        on_assertion[-1](result, finished.metrics)
    failures = [_explain(data) for data in result.metrics_data if _scored_low(data)]
    if error := run.scorer.first_error:
        for failure in failures:
            error.add_note(failure)
        if isinstance(error, JudgeError):
            _drop_frames(error)
        run.secrets.data(run.test_cases)  # To learn those in its metadata.
        raise run.secrets.error(error)
    if result.failure:
        unscored = (data for data in result.metrics_data if data.score is None)
        failures[:0] = [result.failure, *(f"{d.name}: {d.reason or d.status}" for d in unscored)]
    if failures:
        raise AssertionError("\n".join(failures))
    return result


def _drop_frames(error: BaseException | None) -> None:
    """Pytest would print pages of an SDK's frames with their arguments, a key among them."""
    while error is not None and error.__traceback__:
        error = error.with_traceback(None).__cause__ or error.__context__


def _scored_low(result: MetricResult) -> bool:
    return result.status is Status.SCORED and not (result.success or result.report_only)


def _explain(result: MetricResult) -> str:
    from adjudge.report.wording import score_text

    score = score_text(result)
    lines = [f"{result.name} scored {score}, under its threshold of {result.threshold}."]
    if result.reason:
        lines.append(f"  Reason: {result.reason}")
    lines += [f"  [{item.verdict}] {item.text}" for item in result.offending[:10] if item.text]
    return "\n".join(lines)
