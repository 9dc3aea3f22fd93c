import asyncio
import copy
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakes import FakeJudge

from adjudge import InputError, JudgeError, evaluate
from adjudge.metrics import BaseMetric, CorrectnessMetric, Outcome, create_metric, metric
from adjudge.test_case import LLMTestCase

CASE = LLMTestCase(input="q", actual_output="a", expected_output="a")


class Number(BaseMetric):
    async def assess(self, case):
        await asyncio.sleep(0)
        return Outcome(float(case.input), f"read {case.input}")


@metric(fields=["actual_output"])
def is_brief(case):
    return len(case.actual_output) < 10


def test_each_thread_reads_its_own_score():
    number, everyone = Number(), threading.Barrier(4)

    def measure(value):
        number.measure(LLMTestCase(input=value))
        everyone.wait()
        return number.score

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(measure, [0.1, 0.2, 0.3, 0.4])) == [0.1, 0.2, 0.3, 0.4]
    assert number.score in (0.1, 0.2, 0.3, 0.4)


async def test_each_task_reads_its_own_score():
    number = Number()

    async def measure(value):
        await number.a_measure(LLMTestCase(input=value))
        await asyncio.sleep(0.01)
        return number.reason

    assert await asyncio.gather(measure(0.1), measure(0.9)) == ["read 0.1", "read 0.9"]


@pytest.mark.parametrize("score", [1.5, -0.1, math.nan, math.inf])
def test_a_number_outside_the_scale_is_an_error(score):
    with pytest.raises(InputError, match="from 0 to 1"):
        Number().measure(LLMTestCase(input=str(score)))


def test_a_failure_raises_and_clears_the_previous_score():
    correctness = CorrectnessMetric(model=FakeJudge(["correct"], JudgeError("down")))
    assert correctness.measure(CASE) == 1
    with pytest.raises(JudgeError):
        correctness.measure(CASE)
    assert (correctness.score, correctness.error, correctness.is_successful()) == (
        None,
        "down",
        False,
    )


def test_model_and_threshold_can_be_set_afterwards():
    correctness = CorrectnessMetric()
    correctness.model, correctness.threshold = FakeJudge(["incorrect"]), 0
    assert (correctness.measure(CASE), correctness.success) == (0, True)


def test_a_threshold_outside_the_scale_is_refused():
    with pytest.raises(InputError, match="threshold"):
        Number(threshold=70)


def test_a_function_is_a_metric_found_by_name():
    assert create_metric("is-brief").measure(CASE) == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_metrics_survive_copying_after_use(clone):
    for used in (is_brief, CorrectnessMetric(model=FakeJudge())):
        used.measure(CASE)
        assert clone(used).measure(CASE) == 1


def test_a_metric_in_deepevals_style_runs_on_a_copy_for_each_case():
    class Stateful(BaseMetric):
        def __init__(self):
            self.threshold = 0.3

        def measure(self, test_case):
            self.score = float(test_case.input)
            threading.Event().wait(0.01)
            self.reason = test_case.input
            return self.score

        @property
        def __name__(self):
            return "Mine"

    run = evaluate([LLMTestCase(input=value) for value in (0.2, 0.4)], [Stateful()])
    found = [
        (d.name, d.score, d.reason, d.success) for r in run.test_results for d in r.metrics_data
    ]
    assert found == [("Mine", 0.2, "0.2", False), ("Mine", 0.4, "0.4", True)]


def test_own_instructions_reach_the_judge_as_a_free_form_question():
    judge = FakeJudge()
    options = {
        "instructions": "Be fair.",
        "extra_instructions": "Units matter.",
        "language": "Dutch",
    }
    CorrectnessMetric(model=judge, **options).measure(CASE)
    [question] = judge.questions
    assert (question.instructions, question.language) == ("Be fair.\nUnits matter.", "Dutch")
    assert question.task is None


def test_verbose_mode_prints_verdicts_and_reasons_can_be_left_out(capsys):
    correctness = CorrectnessMetric(model=FakeJudge(), verbose_mode=True, include_reason=False)
    correctness.measure(CASE)
    assert "[correct] a" in capsys.readouterr().out
    assert correctness.reason is None
