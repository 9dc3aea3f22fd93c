"""Run a metric that keeps its score on itself: DeepEval's own, or one written in its style."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import inspect
import json
import threading
from collections import deque
from contextlib import suppress
from types import MethodType, SimpleNamespace
from typing import Any

from adjudge._internal.loop import in_thread
from adjudge._internal.values import to_text
from adjudge.compat.cases import is_theirs, their_case
from adjudge.errors import AdjudgeError, InputError, JudgeError, MissingFieldError, describe
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.ledger import current_ledger
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.metrics._core.resolve import defines, is_stateful
from adjudge.results import Evidence, MetricResult, Passage
from adjudge.test_case import ConversationalTestCase, LLMTestCase
from adjudge.usage import Usage

_BEFORE = "_adjudge_before_assert_test"
_JUDGE_METHODS = ("generate", "a_generate", "invoke")


class StatefulMetric(BaseMetric):
    """Each case gets its own copy of the metric, on a worker thread."""

    case_type = object

    def __init__(self, inner: Any) -> None:
        ungated = getattr(inner, "__dict__", {}).get("threshold", 0) is None
        self.inner = inner
        self.name = getattr(inner, "__name__", None) or type(inner).__name__
        try:
            super().__init__(threshold=0 if ungated else getattr(inner, "threshold", 0.5))
        except InputError as error:
            hint = "Keep a limit of another kind under another name."
            raise InputError(f"{self.name}: {error} {hint}") from None
        self.judge_name = getattr(inner, "evaluation_model", None)
        self._awaited = not defines(inner, "measure")
        if isinstance(inner, BaseMetric):
            self.fields = inner.fields

    def remember(self, result: MetricResult) -> None:
        """Show it on the user's object, but let the next case start from what that held."""
        names = ("score", "reason", "success", "error")
        state = getattr(self.inner, "__dict__", {})
        state.setdefault(_BEFORE, {name: getattr(self.inner, name, None) for name in names})
        for name in names:
            with suppress(AttributeError):  # It is frozen, or works that one out itself.
                setattr(self.inner, name, getattr(result, name))

    async def assess(self, case: Any) -> Outcome:
        return await in_thread(self._assess, case)

    def _assess(self, case: Any) -> Outcome:
        with asyncio.Runner() as runner:  # Closes the loop that a `measure` may ask for.
            if not self._awaited:
                try:
                    return self._measure_copy(case, None)
                except NotImplementedError:  # The metric or its judge is async only.
                    if not defines(self.inner, "a_measure"):
                        raise
            outcome = self._measure_copy(case, runner)
            self._awaited = True
            return outcome

    def _measure_copy(self, case: Any, runner: asyncio.Runner | None) -> Outcome:
        metric, case = _unshared(self.inner, {}), _unshared(case, {})
        state = getattr(metric, "__dict__", {})
        state.update(state.pop(_BEFORE, {}))
        for stale in {"error", "success", "skipped"} & state.keys():
            setattr(metric, stale, None)
        try:
            returned = self._call(metric, case, runner)
        finally:
            _enter_cost(metric)
        if error := getattr(metric, "error", None):
            raise JudgeError(str(error))
        if getattr(metric, "skipped", False):
            return Outcome(None, "The metric skipped this case.")
        score = metric.score = getattr(metric, "score", None) if returned is None else returned
        self._check_direction(metric, score)
        reason = getattr(metric, "reason", None)
        details = {
            name: json.loads(to_text([value]))[0]
            for name in ("score_breakdown", "verdicts")
            if (value := getattr(metric, name, None))
        }
        return Outcome(score, reason and str(reason), _evidence(metric), details)

    def _call(self, metric: Any, case: Any, runner: asyncio.Runner | None) -> Any:
        method = metric.a_measure if runner else metric.measure
        quiet = "_show_indicator" in inspect.signature(method).parameters
        returned = method(case, **({"_show_indicator": False} if quiet else {}))
        return runner.run(returned) if runner else returned

    def _check_direction(self, metric: Any, score: Any) -> None:
        own = score is not None and getattr(metric, "is_successful", None)
        verdicts = [getattr(metric, "__dict__", {}).get("success"), own() if own else None]
        threshold = getattr(metric, "threshold", None)
        threshold = self.threshold if threshold is None else threshold
        for verdict in verdicts:
            if score is None and verdict is not None:
                raise InputError(f"{self.name} gave a verdict but no score. Set `self.score`.")
            if score is not None and verdict is not None and verdict != (score >= threshold):
                raise InputError(
                    f"{self.name} {'passes' if verdict else 'fails'} a score of {score} at a "
                    f"threshold of {threshold}, but here a score passes when it is at least the "
                    "threshold. If lower is better, have the metric give 1 - score."
                )


