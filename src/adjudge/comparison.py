"""What a comparison of two runs found. `analysis.compare` works it out."""

from __future__ import annotations

from dataclasses import dataclass, field

ALPHA = 0.05


@dataclass(frozen=True, slots=True)
class Flip:
    """A case that one metric passed in one run and failed in the other."""

    name: str
    input: str
    before: float
    after: float
    passes_now: bool


@dataclass(frozen=True, slots=True)
class NewFailure:
    """A case that fails now and didn't before, or that fails and is new."""

    index: int
    """In the later run."""
    name: str
    input: str
    why: str
    added: bool


@dataclass(frozen=True, slots=True)
class CountChange:
    """How many of `total` paired cases something held for, in each run."""

    total: int
    before: int
    after: int
    p_value: float

    @property
    def fell(self) -> bool:
        return self.p_value < ALPHA and self.after < self.before

    @property
    def rose(self) -> bool:
        return self.p_value < ALPHA and self.after > self.before


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricChange:
    """One metric on the paired cases. With no pair of scores, the means are `None`."""

    name: str
    pairs: int
    """Cases that both runs scored."""
    left_out: dict[str, int]
    """The other paired cases, by cause."""
    before: float | None
    after: float | None
    change: float
    interval: tuple[float, float]
    p_value: float
    """Two-sided, and corrected for the number of things tested."""
    scored: CountChange
    """Paired cases that got a score, among those with no error."""
    now_fail: int
    now_pass: int
    flips: list[Flip]
    """The largest falls first. A stored verdict lists only a few."""
    report_only: bool

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA

    @property
    def regressed(self) -> bool:
        return self.significant and self.change < 0

    @property
    def collapsed(self) -> bool:
        """The mean lost over half of the scale, which a few cases can't make significant."""
        return self.change < -0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """Two runs, case by case. A stored verdict has all the counts, and cuts the lists short."""

    baseline: str
    """The earlier run's id."""
    baseline_stopped: str | None
    cases_before: int
    cases_after: int
    pairs: int
    ambiguous: int
    """Pairs that were made in file order, among several cases with the same question."""
    passed: CountChange
    """Paired cases that passed, among those with no error."""
    failed: CountChange
    metrics: dict[str, MetricChange]
    uncompared: list[str]
    """Metrics that one run lacks."""
    dropped: list[str] = field(default_factory=list)
    """Those of them that decided the earlier run's cases."""
    newly_failing: int
    added_failing: int = 0
    """Those of them that have no pair."""
    new_failures: list[NewFailure]
    only_before: list[str]
    only_after: list[str]
    """The unpaired cases, each by its name or, with none, its input."""
    fallen_slices: list[str] = field(default_factory=list)
    """The slices whose scores fell significantly, as `column: value`."""

    @property
    def collapsed(self) -> bool:
        """Over half of the pairs stopped passing; or three or more did, and half or all."""
        lost, half = self.passed.before - self.passed.after, self.passed.total / 2
        return lost > half or (lost >= 3 and (lost == half or not self.passed.after))

    @property
    def only_worse(self) -> bool:
        """No case is new, some stopped passing, and no metric passes one that it failed before."""
        gained = any(one.now_pass for one in self.metrics.values() if not one.report_only)
        lost = self.passed.after < self.passed.before
        return lost and not gained and self.pairs == self.cases_after

    @property
    def added_cases_collapse(self) -> bool:
        """New cases that fail raise the failing share by over a half, which no pair can show."""
        earlier = self.failed.before / (self.failed.total or 1)
        return self.added_failing / self.cases_after - earlier > 0.5

    @property
    def regressions(self) -> list[str]:
        """Each way in which the later run is worse."""
        found = []
        for name, metric in self.metrics.items():
            if metric.report_only:
                continue
            if metric.regressed or metric.collapsed:
                how = "fell significantly" if metric.regressed else "collapsed"
                found.append(f"{name} {how}, from {metric.before:.2f} to {metric.after:.2f}")
            if (scored := metric.scored).fell:
                found.append(f"{name} scored {_against(scored)}")
        if not found and self.failed.rose:
            found.append(f"the run failed {_against(self.failed)}")
        if not found and self.collapsed:
            found.append(f"the run collapsed: it passed {_against(self.passed)}")
        return found

    @property
    def regressed(self) -> bool:
        return bool(self.regressions)


def _against(count: CountChange) -> str:
    return f"{count.after:,} of {count.total:,} paired cases, against {count.before:,} before"
