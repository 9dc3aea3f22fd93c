"""`POST /v1/evaluate`."""

from __future__ import annotations

from dataclasses import replace

from adjudge._internal.call_options import current_options
from adjudge._internal.loop import in_thread
from adjudge.dataset import to_case
from adjudge.errors import InputError
from adjudge.metrics._core.registry import create_metric
from adjudge.models.wire import inline_image
from adjudge.results import Status
from adjudge.run_record import EvaluationResult
from adjudge.runner.run import Run
from adjudge.server.bodies import CaseBody, EvaluateBody, has_options
from adjudge.server.failures import explained
from adjudge.server.work import check_work
from adjudge.test_case import Case, LLMTestCase


async def evaluate(body: EvaluateBody) -> EvaluationResult:
    """The run, unless every result in it is an error."""
    check_work([row.model_extra for row in body.test_cases], body.metrics)
    slow = len(body.test_cases) > 10 or has_options(body.metrics)
    run = await in_thread(_plan, body) if slow else _plan(body)
    result = await run.execute()
    states = (data.status for case in result.test_results for data in case.metrics_data)
    if run.scorer.first_error and all(state is Status.ERROR for state in states):
        raise explained(run.scorer.first_error)
    return result


def _plan(body: EvaluateBody) -> Run:
    return Run(
        [_case(row, f"test case {index}") for index, row in enumerate(body.test_cases)],
        [create_metric(spec) for spec in body.metrics],
        cache=current_options().cache,
        skip_missing=body.skip_missing,
        display=False,
    )


def _case(row: CaseBody, place: str) -> Case:
    case = to_case(row.model_extra or {}, place=place)
    if not row.images:
        return case
    if not isinstance(case, LLMTestCase):
        raise InputError(f"{place}: a conversation takes no `images` here.")
    try:
        images = [inline_image(url) for url in row.images]
    except ValueError as error:
        raise InputError(f"{place}: {error}.") from None
    text = "\n".join([case.input, *(image.placeholder for image in images)])
    return replace(case, input=text, images=images)
