"""A dry run of an experiment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge._internal.loop import run_sync
from adjudge.experiment.matrix import Matrix
from adjudge.experiment.prompts import PromptTask
from adjudge.experiment.run import Cases, plan
from adjudge.runner.estimate import MADE_UP_REPLY, DryRun, Estimate, estimate
from adjudge.runner.live import as_if_answered
from adjudge.test_case import LLMTestCase
from adjudge.usage import Usage

ANSWERS = "Answers"


def estimate_experiment(
    test_cases: Cases,
    matrix: Matrix,
    metrics: Sequence[Any] = (),
    *,
    repeats: int | None = None,
    skip_missing: bool = False,
) -> dict[str, Estimate]:
    """Estimate each variant's calls, tokens and cost, without calling any model or task.

    The answers are under `Answers` among the metrics, and unknown for a task. Each is taken to be
    ten short sentences.

    Args:
        test_cases: As for `evaluate`.
        matrix: The variants.
        metrics: As for `evaluate`.
        repeats: How many times each case would be judged.
        skip_missing: As for `evaluate`.
    """
    runs = plan(test_cases, matrix, metrics, keep_results=False)
    goldens = [case for case in runs[0].test_cases if isinstance(case, LLMTestCase)]
    answered = [
        replace(
            as_if_answered(golden),
            actual_output=MADE_UP_REPLY,
            retrieval_context=golden.retrieval_context or [],
            metadata={**(golden.metadata or {}), "token_cost": 0, "completion_time": 0},
        )
        for golden in goldens
    ]
    judging = estimate(answered, runs[0].metrics, repeats, skip_missing=skip_missing)

    async def answering(task: PromptTask) -> Usage:
        model = DryRun(task.model)
        return sum([(await model.chat(task.request(case))).usage for case in goldens], Usage())

    return {
        str(run.identifier): (
            replace(judging, metrics={ANSWERS: run_sync(answering(run.task)), **judging.metrics})
            if isinstance(run.task, PromptTask)
            else replace(judging, unknown=(ANSWERS, *judging.unknown))
        )
        for run in runs
    }
