"""The base of every metric."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from adjudge._internal.call_options import using
from adjudge._internal.cases import as_case
from adjudge._internal.loop import call, run_sync
from adjudge._internal.printing import printable
from adjudge._internal.secrets import Secrets
from adjudge.errors import DeclinedError, InputError, MissingFieldError, describe
from adjudge.metrics._core.exchange import as_exchange, on_turns
from adjudge.metrics._core.latest import Latest, recall, remember
from adjudge.metrics._core.ledger import Ledger
from adjudge.metrics._core.options import Configurable, shared_options
from adjudge.metrics._core.outcome import Outcome, as_outcome
from adjudge.metrics._core.references import best_outcome
from adjudge.questions import Judge, Task
from adjudge.results import MetricResult, Repeats, Status, usage_fields
from adjudge.spans import span
from adjudge.test_case import ConversationalTestCase, LLMTestCase, why_unreadable
from adjudge.text import shorten

Assessment = Outcome | float | None


@shared_options
class MetricOptions(Configurable):
    """The options of every metric.

    Args:
        threshold: The lowest score that passes.
        strict_mode: Score 1 if every verdict is good, else 0. The threshold becomes 1.
        include_reason: Whether the result has a reason.
        verbose_mode: Print the steps and verdicts.
        report_only: Show the score, but let it decide neither its case nor the gate.
        async_mode: No effect.
    """

    threshold: float = 0.5
    strict_mode: bool = False
    include_reason: bool = True
    verbose_mode: bool = False
    report_only: bool = False
    async_mode: bool = True


class Attempt(NamedTuple):
    result: MetricResult
    error: Exception | None = None
    """The exception behind an error result."""


class BaseMetric(MetricOptions):
    """Declare `fields` and write `assess`. A metric keeps nothing about a case.

    For options of its own, make the subclass a `@dataclass`: each field is an option.
    """

    name: str = ""
    """As it is reported. By default, the class's name."""
    fields: Sequence[str] = ()
    """What a case must have. `a|b` means either."""
    case_type: ClassVar[type] = LLMTestCase
    optional = False
    """A case that lacks its fields is not applicable, instead of an error."""
    runs_on: Callable[[Any], bool] | None = None
    """If it is set, a run leaves the metric out for the cases where it is false."""
    skippable = True
    """Whether `skip_missing` may skip it."""
    scoring_version = 1
    """Raise it when the same case would score otherwise. Runs compare only within one version."""
    repeats = 1

    score = Latest[float]()
    reason = Latest[str]()
    success = Latest[bool]()
    error = Latest[str]()
    evaluation_model = Latest[str]()
    evaluation_cost = Latest[float]()

    def _finish(self) -> None:
        if self.strict_mode:
            self.threshold = 1.0
        self.check()

    def assess(self, case: Any) -> Assessment | Awaitable[Assessment]:
        """Score one case, or raise. It may be async; a sync one runs on a worker thread."""
        raise NotImplementedError(f"{type(self).__name__} must define `assess`.")

    def needs(self) -> Iterable[tuple[Judge, Task | None]]:
        """Each judge that will be asked, and for what. `None` is a free-form question."""
        return ()

    def measure(self, test_case: Any, **hints: Any) -> float | None:
        """Score one case, and set `score`, `reason`, `success` and `result`.

        Returns the score, or `None` if the metric does not apply. A judge's failure raises
        `JudgeError`.

        Args:
            test_case: The case.
            hints: DeepEval's private arguments, which have no effect.
        """
        return self._report(run_sync(self._measure(test_case, hints)))

    async def a_measure(self, test_case: Any, **hints: Any) -> float | None:
        """`measure`, on the caller's event loop."""
        return self._report(await self._measure(test_case, hints))

    @property
    def result(self) -> MetricResult | None:
        """What `measure` last gave this thread or task, else anyone."""
        return recall(self)

    def remember(self, result: MetricResult) -> None:
        """Make this the result that `score`, `reason` and the like show to the caller."""
        remember(self, result)

    def is_successful(self) -> bool | None:
        """Whether the latest measurement passed."""
        return self.success if self.score is None else self.score >= self.threshold

    @property
    def __name__(self) -> str:
        return self.name or str(type(self).__name__)

    def check(self) -> None:
        """Refuse settings that can't work. They may have been set after construction."""
        if not isinstance(self.threshold, int | float) or not 0 <= self.threshold <= 1:
            raise InputError(f"`threshold` is a number from 0 to 1, not {self.threshold!r}.")

    def check_case(self, case: object) -> None:
        """Raise `InputError` if this metric can't score the case, as when a field is missing."""
        if self.case_type is LLMTestCase:
            case = as_exchange(case)
        if not isinstance(case, self.case_type):
            kinds = f"a {self.case_type.__name__}, not a {type(case).__name__}"
            raise MissingFieldError(f"{self.__name__} needs {kinds}.")
        self._check_fields(lambda name: getattr(case, name, None) is not None)

    def _check_fields(self, has: Callable[[str], bool]) -> None:
        for field in self.fields:
            if not any(map(has, field.split("|"))):
                names = field.replace("|", "` or `")
                raise MissingFieldError(f"{self.__name__} needs `{names}`, which is missing.")

    async def attempt(self, case: Any, repeats: int | None = None) -> Attempt:
        """Measure without raising or remembering. The runner and composite metrics call this.

        Args:
            case: A case that has been through `as_case`.
            repeats: How many times to judge it, if not the metric's own number.
        """
        started = time.perf_counter()
        failure = None
        with Ledger(case) as ledger, span(self.__name__, "metric") as traced:
            try:
                require_played(case)
                self.check_case(case)
                verdict = self._conclude(await self._outcomes(case, repeats or self.repeats))
            except Exception as error:
                failure = error
                verdict = {"status": Status.ERROR, "success": False, "error": describe(error)}
            traced["result"] = result = MetricResult(
                name=self.__name__,
                threshold=self.threshold,
                strict_mode=bool(self.strict_mode),
                notes=tuple(ledger.notes),
                evaluation_model=", ".join(ledger.models) or None,
                latency=time.perf_counter() - started,
                **usage_fields(ledger.usage),
                **verdict,
            )
        if self.verbose_mode:
            self._print(result)
        return Attempt(result, failure)

    async def _outcomes(self, case: Any, repeats: int) -> list[Outcome]:
        outcomes = [await self._outcome(case)]
        for repeat in range(1, repeats):
            with using(repeat=repeat):
                outcomes.append(await self._outcome(case))
        return outcomes

    async def _outcome(self, case: Any) -> Outcome:
        if self.case_type is LLMTestCase and (exchange := as_exchange(case)) is not case:
            return on_turns(await self._outcome(exchange))
        if getattr(case, "expected_outputs", None):
            read = "|".join(getattr(self, "shown_fields", self.fields))
            if not read or "expected_output" in read.split("|"):  # With none, it may read any.
                return await best_outcome(self._outcome, case)
        return as_outcome(await call(self.assess, case))

    def _conclude(self, outcomes: list[Outcome]) -> dict[str, Any]:
        """The fields of a result that did not fail."""
        scored = [
            (_tidy(outcome.all_good if self.strict_mode else outcome.score), outcome)
            for outcome in outcomes
            if outcome.score is not None
        ]
        shown = outcomes[0]
        verdict: dict[str, Any] = {"status": Status.NOT_APPLICABLE}
        if scored:
            scores = tuple(score for score, _ in scored)
            mean = _tidy(math.fsum(scores) / len(scores))
            shown = min(scored, key=lambda pair: abs(pair[0] - mean))[1]
            verdict = {"status": Status.SCORED, "score": mean, "success": mean >= self.threshold}
            if len(outcomes) > 1:
                passed = sum(score >= self.threshold for score in scores)
                spread = math.dist(scores, [mean] * len(scores)) / math.sqrt(len(scores) - 1 or 1)
                unstable = 0 < passed < len(scores) or len(scores) < len(outcomes)
                verdict["repeats"] = Repeats(scores, _tidy(spread), passed, unstable)
        reason = shown.reason if self.include_reason else None
        return verdict | {
            "reason": reason,
            "evidence": tuple(shown.evidence),
            "details": shown.details,
        }

    async def _measure(self, test_case: Any, hints: Iterable[str]) -> Attempt:
        """DeepEval's callers pass hints for its display, such as `_show_indicator`."""
        try:
            if options := [name for name in hints if not name.startswith("_")]:
                raise InputError(f"`measure` takes only a case. Set `{options[0]}` on the metric.")
            case = as_case(test_case)
            require_played(case)
            self.check_case(case)
            await prepare([self])
        except Exception as error:  # Remembered too, so that the previous score can't be misread.
            failed = MetricResult.failed(self.__name__, self.threshold, describe(error))
            return Attempt(failed, error)
        return await self.attempt(case)

    def _report(self, attempt: Attempt) -> float | None:
        if attempt.error:
            secrets = secrets_of([self])
            remember(self, secrets.data(attempt.result))
            raise secrets.error(attempt.error)
        remember(self, attempt.result)
        return attempt.result.score

    def _print(self, result: MetricResult) -> None:
        steps = getattr(self, "evaluation_steps", None) or ()
        lines = [
            f"{result.name}: {result.status if result.score is None else result.score}",
            *(f"  step {number}: {step}" for number, step in enumerate(steps, 1)),
            *(f"  [{e.verdict}] {shorten(e.text)} {e.reason}" for e in result.evidence),
            f"  {result.error or result.reason or ''}",
        ]
        print(printable("\n".join(lines)))


