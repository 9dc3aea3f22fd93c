"""Score runs of an application that the user's own loop or test has made.

DeepEval has the user call the application, where `evaluate` calls it as a `task`. So each call is
recorded, and `evaluate` is then given a task that plays the recordings back.
"""

from __future__ import annotations

import asyncio
import dataclasses
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from adjudge._internal.cases import as_case
from adjudge._internal.loop import run_sync
from adjudge.errors import InputError
from adjudge.metrics._core.base import prepare
from adjudge.metrics._core.resolve import as_metrics
from adjudge.run_record import EvaluationResult
from adjudge.runner.evaluation import evaluate
from adjudge.runner.replies import TRACED_ANSWER
from adjudge.spans import Recording, current_recording
from adjudge.test_case import Case, LLMTestCase
from adjudge.tracing.instrumentation import running

_REFERENCES = ("expected_output", "expected_tools", "expected_ids", "context")


@dataclasses.dataclass
class TracedRun:
    """One golden, and what was recorded of the application's run on it."""

    golden: Case
    recording: Recording = dataclasses.field(default_factory=Recording)
    tasks: list[asyncio.Future[Any]] = dataclasses.field(default_factory=list)

    def case(self) -> Case:
        """The golden, with any references that the application gave in its place."""
        case = as_case(self.golden)
        if not isinstance(case, LLMTestCase):
            raise InputError("A traced run answers one input, and can't play a conversation.")
        given = self.recording.fields
        lacking = [name for name in _REFERENCES if name in given and getattr(case, name) is None]
        return dataclasses.replace(case, **{name: given[name] for name in lacking})

    def play(self) -> object:
        """Hand the recording to the run, and return or raise as the application did."""
        if current := current_recording():
            current.take_over(self.recording)
        for task in self.tasks:
            if not task.done():
                raise InputError(
                    "Its asyncio task had not finished. Await it within the loop, or use "
                    "a_evaluate(dataset.goldens, metrics, task=your_app)."
                )
            task.result()
        if current and not (current.opened or current.fields or current.parts):
            raise InputError(
                "Nothing was traced. Decorate the application with `@observe()`, or switch on its "
                "framework's OpenTelemetry tracing."
            )
        if current and any(observed is None for _, observed in current.instrumented.values()):
            return TRACED_ANSWER  # The outermost call may be a framework's.
        return {"actual_output": current and current.answer}


_current_call: ContextVar[TracedRun | None] = ContextVar("adjudge_call", default=None)
current_call = _current_call.get


def get_current_golden() -> Any:
    """The golden that `evals_iterator` has given out, or `None` outside its loop."""
    return call.golden if (call := current_call()) else None


def replaying(calls: Sequence[TracedRun]) -> tuple[list[Case], Callable[[str], Awaitable[Any]]]:
    """The cases and the task for `evaluate`, which asks about equal inputs in their order."""
    cases = [call.case() for call in calls]
    waiting = defaultdict[str, deque[TracedRun]](deque)
    for case, call in zip(cases, calls, strict=True):
        waiting[case.input].append(call)

    async def task(text: str) -> Any:
        return waiting[text].popleft().play()

    return cases, task


def traced_test(golden: Any) -> tuple[Case, Callable[[str], Awaitable[Any]]]:
    """For `assert_test(golden=...)`: what this test has traced since its last assertion."""
    if (recording := current_recording()) is None:
        raise InputError(
            "Outside pytest, score a golden's run with assert_test(golden, metrics, task=your_app)."
        )
    call = TracedRun(golden)
    call.recording.take_over(recording)
    [case], task = replaying([call])
    return case, task


def iterate(
    goldens: Sequence[Any], metrics: Sequence[Any], options: dict[str, Any]
) -> Generator[Any, None, EvaluationResult]:
    """Yield each golden while recording, and then score them all in one run."""
    calls, scorers = list(map(TracedRun, goldens)), as_metrics(metrics)
    if not calls:
        raise InputError("The dataset has no goldens.")
    replaying(calls)  # Bad goldens and judges are refused before the application is run.
    run_sync(prepare(scorers))
    config = options.get("async_config")
    width = 20 if config is None else config.max_concurrent if config.run_async else 1
    with _deferred_tasks(options.get("max_concurrent") or width) as finish_tasks:
        for call in calls:
            with _recorded(call):
                yield call.golden
        finish_tasks([call for call in calls if call.tasks])
    if not scorers and not any(c.recording.parts or c.recording.metrics for c in calls):
        raise InputError(
            "Give metrics to `evals_iterator`, or to an `@observe` that the loop calls."
        )
    cases, task = replaying(calls)
    return evaluate(cases, scorers, task=task, **options)


@contextmanager
def _recorded(call: TracedRun) -> Iterator[None]:
    token, started = _current_call.set(call), time.perf_counter()
    call.recording.__enter__()
    try:
        with running(call.recording):
            yield
    finally:
        call.recording.latency = time.perf_counter() - started
        with suppress(ValueError):  # An abandoned loop may be closed from another context.
            call.recording.__exit__()
            _current_call.reset(token)


@contextmanager
def _deferred_tasks(width: int) -> Iterator[Callable[[Sequence[TracedRun]], None]]:
    """Let the loop's body call `asyncio.create_task` with no event loop running, as DeepEval does.

    The function that this yields runs those tasks, `width` at a time.
    """
    create_task, slots = asyncio.create_task, asyncio.Semaphore(width)
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    async def limited(call: TracedRun, work: Coroutine[Any, Any, Any]) -> Any:
        async with slots:
            stack.enter_context(running(call.recording))
            started = time.perf_counter()
            try:
                return await work
            finally:
                call.recording.latency = time.perf_counter() - started

    def deferred(work: Coroutine[Any, Any, Any], **settings: Any) -> asyncio.Task[Any]:
        if asyncio._get_running_loop() or (call := current_call()) is None:
            return create_task(work, **settings)
        call.tasks.append(task := runner.get_loop().create_task(limited(call, work), **settings))
        return task

    def finish(calls: Sequence[TracedRun]) -> None:
        if calls and not asyncio._get_running_loop():
            runner.run(asyncio.wait([task for call in calls for task in call.tasks]))

    with ExitStack() as stack:
        stack.callback(runner.close)
        stack.callback(setattr, asyncio, "create_task", create_task)
        asyncio.create_task = deferred  # type: ignore[assignment]
        yield finish
