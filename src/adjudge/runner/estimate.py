"""A dry run: the calls, tokens and cost that a run would take, found without making a call."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.call_options import using
from adjudge._internal.loop import run_sync
from adjudge.errors import DeclinedError, InputError, MissingFieldError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics.function import FunctionMetric
from adjudge.models.calling.limits import Limits
from adjudge.models.chat import BudgetError, ChatReply, ChatRequest, OnText
from adjudge.models.fallback import FallbackModel
from adjudge.models.llm import LLM
from adjudge.models.prompting.forms import CheckSchema
from adjudge.models.prompting.long_checks import answer_in_parts
from adjudge.models.prompting.render import as_text, render
from adjudge.models.prompting.schemas import example
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.remote import RemoteProvider
from adjudge.models.scripted import ScriptedModel
from adjudge.models.spec import resolve_judge
from adjudge.questions import Answer, Check, Judge, Question, Rate, Rating, Task, Verdict
from adjudge.runner.preflight import check_cases, located, may_skip
from adjudge.runner.run import Run
from adjudge.test_case import why_unreadable
from adjudge.usage import Usage

_BYTES_A_TOKEN = 4
_IMAGE_TOKENS = 1000
_NO_MONEY = Limits(max_cost=0)
_UNKNOWN = Usage(cost=None)
_SENTENCE = "These words stand in for one short sentence of a reply."
MADE_UP_REPLY = _SENTENCE * 10


@dataclass(frozen=True)
class Estimate:
    """What a run would take, with an empty cache, no retries and no hidden reasoning.

    Attributes:
        cases: How many there are.
        metrics: Each metric's calls, tokens and cost, by its name.
        unknown: The metrics that are your own code and name no judge. They were not run.
    """

    cases: int
    metrics: dict[str, Usage]
    unknown: tuple[str, ...] = ()

    @property
    def total(self) -> Usage:
        """The sum over the metrics. Its cost is `None` if any is unknown."""
        return sum(self.metrics.values(), Usage(cost=None if self.unknown else 0.0))


def estimate(
    cases: Iterable[Any],
    metrics: Sequence[Any],
    repeats: int | None = None,
    *,
    skip_missing: bool = False,
    batch: bool = False,
) -> Estimate:
    """Estimate a run's calls, tokens and cost, without calling any judge.

    Copies of the metrics are taken through every case, with made-up answers in the judges' place.

    Args:
        cases: As for `evaluate`.
        metrics: As for `evaluate`.
        repeats: As for `evaluate`.
        skip_missing: As for `evaluate`.
        batch: Use the prices of the providers' batch APIs.
    """
    run = Run(cases, metrics, repeats=repeats, keep_results=False)
    if not getattr(run.test_cases, "once", False):
        check_cases(located(run.test_cases), run.metrics, skip_missing)
        for case in run.test_cases:
            run.scorer.metrics_for(case)
    named = run.scorer.metrics | run.scorer.metrics_for.added
    judged = {
        name: _with_dry_judges(each, batch)
        for name, each in named.items()
        if list(each.needs()) or "checks" in each.fields
    }
    unknown = tuple(name for name in named if name not in judged and _is_opaque(named[name]))
    totals = {name: Usage() for name in named if name not in unknown}

    async def count_usage() -> int:
        count = 0
        # A metric may name a judge only as it works, or reach one in some way of its own.
        with using(resolve=lambda spec: DryRun(resolve_judge(spec), batch), limits=(_NO_MONEY,)):
            for case in run.test_cases:
                count += 1
                for name in filter(judged.__contains__, run.scorer.metrics_for(case)):
                    metric = judged[name]
                    result, error = await metric.attempt(case, repeats)
                    missing = isinstance(error, MissingFieldError)
                    skipped = missing and may_skip(metric, skip_missing)
                    if isinstance(error, InputError) and not (skipped or why_unreadable(case)):
                        raise type(error)(f"Case {count}: {error}")
                    totals[name] += _UNKNOWN if isinstance(error, BudgetError) else result.usage
        return count

    return Estimate(run_sync(count_usage()), totals, unknown)


def _is_opaque(metric: BaseMetric) -> bool:
    ours = type(metric).__module__.startswith("adjudge.metrics.")
    return not ours or isinstance(metric, FunctionMetric)


def _with_dry_judges(metric: BaseMetric, batch: bool) -> BaseMetric:
    """A copy of the metric with each of its judges wrapped."""
    wrapped: dict[int, Any] = {id(judge): DryRun(judge, batch) for judge, _ in metric.needs()}
    if isinstance(model := getattr(metric, "model", None), Judge):  # Checks declare no needs.
        wrapped.setdefault(id(model), DryRun(model, batch))
    metric = copy.deepcopy(metric, wrapped)
    metric.verbose_mode = False
    return metric


class DryRun(ScriptedModel):
    """Wraps a judge. It makes up good answers, and gives the usage that real ones would have.

    Args:
        judge: The judge, which is never called.
        batch: Use the prices of its provider's batch API.
    """

    def __init__(self, judge: Judge, batch: bool = False) -> None:
        super().__init__(name=judge.get_model_name())
        self._judge, self._batch = judge, batch

    def declines(self, task: Task | None) -> str | None:
        return self._judge.declines(task)

    async def answer(self, question: Question[Any]) -> Answer[Any]:
        judge = self._first_able(getattr(question, "task", None))

        async def pretend(part: Question[Any]) -> Answer[Any]:
            sentences = 3 if isinstance(part, Rate) else 1
            usage = self._usage(judge, render(part), sentences)
            return Answer(_value(part), judge.get_model_name(), usage)

        if isinstance(question, Check) and isinstance(judge, LLM):
            return await answer_in_parts(question, pretend)
        return await pretend(question)

    async def exchange(
        self, request: ChatRequest, read: Callable[[ChatReply], Any], on_text: OnText | None = None
    ) -> tuple[Any, ChatReply]:
        usage = self._usage(self._first_able(None), request, 1)
        reply = ChatReply(text=_reply(request, 1), model=self.name, usage=usage)
        return read(reply), reply

    def _first_able(self, task: Task | None) -> Judge:
        if why := self.declines(task):
            raise DeclinedError(why)
        judge = self._judge
        while isinstance(judge, FallbackModel):
            judge = next(member for member in judge.judges if not member.declines(task))
        return judge

    def _usage(self, judge: Judge, request: ChatRequest, sentences: int) -> Usage:
        asked = request.schema
        if isinstance(judge, LLM) and isinstance(judge.provider, RemoteProvider):
            request = judge.provider.abilities(request).in_best_form(request)
        prompt = as_text(request, lambda part: part if isinstance(part, str) else "")
        if request.schema:
            prompt += json.dumps(request.schema, separators=(",", ":"))
        read = len(prompt.encode(errors="replace")) // _BYTES_A_TOKEN
        read += _IMAGE_TOKENS * request.image_count
        if not isinstance(judge, LLM):
            embedded = type(judge).__module__.startswith("adjudge.")
            return Usage(1, read, 0, 0.0 if embedded else None)
        if isinstance(asked, CheckSchema):
            written = asked.usual_tokens(short=request.schema is asked.short.schema)
        else:
            written = len(_reply(request, sentences)) // _BYTES_A_TOKEN
        tier = "batch" if self._batch and judge.provider.batch_api else None
        return Usage(1, read, written, judge.provider.price(Tokens(read, written), tier=tier))


def _reply(request: ChatRequest, sentences: int) -> str:
    """A reply of the usual length, with so many sentences in each string of its schema."""
    schema = request.schema
    return json.dumps(example(schema, _SENTENCE * sentences)) if schema else MADE_UP_REPLY


def _value(question: Question[Any]) -> Any:
    if isinstance(question, Check):
        return [Verdict(next(iter(question.verdicts)))] * len(question.items)
    if isinstance(question, Rate):
        return Rating(1.0, question.scale[1])
    if not (schema := getattr(question, "schema", None)):
        return MADE_UP_REPLY
    made_up = example(schema.model_json_schema(), _SENTENCE * 2)
    try:
        return schema.model_validate(made_up)
    except ValueError:  # It has rules that only a real reply would meet.
        return schema.model_construct(**made_up)
