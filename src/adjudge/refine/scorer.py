"""Refine each case of a run, so that the run orders, limits, sums up and stores the work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from adjudge.errors import JudgeError
from adjudge.metrics._core.base import BaseMetric
from adjudge.refine.history import Refinement
from adjudge.refine.loop import Refiner, source_case
from adjudge.results import MetricResult, Status, TestResult, usage_fields
from adjudge.runner.scorer import Scorer, distinct_names
from adjudge.test_case import Case, LLMTestCase
from adjudge.usage import Usage


class RefiningScorer(Scorer):
    """Writes and refines a text for each input. `references` only score the final version."""

    def __init__(self, refiner: Refiner, references: Sequence[BaseMetric], *, width: int) -> None:
        metrics = [*refiner.metrics, *references]
        super().__init__(metrics, width=width, repeats=None, skip_missing=True)
        self.refiner = refiner
        self._loop_metrics = distinct_names(refiner.metrics)

    async def _score(self, index: int, case: Case) -> TestResult:
        result = await self._refine(case)
        notes = {
            "refinement_score": result.score,
            "refinement_error": result.error,
            "refinement_history": [version.entry() for version in result.history],
        }
        case = LLMTestCase(
            case.input,
            result.claim,
            getattr(case, "expected_output", None),
            name=case.name,
            tags=case.tags,
            images=case.images,
            metadata={**(case.metadata or {}), **notes},
        )
        results = self._results(result)
        for name, metric in list(self.metrics.items())[len(results) :]:
            results.append(await self._measure(name, metric, case))
        return TestResult(
            index=index,
            id=case.id,
            name=case.name or case.id or f"post {index + 1}",
            success=result.success and not result.error,
            test_case=case,
            metrics_data=results,
        )

    async def _refine(self, post: Case) -> Refinement:
        if self.stopped:
            return Refinement(error=f"Not run: {self.stopped}")
        if not post.input.strip():
            return Refinement(error="The post is empty.")
        result = await self.refiner.run(source_case(post.input, post.images))
        if isinstance(result.exception, JudgeError) and result.exception.fatal:
            self.stopped = self.stopped or result.error
        return result

    def _results(self, refinement: Refinement) -> list[MetricResult]:
        """The best version's results. The first has the cost of all rounds, and any error."""
        best = refinement.history[-1].results if refinement.history else ()
        results = []
        for number, name in enumerate(self._loop_metrics):
            if refinement.error and not (number and best):
                threshold = self.metrics[name].threshold
                result = MetricResult.failed(name, threshold, refinement.error)
            elif (result := best[number]).status is Status.NOT_APPLICABLE:
                result = replace(
                    result, status=Status.SCORED, score=0.0, success=not result.threshold
                )
            usage = Usage() if number else refinement.usage
            results.append(replace(result, name=name, **usage_fields(usage)))
        return results
