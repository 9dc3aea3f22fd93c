"""A dry run: the calls, tokens and cost that a run would take, found without making a call."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.call_options import using
from adjudge._internal.loop import run_sync
from adjudge.errors import DeclinedError, InputError, MissingFieldError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics.function import FunctionMetric
from adjudge.models.endpoint import Endpoint
from adjudge.models.fallback import FallbackModel
from adjudge.models.llm import LLM
from adjudge.models.prompting.render import as_text, render, split
from adjudge.models.prompting.schemas import example
from adjudge.models.providers.prices import Tokens
from adjudge.questions import Answer, Check, Judge, Question, Rate, Rating, Verdict
from adjudge.runner.preflight import check_cases, located, may_skip
from adjudge.runner.run import Run
from adjudge.usage import Usage

_BYTES_A_TOKEN = 4
_IMAGE_TOKENS = 1000
_SENTENCE = "These words stand in for one short sentence of a reply."


@dataclass(frozen=True)
class Estimate:
    """For an empty cache, no retries and no hidden reasoning."""

    cases: int
    metrics: dict[str, Usage]
    unknown: tuple[str, ...] = ()
    """Metrics that are the user's own code and name no judge. They were not run."""

    @property
    def total(self) -> Usage:
        return sum(self.metrics.values(), Usage(cost=None if self.unknown else 0.0))


def estimate(
    cases: Iterable[Any],
    metrics: Sequence[Any],
    repeats: int | None = None,
    *,
    skip_missing: bool = False,
) -> Estimate:
    """Take copies of the metrics through every case, with made-up answers in the judges' place."""
    run = Run(cases, metrics, repeats=repeats, keep_results=False)
    named = run.scorer.metrics
    if not getattr(run.test_cases, "once", False):
        check_cases(located(run.test_cases), run.metrics, skip_missing)
    judged = {name: copy.deepcopy(metric) for name, metric in named.items() if list(metric.needs())}
    unknown = tuple(name for name in named if name not in judged and _is_opaque(named[name]))
    totals = {name: Usage() for name in named if name not in unknown}
    for metric in judged.values():
        metric.verbose_mode = False

    async def rehearse() -> int:
        count = 0
        with using(intercept=_pretend):
            for case in run.test_cases:
                count += 1
                for name, metric in judged.items():
                    result, error = await metric.attempt(case, repeats)
                    missing = isinstance(error, MissingFieldError)
                    skipped = missing and may_skip(metric, skip_missing)
                    if isinstance(error, InputError) and not skipped:
                        raise type(error)(f"Case {count}: {error}")
                    totals[name] += result.usage
        return count

    return Estimate(run_sync(rehearse()), totals, unknown)


def _is_opaque(metric: BaseMetric) -> bool:
    ours = type(metric).__module__.startswith("adjudge.metrics.")
    return not ours or isinstance(metric, FunctionMetric)


async def _pretend(judge: Judge, question: Question[Any]) -> Answer[Any]:
    task = getattr(question, "task", None)
    if why := judge.declines(task):
        raise DeclinedError(why)
    while isinstance(judge, FallbackModel):
        judge = next(member for member in judge.judges if not member.declines(task))
    parts = split(question) if isinstance(judge, LLM) else [question]
    usage = sum((_usage(judge, part) for part in parts), Usage())
    return Answer(_value(question), judge.get_model_name(), usage)


def _usage(judge: Judge, question: Question[Any]) -> Usage:
    request = render(question)
    prompt = as_text(request, lambda part: part if isinstance(part, str) else "")
    reply = _SENTENCE * 10
    if request.schema:
        prompt += json.dumps(request.schema, separators=(",", ":"))
        reply = json.dumps(
            example(request.schema, _SENTENCE * (3 if isinstance(question, Rate) else 1))
        )
    read = len(prompt.encode(errors="replace")) // _BYTES_A_TOKEN
    tokens = Tokens(read + _IMAGE_TOKENS * len(question.images), len(reply) // _BYTES_A_TOKEN)
    if isinstance(judge, Endpoint):
        return Usage(1, tokens.input, tokens.output, judge.price(tokens))
    free = type(judge).__module__.startswith("adjudge.")  # Embedded or scripted.
    written = tokens.output if isinstance(judge, LLM) else 0
    return Usage(1, tokens.input, written, 0.0 if free else None)


def _value(question: Question[Any]) -> Any:
    if isinstance(question, Check):
        return [Verdict(next(iter(question.verdicts)))] * len(question.items)
    if isinstance(question, Rate):
        return Rating(1.0, question.scale[1])
    if not (schema := getattr(question, "schema", None)):
        return _SENTENCE * 10
    made_up = example(schema.model_json_schema(), _SENTENCE * 2)
    try:
        return schema.model_validate(made_up)
    except ValueError:  # It has rules that only a real reply would meet.
        return schema.model_construct(**made_up)
