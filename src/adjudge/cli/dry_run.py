"""`adjudge run --dry-run`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from adjudge.report.terminal import print_table, say
from adjudge.runner.estimate import estimate
from adjudge.usage import Usage


def print_estimate(
    cases: Iterable[Any],
    metrics: Sequence[Any],
    repeats: int | None,
    skip_missing: bool,
    batch: bool,
) -> None:
    plan = estimate(cases, metrics, repeats, skip_missing=skip_missing, batch=batch)
    rows = [_row(name, usage) for name, usage in plan.metrics.items()]
    rows += [(name, *["unknown"] * 4) for name in plan.unknown]
    say(f"Dry run: no judge was called. Cases: {plan.cases:,}.")
    print_table(
        ("Metric", "Calls", "Input tokens", "Output tokens", "Cost"),
        [*rows, _row("Total", plan.total)],
    )
    say("An estimate for an empty cache, with no retries and no hidden reasoning.")
    if batch:
        say("The cost is at batch prices: 50% off.")


def _row(name: str, usage: Usage) -> tuple[str, ...]:
    counts = (f"{count:,}" for count in (usage.calls, usage.input_tokens, usage.output_tokens))
    cost = "unknown" if usage.cost is None else f"${usage.cost:,.4f}"
    return name, *counts, "under $0.0001" if usage.cost and usage.cost < 0.0001 else cost
