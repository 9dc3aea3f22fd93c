"""Score one case with every metric of a run."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from adjudge import spans
from adjudge._internal.call_options import using
from adjudge._internal.secrets import Secrets
from adjudge.errors import JudgeError, MissingFieldError, describe
from adjudge.metrics._core.base import BaseMetric, prepare, secrets_of
from adjudge.metrics._core.definition import definition
from adjudge.questions import Task
from adjudge.results import MetricResult, Status, TestResult
from adjudge.run_record import MetricDefinition
from adjudge.runner.chatbot import for_one_input
from adjudge.runner.live import TASK, CaseTask, Reply, ask_application
from adjudge.runner.preflight import CaseMetrics, may_skip
from adjudge.runner.simulation import Users
from adjudge.runner.span_scores import combined
from adjudge.runner.verdicts import conclude
from adjudge.test_case import Case, ConversationalTestCase, why_unreadable
from adjudge.transcript import transcript_of

_HOW_TO_RECORD_CALLS = (
    'Return the agent\'s messages, trace its framework, or put @observe(type="tool") on its tools '
    "and @observe(available_tools=[...]) on the agent."
)


def distinct_names(metrics: Sequence[BaseMetric]) -> list[str]:
    """Two metrics of one name must not share a summary, so the second becomes "name (2)"."""
    seen = Counter[str]()
    names = []
    for name in (metric.__name__ for metric in metrics):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


class _SharedSlot:
    """One of a semaphore's slots, held from when the first user enters until the last leaves."""

    def __init__(self, slots: asyncio.Semaphore) -> None:
        self._slots, self._entering, self._users = slots, asyncio.Lock(), 0

    async def __aenter__(self) -> None:
        async with self._entering:
            if not self._users:
                await self._slots.acquire()
            self._users += 1

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users:
            self._slots.release()


