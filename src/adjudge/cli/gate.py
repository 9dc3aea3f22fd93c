"""The verdict of `adjudge run`: on its pass rate, and against any baseline."""

from __future__ import annotations

from collections.abc import Sequence

from adjudge.cli import ERRORS, GATE_FAILED
from adjudge.errors import InputError, require
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.definition import definition
from adjudge.metrics.g_eval import GEval
from adjudge.report.overview import percent
from adjudge.report.terminal import say
from adjudge.run_record import EvaluationResult
from adjudge.runner.scorer import distinct_names


class Baseline:
    """An earlier run. What would make it incomparable is found before anything is spent."""

    def __init__(self, name: str, metrics: Sequence[BaseMetric], force: bool) -> None:
        from adjudge.analysis.compare import check_comparable
        from adjudge.store import load_run

        require("stats", "scipy")
        self.run, self.force = load_run(name), force
        if self.run.stopped and not force:  # Few cases would pair, and the gate would pass.
            raise InputError(f"The baseline {name} is unfinished. To use it anyway, add --force.")
        named = dict(zip(distinct_names(metrics), metrics, strict=True))
        if not named.keys() & self.run.summary.keys():
            raise InputError(f"The baseline has only other metrics: {', '.join(self.run.summary)}.")
        for old in self.run.metrics:
            metric = named.get(old.name)
            if isinstance(metric, GEval) and metric.criteria == old.options.get("criteria"):
                steps = metric.evaluation_steps or old.options.get("evaluation_steps")
                metric.evaluation_steps = steps
        if not force:
            check_comparable(self.run.metrics, [definition(m, name) for name, m in named.items()])

    def regressed(self, run: EvaluationResult) -> bool:
        from adjudge.analysis.compare import compare
        from adjudge.cli.compare import print_comparison

        comparison = compare(self.run, run, force=self.force)
        say(f"\nAgainst the baseline {self.run.run_id}", "bold")
        print_comparison(comparison)
        return comparison.regressed


def exit_code(run: EvaluationResult, min_pass_rate: float | None, baseline: Baseline | None) -> int:
    """With a baseline, the pass rate counts only if a minimum was given."""
    if run.cases.errors or run.stopped:
        return _verdict(ERRORS, "some results are errors")
    if not run.cases.scored:
        return _verdict(GATE_FAILED, "nothing was scored")
    if baseline and baseline.regressed(run):
        return _verdict(GATE_FAILED, "the run is worse than its baseline")
    if baseline and min_pass_rate is None:
        return _verdict(0, "the run is not clearly worse than its baseline")
    needed = 1 if min_pass_rate is None else min_pass_rate
    rates = f"the pass rate is {percent(run.cases.pass_rate)}, and {needed * 100:g}% is needed"
    return _verdict(0 if run.passes(needed) else GATE_FAILED, rates)


def _verdict(code: int, why: str) -> int:
    say(f"Gate {'failed' if code else 'passed'}: {why}.", "bold red" if code else "green")
    return code
