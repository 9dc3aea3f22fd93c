"""One metric over several judges."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from adjudge.errors import InputError, most_serious
from adjudge.metrics._core.base import BaseMetric, attempt_all
from adjudge.metrics._core.composite import inner_metric, nested_copy
from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.models.spec import resolve_judge
from adjudge.questions import Judge, Task
from adjudge.results import MetricResult

MAX_JURORS = 10
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "min": min,
}


@dataclass
class JuryMetric(BaseMetric):
    """One metric, scored by several judges, with their disagreement shown.

    Args:
        base_metric: A judged metric, its name or its options.
        models: 2 to 10 judges.
        aggregate: How their scores are combined: `mean`, `median` or `min`.
    """

    case_type = object

    base_metric: Any
    models: Sequence[Any]
    aggregate: Literal["mean", "median", "min"] = "mean"

    def __post_init__(self) -> None:
        self.base_metric = inner_metric(self.base_metric)
        if not isinstance(self.models, list | tuple) or not 2 <= len(self.models) <= MAX_JURORS:
            raise InputError(f"`models` is a list of 2 to {MAX_JURORS} judges.")
        self.models = [resolve_judge(model) for model in self.models]
        self.name = f"{self.base_metric.__name__} [Jury]"
        self.skippable = self.base_metric.skippable
        for option in ("threshold", "report_only"):
            vars(self).setdefault(option, getattr(self.base_metric, option))

    @property
    def fields(self) -> Sequence[str]:  # type: ignore[override]
        return list(self.base_metric.fields)

    def _jurors(self) -> list[BaseMetric]:
        return [nested_copy(self.base_metric, self, model) for model in self.models]

    def check(self) -> None:
        super().check()
        self.base_metric.check()
        if self.aggregate not in _AGGREGATES:
            raise InputError(f"`aggregate` is one of {', '.join(_AGGREGATES)}.")
        if len(set(map(id, self.models))) < len(self.models):
            raise InputError("A jury can list each judge only once.")
        if not isinstance(self.base_metric, JudgedMetric) or any(
            judge is not self.models[0] for judge, _ in self._jurors()[0].needs()
        ):
            raise InputError("A jury needs a judged metric, no part of which names its own judge.")

    def check_case(self, case: object) -> None:
        self.base_metric.check_case(case)

    def needs(self) -> Iterable[tuple[Judge, Task | None]]:
        return [need for juror in self._jurors() for need in juror.needs()]

    async def assess(self, case: Any) -> Outcome:
        # The first juror starts first, so it is the one to write any steps that all will follow.
        attempts = await attempt_all(self._jurors(), case)
        if errors := [attempt.error for attempt in attempts if attempt.error]:
            raise most_serious(errors)
        names = [model.get_model_name() for model in self.models]
        return self._combined(list(zip(names, (each.result for each in attempts), strict=True)))

    def _combined(self, votes: list[tuple[str, MetricResult]]) -> Outcome:
        scores = [result.score for _, result in votes if result.score is not None]
        unanimous = len({result.success for _, result in votes}) == 1
        details = {
            "jurors": [
                {"model": name, "score": vote.score, "success": vote.success, "reason": vote.reason}
                for name, vote in votes
            ],
            "spread": round(max(scores) - min(scores), 12) if scores else None,
            "unanimous": unanimous,
        }
        evidence = [
            replace(item, reason=f"{name}: {item.reason}")
            for name, vote in votes
            for item in vote.evidence
        ]
        tally = ", ".join(
            f"{name} {'not applicable' if vote.score is None else f'{vote.score:.2f}'}"
            for name, vote in votes
        )
        name, lowest = min(votes, key=lambda vote: (vote[1].score is None, vote[1].score))
        reason = f"The judges {'agree' if unanimous else 'disagree'}: {tally}."
        reason += f" {name}: {lowest.reason}" if lowest.reason else ""
        score = _AGGREGATES[self.aggregate](scores) if scores else None
        return Outcome(score, reason, evidence, details)