class Scorer:
    """Never raises for a case. After a fatal error, every later result is an error at no cost."""

    def __init__(
        self,
        metrics: Sequence[BaseMetric],
        *,
        width: int,
        repeats: int | None,
        skip_missing: bool,
        task: Callable[..., Any] | None = None,
        users: Users | None = None,
    ) -> None:
        self.metrics = dict(zip(distinct_names(metrics), metrics, strict=True))
        self.metrics_for = CaseMetrics(self.metrics)
        self.span_metrics: dict[str, BaseMetric] = {}
        """Those that the task's spans have named so far."""
        self.defined_elsewhere: dict[str, MetricDefinition] = {}
        """The same, from Ray's workers."""
        self.task = task
        self.users = users or Users()
        self._single_turn = task and for_one_input(task)
        self.unanswered = 0
        """Cases that wait for the task."""
        self.task_retrieves = False
        """Whether the task has given any reply a context."""
        self.batch_for: Callable[[BaseMetric], Any] | None = None
        """In a batch run, gives the batcher to a metric that has use for it."""
        self.repeats = repeats
        self.skip_missing = skip_missing
        self.stopped: str | None = None
        self.first_error: Exception | None = None
        self._slots = asyncio.Semaphore(width)

    async def score(self, index: int, case: Case) -> TestResult:
        if why := why_unreadable(case):
            return self.failed(index, case, why)
        if spans.opener is None and self.task is None:
            return await self._score(index, case)
        with spans.Recording() as recording, spans.span(f"case {index}", "case") as traced:
            if self.task is None:
                result = await self._score(index, case)
            else:
                result = await self._score_live(index, case, self.task, recording)
            traced["success"] = result.success
        return replace(result, spans=tuple(recording.spans))

    def definitions(self) -> list[MetricDefinition]:
        metrics = self.metrics | self.metrics_for.added | self.span_metrics
        defined = {name: definition(metric, name) for name, metric in metrics.items()}
        return list((defined | self.defined_elsewhere).values())

    def secrets(self) -> Secrets:
        """Those of the environment, the task, the metrics and their judges."""
        secrets = secrets_of(self.metrics.values())
        for holder in (self.task, self.users.model):
            secrets.learn_from(holder)
        return secrets

    def note_error(self, case: Case, error: Exception) -> None:
        """Called when a metric fails on a case. A fatal error stops the run."""
        self.first_error = self.first_error or error
        if isinstance(error, JudgeError) and error.fatal:
            self.stopped = self.stopped or str(error)

    def failed(self, index: int, case: Case, why: str) -> TestResult:
        return conclude(index, case, _failures(self.metrics_for(case), why), ())

    async def _score(self, index: int, case: Case) -> TestResult:
        results = await self._measure_each(self.metrics_for(case), case)
        return conclude(index, case, results, self._all_metrics(case))

    def _all_metrics(self, case: Case) -> Iterable[BaseMetric]:
        """A blank answer fails even where the run's metric of answers is left out for the case."""
        return {**self.metrics, **self.metrics_for(case)}.values()

    async def revise(self, result: TestResult, metrics: Mapping[str, BaseMetric]) -> TestResult:
        """The result with these of its metrics measured again."""
        case = result.test_case
        again = dict(zip(metrics, await self._measure_each(metrics, case), strict=True))
        results = [again.get(data.name, data) for data in result.metrics_data]
        revised = conclude(result.index, case, results, self._all_metrics(case), result.latency)
        return replace(revised, spans=result.spans)

    @cached_property
    def _context_readers(self) -> set[str]:
        """The metrics that check sentences against a context with an LLM."""
        from adjudge.models.llm import LLM

        return {
            name
            for name, metric in self.metrics.items()
            for judge, task in metric.needs()
            if task is Task.SUPPORT and isinstance(judge, LLM)
        }

    async def _measure_each(
        self, metrics: Mapping[str, BaseMetric], case: Case
    ) -> list[MetricResult]:
        """Those that read the context start together, so that a prompt cache can serve them."""
        shared = _SharedSlot(self._slots) if len(self._context_readers) > 1 else None
        jobs = [
            self._measure(name, metric, case, shared if name in self._context_readers else None)
            for name, metric in metrics.items()
        ]
        return [await jobs[0]] if len(jobs) == 1 else await asyncio.gather(*jobs)

    async def ask(
        self, task: Callable[..., Any], golden: Case, recording: spans.Recording
    ) -> Reply:
        """Have the application answer a case, or hold its conversation."""
        if isinstance(golden, ConversationalTestCase):
            return await self.users.play(task, golden, recording, self.stopped)
        return await ask_application(self._single_turn or task, golden, recording, self.stopped)

    async def _score_live(
        self, index: int, golden: Case, task: Callable[[str], Any], recording: spans.Recording
    ) -> TestResult:
        self.unanswered += 1
        async with self._slots:
            reply = await self.ask(task, golden, recording)
        self.unanswered -= 1
        self.task_retrieves |= recording.retrieved
        whole = spans.ScoredSpan("trace", recording.metrics, reply.traced)
        parts = defaultdict[str, list[tuple[spans.ScoredSpan, BaseMetric]]](list)
        for part in (whole, *recording.parts):
            for name, metric in zip(distinct_names(part.metrics), part.metrics, strict=True):
                parts[f"{part.name}: {name}"].append((part, metric))
        named = {name: calls[0][1] for name, calls in parts.items()}
        self.span_metrics |= named
        metrics = self.metrics_for(reply.case)
        if reply.error:
            self.first_error = self.first_error or reply.error
            ours = isinstance(task, CaseTask) or reply.culprit != TASK
            if ours and getattr(reply.error, "fatal", False):
                self.stopped = self.stopped or describe(reply.error)
            why = "Not run: " if reply.latency is None else f"{reply.culprit} failed: "
            results = _failures({**metrics, **named}, why + describe(reply.error))
        else:
            on_spans = (self._measure_span(name, calls, reply) for name, calls in parts.items())
            on_case, on_steps = await asyncio.gather(
                self._measure_each(metrics, reply.traced), asyncio.gather(*on_spans)
            )
            results = [*on_case, *on_steps]
        judged = () if reply.error else self._all_metrics(reply.case)
        result = conclude(index, reply.case, results, judged, reply.latency)
        return replace(result, user_usage=reply.user_usage) if reply.user_usage else result

    async def _measure_span(
        self, name: str, calls: Sequence[tuple[spans.ScoredSpan, BaseMetric]], reply: Reply
    ) -> MetricResult:
        results = await asyncio.gather(*(self._measure_part(name, m, part) for part, m in calls))
        if calls[0][0].case is reply.traced:  # Given for the whole case.
            return results[0]
        steps = transcript_of(reply.traced).steps
        return combined([(part, one) for (part, _), one in zip(calls, results, strict=True)], steps)

    async def _measure_part(
        self, name: str, metric: BaseMetric, part: spans.ScoredSpan
    ) -> MetricResult:
        """A span's metric is first seen here, so it has had no preflight."""
        try:
            if isinstance(part.case, Exception):
                raise part.case
            await prepare([metric])
        except Exception as error:
            self.first_error = self.first_error or error
            return MetricResult.failed(name, metric.threshold, describe(error))
        return await self._measure(name, metric, part.case)

    async def _measure(
        self, name: str, metric: BaseMetric, case: Case, slot: _SharedSlot | None = None
    ) -> MetricResult:
        batch = self.batch_for and self.batch_for(metric)
        async with nullcontext() if batch else slot or self._slots:
            if self.stopped:
                return MetricResult.failed(name, metric.threshold, f"Not run: {self.stopped}")
            with using(batch=batch) if batch else nullcontext():
                result, error = await metric.attempt(case, self.repeats)
        if isinstance(error, MissingFieldError) and may_skip(metric, self.skip_missing):
            return MetricResult(
                name=name,
                status=Status.NOT_APPLICABLE,
                threshold=metric.threshold,
                reason=str(error),
                report_only=metric.report_only or metric.optional,
            )
        if error:
            self.note_error(case, error)
        if self.task and isinstance(error, MissingFieldError) and "`tools_called`" in str(error):
            result = replace(result, error=f"{result.error} {_HOW_TO_RECORD_CALLS}")
        if result.name == name and not metric.report_only:
            return result
        return replace(result, name=name, report_only=metric.report_only)


def _failures(metrics: Mapping[str, BaseMetric], why: str) -> list[MetricResult]:
    named = metrics or {"Task": BaseMetric()}
    return [MetricResult.failed(name, metric.threshold, why) for name, metric in named.items()]