class DeepEvalMetric(StatefulMetric):
    """One that descends from DeepEval's classes, and so needs DeepEval's cases."""

    _writing_steps = threading.RLock()

    def __init__(self, inner: Any) -> None:
        super().__init__(inner)
        if self.name in ("Base Metric", "Base Conversational Metric"):
            self.name = type(inner).__name__
        conversational = hasattr(inner, "_requires_chatbot_role")
        vars(self)["case_type"] = kind = ConversationalTestCase if conversational else LLMTestCase
        sources = ("_required_params", "_required_test_case_params", "evaluation_params")
        lists = [given for name in sources if isinstance(given := getattr(inner, name, 0), list)]
        names = [getattr(param, "value", param) for params in lists for param in params]
        if getattr(inner, "_requires_chatbot_role", False):
            names.append("chatbot_role")
        if getattr(inner, "requires_trace", False) and self.name != "Task Completion":
            names.append("trace")
        self.fields = [field.name for field in dataclasses.fields(kind) if field.name in names]
        self._lacks_steps = getattr(inner, "evaluation_steps", ()) is None

    async def assess(self, case: Any) -> Outcome:
        model = getattr(self.inner, "model", None)
        if case.images and (probe := getattr(model, "resolve_multimodal_support", None)):
            await probe()
        return await super().assess(case)

    def _assess(self, case: Any) -> Outcome:
        if self._lacks_steps:  # One case goes first, so that all are rated by the same steps.
            with self._writing_steps:
                if self._lacks_steps:
                    try:
                        return super()._assess(their_case(case))
                    finally:
                        self._lacks_steps = False
        return super()._assess(their_case(case))

    def _call(self, metric: Any, case: Any, runner: asyncio.Runner | None) -> Any:
        from deepeval.errors import MissingTestCaseParamsError

        metric.async_mode = bool(runner)  # A judge's async client would not survive many loops.
        try:
            return super()._call(metric, case, runner)
        except MissingTestCaseParamsError as error:
            raise MissingFieldError(str(error)) from error
        except Exception as error:
            if isinstance(error, AdjudgeError | NotImplementedError) or not metric.model:
                raise
            failure = JudgeError(f"{self.name} failed: {describe(error)}")
            failure.fatal = getattr(error, "status_code", None) == 401
            raise failure from error
        finally:
            if self._lacks_steps and metric.evaluation_steps:
                self.inner = copy.copy(self.inner)
                self.inner.evaluation_steps = metric.evaluation_steps


def _unshared(value: Any, copies: dict[int, Any]) -> Any:
    """A deep copy of data and of metrics. Judges, clients, weights and the like stay shared."""
    if id(value) in copies:
        return copies[id(value)]
    if type(value) is tuple:
        return tuple(_unshared(item, copies) for item in value)
    if isinstance(value, MethodType) and id(value.__self__) in copies:
        return MethodType(value.__func__, copies[id(value.__self__)])
    if not (isinstance(value, list | dict | set | deque) or not copies or _is_state(value)):
        return value
    made = copies[id(value)] = copy.copy(value)
    if isinstance(made, list):
        made[:] = [_unshared(item, copies) for item in made]
    elif isinstance(made, dict | set):  # A graph may keep its nodes as keys.
        made.clear()
        entries = value.items() if isinstance(value, dict) else value
        pairs = [_unshared(entry, copies) for entry in entries]
        made.update(dict(pairs) if isinstance(made, dict) else pairs)
    else:
        state = getattr(made, "__dict__", {})
        state.update({name: _unshared(item, copies) for name, item in state.items()})
    return made


def _is_state(value: object) -> bool:
    kind = type(value)
    if isinstance(value, type) or any(hasattr(kind, name) for name in _JUDGE_METHODS):
        return False
    return (
        is_stateful(value)
        or isinstance(value, SimpleNamespace)
        or kind.__module__.startswith("deepeval.metrics.")  # Such as a graph and its nodes.
        or dataclasses.is_dataclass(kind)
        or hasattr(kind, "model_fields")
    )


def _enter_cost(metric: Any) -> None:
    """What the metric says that it spent, unless its calls went through our judges."""
    ledger = current_ledger()
    if ledger is None or ledger.usage.calls or ledger.usage.cached_calls:
        return
    model = getattr(metric, "evaluation_model", None)
    cost = getattr(metric, "evaluation_cost", None)
    if model or cost is not None or getattr(metric, "model", None):
        tokens = [getattr(metric, name, None) or 0 for name in ("input_tokens", "output_tokens")]
        usage = Usage(0, tokens[0], tokens[1], None if cost is None else float(cost))
        ledger.add(usage, [str(model)] if model else ())


def _evidence(metric: Any) -> list[Evidence]:
    """DeepEval's metrics keep the items that they judged in one list, and verdicts in another."""
    verdicts = getattr(metric, "verdicts", None)
    if not (is_theirs(metric) and isinstance(verdicts, list)):
        return []
    for name, good in (("claims", "yes"), ("statements", "yes"), ("opinions", "no")):
        items = getattr(metric, name, None)
        if not isinstance(items, list):
            continue
        if len(items) != len(verdicts):
            if ledger := current_ledger():
                ledger.add(
                    Usage(), notes=[f"The judge's verdicts don't match the {name} in number."]
                )
            break
        labels = [str(getattr(one, "verdict", one)) for one in verdicts]
        return [
            evidence_of(
                Passage(str(item)),
                label,
                label == good if label in ("yes", "no") else None,
                getattr(one, "reason", None) or "",
            )
            for item, label, one in zip(items, labels, verdicts, strict=True)
        ]
    return []


def adapt(metric: object) -> StatefulMetric:
    return DeepEvalMetric(metric) if is_theirs(metric) else StatefulMetric(metric)
