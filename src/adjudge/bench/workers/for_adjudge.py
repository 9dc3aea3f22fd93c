from typing import Any

from adjudge._internal.call_options import using
from adjudge.metrics._core.registry import create_metric
from adjudge.models.spec import resolve_judge
from adjudge.test_case import LLMTestCase


async def score(job: dict[str, Any], row: dict[str, Any], url: str | None) -> float | None:
    metric = create_metric(job["metric"], model=resolve_judge(job["model"], base_url=url))
    with using(cache=False):  # The meter caches, for every framework alike.
        return await metric.a_measure(LLMTestCase(**row))
