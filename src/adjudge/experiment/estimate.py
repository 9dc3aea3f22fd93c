"""A dry run of an experiment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge._internal.loop import run_sync
from adjudge.errors import InputError
from adjudge.experiment.matrix import Matrix
from adjudge.experiment.prompts import PromptTask
from adjudge.experiment.run import Cases, plan
from adjudge.metrics._core.exchange import exchange_at
from adjudge.runner.estimate import MADE_UP_REPLY, DryRun, Estimate, estimate
from adjudge.runner.live import as_if_answered
from adjudge.runner.simulation import is_simulated, script_of, with_turns
from adjudge.test_case import Case, LLMTestCase, Turn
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
    answered = list(map(_answered, runs[0].test_cases))
    judging = estimate(answered, runs[0].metrics, repeats, skip_missing=skip_missing)

    async def answering(task: PromptTask) -> Usage:
        model, asked = DryRun(task.model), (one for case in answered for one in _asked(case))
        return sum([(await model.chat(task.request(one))).usage for one in asked], Usage())

    return {
        str(run.identifier): (
            replace(judging, metrics={ANSWERS: run_sync(answering(run.task)), **judging.metrics})
            if isinstance(run.task, PromptTask)
            else replace(judging, unknown=(ANSWERS, *judging.unknown))
        )
        for run in runs
    }


def _answered(golden: Case) -> Case:
    """The case as it might be after the application has answered."""
    metadata = {**(golden.metadata or {}), "token_cost": 0, "completion_time": 0}
    if isinstance(golden, LLMTestCase):
        return replace(
            as_if_answered(golden),
            actual_output=MADE_UP_REPLY,
            retrieval_context=golden.retrieval_context or [],
            metadata=metadata,
        )
    if is_simulated(golden):
        raise InputError("A dry run can't tell how long a simulated user will talk.")
    reply = Turn("assistant", MADE_UP_REPLY, [], [])
    played = with_turns(golden, [turn for said in script_of(golden) for turn in (said, reply)])
    played.metadata = metadata
    return played


def _asked(case: Case) -> list[LLMTestCase]:
    """What the application gets: the case, or each of a script's turns with its history."""
    if isinstance(case, LLMTestCase):
        return [case]
    return [exchange_at(case, n) for n in range(1, len(case.turns), 2)]
