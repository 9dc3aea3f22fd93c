"""If a task gives a context for some replies, a reply without one had an empty context."""

from __future__ import annotations

import copy
from dataclasses import replace

from adjudge.metrics._core.base import BaseMetric
from adjudge.results import TestResult
from adjudge.runner.recorder import Recorder
from adjudge.runner.scorer import Scorer
from adjudge.test_case import Case, LLMTestCase


class MissingContexts:
    """Records a live run's results. One that lacks a context is a draft until every reply is in."""

    def __init__(self, scorer: Scorer, recorder: Recorder) -> None:
        self._scorer, self._recorder = scorer, recorder

    def record(self, result: TestResult) -> None:
        """Add a result to the run, as a draft if a metric missed the reply's context."""
        asked = self._scorer.task and result.latency is not None
        draft = asked and self._lacking(result.test_case)
        (self._recorder.add_draft if draft else self._recorder.add)(result)

    def to_rescore(self) -> list[TestResult]:
        """The drafts, unless the task never gave a context."""
        return list(self._recorder.drafts.values()) if self._scorer.task_retrieves else []

    async def rescore(self, _: int, draft: TestResult) -> TestResult:
        """The result with an empty context. Only the metrics that lacked one are run again."""
        case = copy.copy(draft.test_case)
        assert isinstance(case, LLMTestCase)
        lacking, case.retrieval_context = self._lacking(case), []
        return await self._scorer.revise(replace(draft, test_case=case), lacking)

    def _lacking(self, case: Case) -> dict[str, BaseMetric]:
        """The metrics that could not score a reply, for want of its context."""
        if not isinstance(case, LLMTestCase) or case.actual_output is None:
            return {}
        return {
            name: metric
            for name, metric in self._scorer.metrics_for(case).items()
            for names in (field.split("|") for field in metric.fields)
            if "retrieval_context" in names and all(getattr(case, n, None) is None for n in names)
        }
