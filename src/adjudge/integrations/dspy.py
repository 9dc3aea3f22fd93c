"""Our metrics as a DSPy metric function."""

from __future__ import annotations

import hashlib
import logging
import statistics
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from adjudge._internal.loop import SharedWork, run_sync
from adjudge._internal.values import to_text
from adjudge.errors import InputError, MissingFieldError, describe, require
from adjudge.metrics._core.base import attempt_all, prepare, secrets_of
from adjudge.metrics._core.resolve import as_metrics
from adjudge.results import MetricResult
from adjudge.runner.scorer import distinct_names
from adjudge.test_case import LLMTestCase
from adjudge.text import shorten

FieldSource = str | Callable[[Any, Any], Any]

REMEMBERED = 20_000
SOURCES = {
    "input": "gold.question",
    "expected_output": "gold.answer",
    "context": "gold.context",
    "expected_tools": "gold.expected_tools",
    "expected_ids": "gold.expected_ids",
    "actual_output": "pred.answer",
    "retrieval_context": "pred.retrieved_context",
    "tools_called": "pred.tools_called",
    "retrieved_ids": "pred.retrieved_ids",
}
_counting = threading.Lock()


class _Grade(NamedTuple):
    score: float
    passed: bool
    feedback: str


class MetricsFunction:
    """A function of an example and a prediction. Copies share its memory of scores."""

    def __init__(self, metrics: Sequence[Any], fields: Mapping[str, FieldSource] | None) -> None:
        self.metrics = as_metrics(metrics)
        self._names = distinct_names(self.metrics)
        named = zip(self._names, self.metrics, strict=True)
        self._deciding = [name for name, metric in named if not metric.report_only]
        if not self._deciding:
            raise InputError("Give at least one metric that is not `report_only`.")
        self.errors = 0
        """How many calls raised. DSPy carries on, and counts each as a failed example."""
        self.last_error: str | None = None
        self.__name__ = "metric"
        self._sources: dict[str, FieldSource] = dict(SOURCES)
        for field, source in (fields or {}).items():
            if field not in SOURCES:
                raise InputError(f"`fields` has no {field!r}. Use: {', '.join(SOURCES)}.")
            bare = isinstance(source, str) and not source.startswith(("gold.", "pred."))
            self._sources[field] = f"{SOURCES[field][:5]}{source}" if bare else source
        declared = (
            field for metric in self.metrics for field in metric.fields or ["actual_output"]
        )
        self._needed = list(dict.fromkeys(["input", *declared]))
        self._grades = OrderedDict[bytes, _Grade]()
        self._in_flight = SharedWork[_Grade]()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __call__(
        self,
        gold: Any,
        pred: Any,
        trace: Any = None,
        pred_name: str | None = None,
        pred_trace: Any = None,
    ) -> Any:
        try:
            grade = self._grade(gold, pred)
        except Exception as error:
            shown = secrets_of(self.metrics).error(error)
            with _counting:
                self.errors += 1
                self.last_error = describe(shown)
                logging.getLogger("adjudge").error(
                    "No score for this example (%d so far), which DSPy will count as a failure: %s",
                    *(self.errors, self.last_error),
                )
            raise shown from shown.__cause__
        # While bootstrapping, DSPy takes any true value for success. GEPA passes a trace too.
        return grade.passed if trace is not None and pred_name is None else self._shown(grade)

    def _shown(self, grade: _Grade) -> Any:
        return grade.score

    def _grade(self, gold: Any, pred: Any) -> _Grade:
        case = self._case(gold, pred)
        if case is None:
            scores = ", ".join(f"{name}: 0.0" for name in self._names)
            return _Grade(0.0, False, f"{scores}\nThe program gave no answer.")
        key = hashlib.sha256(to_text(case).encode(errors="replace")).digest()
        return run_sync(self._in_flight.run(key, lambda: self._recall(key, case)))

    def _case(self, gold: Any, pred: Any) -> LLMTestCase | None:
        """`None` for an empty prediction."""
        sides = {"gold": _entries(gold), "pred": _entries(pred)}
        empty = not (pred.strip() if isinstance(pred, str) else sides["pred"])
        values: dict[str, Any] = {"actual_output": pred} if isinstance(pred, str) else {}
        for field, source in self._sources.items():
            if callable(source):
                values[field] = None if empty else source(gold, pred)
            elif source[5:] in sides[source[:4]]:
                values[field] = sides[source[:4]][source[5:]]
        answer = values.get("actual_output", ...)
        answer = answer.strip() if isinstance(answer, str) else answer
        empty = empty or answer is None or (isinstance(answer, str | list | dict) and not answer)
        for need in self._needed:
            choices = [name for name in need.split("|") if name in SOURCES]
            sources = [str(self._sources[name]) for name in choices]
            excused = empty and any(source.startswith("pred.") for source in sources)
            if choices and not excused and not values.keys() & choices:
                side = sources[-1][:4]
                raise MissingFieldError(
                    f"The metrics need `{'` or `'.join(sources)}`, but `{side}` has only "
                    f"{list(sides[side])}. Map another name with fields={{{choices[-1]!r}: ...}}."
                )
        return None if empty else LLMTestCase(**values)

    async def _recall(self, key: bytes, case: LLMTestCase) -> _Grade:
        """Always on the one private loop, so the memory needs no lock."""
        if key not in self._grades:
            self._grades[key] = await self._score(case)
            if len(self._grades) > REMEMBERED:
                self._grades.popitem(last=False)
        self._grades.move_to_end(key)
        return self._grades[key]

    async def _score(self, case: LLMTestCase) -> _Grade:
        for metric in self.metrics:
            metric.check_case(case)
        if not self._grades:
            await prepare(self.metrics)
        attempts = await attempt_all(self.metrics, case)
        for attempt in attempts:
            if attempt.error:
                raise attempt.error
        results = {name: one.result for name, one in zip(self._names, attempts, strict=True)}
        # Not applicable is worth 0, or an optimizer would learn to say nothing.
        scores = {name: result.score or 0.0 for name, result in results.items()}
        lines = [", ".join(f"{name}: {round(score, 2)}" for name, score in scores.items())]
        lines += [_advice(name, result) for name, result in results.items() if not result.success]
        mean = round(statistics.fmean(scores[name] for name in self._deciding), 2)
        passed = all(results[name].success for name in self._deciding)
        return _Grade(mean, passed, "\n".join(lines))


