"""`adjudge run --dry-run`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from adjudge.errors import MissingFieldError
from adjudge.report.overview import dollars
from adjudge.report.terminal import print_table, say
from adjudge.runner.estimate import estimate
from adjudge.usage import Usage

if TYPE_CHECKING:
    from adjudge.experiment import Matrix


def print_estimate(
    cases: Iterable[Any],
    metrics: Sequence[Any],
    repeats: int | None,
    skip_missing: bool,
    batch: bool,
    has_task: bool,
) -> None:
    try:
        plan = estimate(cases, metrics, repeats, skip_missing=skip_missing, batch=batch)
    except MissingFieldError as error:
        why = "\nA dry run doesn't call the task, so it needs answers in the file." * has_task
        raise MissingFieldError(f"{error}{why}") from None
    rows = [_row(name, usage) for name, usage in plan.metrics.items()]
    rows += [(name, *["unknown"] * 4) for name in plan.unknown]
    _print("Metric", rows, plan.total, plan.cases)
    if batch:
        say("The cost is at batch prices: 50% off.")


def print_experiment_estimate(
    cases: Iterable[Any],
    matrix: Matrix,
    metrics: Sequence[Any],
    repeats: int | None,
    skip_missing: bool,
) -> None:
    from adjudge.experiment import estimate_experiment

    plans = estimate_experiment(cases, matrix, metrics, repeats=repeats, skip_missing=skip_missing)
    rows = [_row(name, plan.total) for name, plan in plans.items()]
    total = sum((plan.total for plan in plans.values()), Usage())
    _print("Variant", rows, total, next(iter(plans.values())).cases)
    say("It counts the answers, each as ten short sentences, and their judging.")


def _print(heading: str, rows: Sequence[Sequence[str]], total: Usage, cases: int) -> None:
    say(f"Dry run: no judge was called. Cases: {cases:,}.")
    headings = (heading, "Calls", "Input tokens", "Output tokens", "Cost")
    print_table(headings, [*rows, _row("Total", total)])
    say("An estimate for an empty cache, with no retries and no hidden reasoning.")


def _row(name: str, usage: Usage) -> tuple[str, ...]:
    counts = (f"{count:,}" for count in (usage.calls, usage.input_tokens, usage.output_tokens))
    return name, *counts, "unknown" if usage.cost is None else dollars(usage.cost)
