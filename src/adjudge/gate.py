"""Whether a run passes. The verdict is reached here, and everything else only shows it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from adjudge._internal.printing import percent, plural
from adjudge.comparison import Comparison
from adjudge.errors import InputError

if TYPE_CHECKING:
    from adjudge.run_record import Counts, EvaluationResult

_IF_FEW = "(if that is expected, lower --min-scored, or --adjudge-min-scored in pytest)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Gate:
    """What a run must meet to pass.

    Args:
        min_pass_rate: The share of scored cases that must pass. By default all of them, or
            with a baseline, at least one.
        min_scored: The share of the cases that each metric must give a score.
        min_paired: The share of the baseline's cases that must be found again.
        fail_on_new_failure: Fail if any case fails that didn't in the baseline.
        same_metrics: Fail if a metric that decided the baseline's cases is not run.
        force: Use a baseline that is unfinished, or that had other judges or steps.
    """

    min_pass_rate: float | None = None
    min_scored: float = 0.5
    min_paired: float = 2 / 3
    fail_on_new_failure: bool = False
    same_metrics: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        shares = {"min_scored": self.min_scored, "min_paired": self.min_paired}
        for name, share in (shares | {"min_pass_rate": self.min_pass_rate or 0}).items():
            if not (isinstance(share, int | float) and 0 <= share <= 1):
                raise InputError(f"`{name}` is a number from 0 to 1, such as 0.8, not {share!r}.")

    def changed(self, **settings: Any) -> Gate:
        """A copy with other settings.

        Args:
            settings: Any of the gate's. One that is `None`, as an absent flag is, stays as it was.
        """
        return replace(self, **{key: value for key, value in settings.items() if value is not None})

    def decide(
        self,
        run: EvaluationResult,
        comparison: Comparison | None = None,
        refusal: str | None = None,
    ) -> GateResult:
        """The verdict on a run.

        Args:
            run: The run. Only its summary is read.
            comparison: Its comparison with the baseline, if it has one.
            refusal: Why it could not be compared with the baseline, if it couldn't.
        """
        errors = list(self._errors(run, comparison))
        failures = [] if run.stopped else list(self._failures(run, comparison, refusal))
        status: GateStatus = "error" if errors else "failed" if failures else "passed"
        reasons = errors + failures or list(self._met(run, comparison))
        return GateResult(status, reasons, self, comparison, refusal)

    def _errors(self, run: EvaluationResult, comparison: Comparison | None) -> Iterator[str]:
        if run.stopped:
            yield "the run is unfinished"
        if run.cases.errors:
            yield f"{run.cases.errors:,} of {plural(run.cases.total, 'case')} had errors"
        if comparison and comparison.baseline_stopped and not self.force:
            yield "the baseline is unfinished"

    def _failures(
        self, run: EvaluationResult, comparison: Comparison | None, refusal: str | None
    ) -> Iterator[str]:
        if run.cases.pass_rate is None:
            if not run.cases.errors:
                yield "nothing was scored"
            return
        needed = self._needed(bool(comparison or refusal))
        if run.cases.pass_rate < (needed or 0):
            blank = f" ({plural(run.blank_answers, 'blank answer')})" if run.blank_answers else ""
            yield _pass_rate(run, needed or 0) + blank
        elif needed is None and not run.cases.passed:
            yield "no case passed"
        if run.must_pass_failed:
            yield f"{plural(run.must_pass_failed, 'must-pass case')} failed"
        deciding = {name: row for name, row in run.summary.items() if not row.report_only}
        yield from list(self._unscored(deciding)) or self._unscored({"the run": run.cases})
        if refusal:
            yield f"it can't be compared with the baseline: {refusal.removesuffix('.')}"
        if comparison:
            yield from self._against(comparison, run.cases.errors)

    def _unscored(self, counts: Mapping[str, Counts]) -> Iterator[str]:
        for name, row in counts.items():
            if (judged := row.total - row.errors) and row.scored / judged < self.min_scored:
                share = f"{row.scored:,} of {plural(judged, 'case')}"
                yield f"{name} scored only {share}, and {self.min_scored:.0%} is needed {_IF_FEW}"

    def _against(self, comparison: Comparison, errors: int) -> Iterator[str]:
        yield from comparison.regressions
        # Pairs that this run lost to errors have their own reason.
        paired = min(comparison.pairs, comparison.passed.total + errors)
        if paired / comparison.cases_before < self.min_paired:
            share = f"{paired:,} of the baseline's {plural(comparison.cases_before, 'case')}"
            yield f"only {share} could be compared, and {self.min_paired:.0%} is needed"
        elif comparison.added_cases_collapse:
            share = f"{comparison.added_failing:,} of {plural(comparison.cases_after, 'case')}"
            yield f"the run collapsed: {share} are new and fail"
        for name in comparison.dropped if self.same_metrics and not self.force else ():
            yield f"{name} decided the baseline's cases, and was not run"
        if self.fail_on_new_failure and comparison.newly_failing:
            yield f"{plural(comparison.newly_failing, 'case')} newly failed"

    def _met(self, run: EvaluationResult, comparison: Comparison | None) -> Iterator[str]:
        if (needed := self._needed(bool(comparison))) is not None:
            yield _pass_rate(run, needed)
        if comparison:
            count = comparison.newly_failing
            though = f", though {plural(count, 'case')} newly failed" if count else ""
            yield f"the run is not clearly worse than its baseline{though}"

    def _needed(self, has_baseline: bool) -> float | None:
        return 1.0 if self.min_pass_rate is None and not has_baseline else self.min_pass_rate


def _pass_rate(run: EvaluationResult, needed: float) -> str:
    return f"the pass rate is {percent(run.cases.pass_rate)}, and {needed * 100:g}% is needed"


GateStatus = Literal["passed", "failed", "error"]


@dataclass(frozen=True, slots=True)
class GateResult:
    """A run's verdict. `error` means that the run is unfinished or has errors, so can't pass."""

    status: GateStatus
    reasons: list[str]
    """Every rule that the run broke or, if it passed, those that it met."""
    gate: Gate
    comparison: Comparison | None = None
    refusal: str | None = None
    """Why there is no comparison, though there was a baseline."""

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def exit_code(self) -> int:
        """0 if the run passed, 1 if it failed, and 3 if it has errors or is unfinished."""
        return {"passed": 0, "failed": 1, "error": 3}[self.status]

    @property
    def headline(self) -> str:
        return "Gate passed" if self.passed else "Gate failed"

    def __str__(self) -> str:
        return f"{self.headline}: {'; '.join(self.reasons)}."