class GepaMetricsFunction(MetricsFunction):
    def _shown(self, grade: _Grade) -> Any:
        import dspy

        return dspy.Prediction(score=grade.score, feedback=grade.feedback)


def _entries(record: Any) -> dict[str, Any]:
    if hasattr(record, "items"):
        return dict(record.items())
    return record._asdict() if hasattr(record, "_asdict") else getattr(record, "__dict__", {})


def _advice(name: str, result: MetricResult) -> str:
    verdict = "found nothing to score" if result.score is None else f"needs {result.threshold:g}"
    lines = [f"{name} {verdict}. {result.reason or ''}".strip()]
    for item in result.offending[:10]:
        lines.append(f'- [{item.verdict}] "{shorten(item.text, 500)}" {item.reason}'.strip())
    return "\n".join(lines)


def create_metrics_function(
    metrics: Sequence[Any], fields: Mapping[str, FieldSource] | None = None
) -> MetricsFunction:
    """Make a DSPy metric, `f(gold, pred, trace=None)`.

    It returns the mean score or, with a trace, whether every metric passed.

    Args:
        metrics: Metrics, or their names.
        fields: Maps a case's field to a name, to `gold.name` or `pred.name`, or to a function of
            both.
    """
    return MetricsFunction(metrics, fields)


def create_gepa_metrics_function(
    metrics: Sequence[Any], fields: Mapping[str, FieldSource] | None = None
) -> GepaMetricsFunction:
    """Make a metric for GEPA, which returns a `dspy.Prediction` with a score and feedback.

    Args:
        metrics: Metrics, or their names.
        fields: As for `create_metrics_function`.
    """
    require("dspy", "dspy")
    return GepaMetricsFunction(metrics, fields)