def require_played(case: object, place: str = "This case") -> None:
    """Refuse a scenario that has no turns yet, and a trace that could not be read."""
    if why := why_unreadable(case):
        raise InputError(why)
    if isinstance(case, ConversationalTestCase) and not case.turns:
        raise InputError(
            f"{place} has no turns yet. Only a real run with task= or --task plays it."
        )


def secrets_of(metrics: Iterable[BaseMetric]) -> Secrets:
    """Those of the environment, and of these metrics and their judges."""
    secrets = Secrets()
    for metric in metrics:
        secrets.learn_from(metric)
        with suppress(InputError):  # Its judge could not be made, and so has no key.
            for judge, _ in metric.needs():
                secrets.learn_from(judge)
    return secrets


def _tidy(score: float) -> float:
    """Rounding keeps float error from putting a score just under its threshold, or over 1."""
    return min(1.0, max(0.0, round(float(score), 12)))


async def attempt_all(metrics: Iterable[BaseMetric], case: Any) -> list[Attempt]:
    """Every metric on one case, at once. They start in order, and one alone needs no task."""
    jobs = [metric.attempt(case) for metric in metrics]
    return [await jobs[0]] if len(jobs) == 1 else await asyncio.gather(*jobs)


async def prepare(metrics: Sequence[BaseMetric]) -> None:
    """Raise for a judge that can't do its metric; only then get the judges ready."""
    judges = {}
    for metric in metrics:
        metric.check()
        for judge, task in metric.needs():
            if why := judge.declines(task):
                raise DeclinedError(f"{metric.__name__}: {why}")
            judges[id(judge)] = judge
    for judge in judges.values():
        await judge.prepare()
