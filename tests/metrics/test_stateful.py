import threading
from dataclasses import dataclass

import pytest
from fakes import FakeJudge

from adjudge import evaluate
from adjudge.metrics import AnswerRelevancyMetric, BaseMetric
from adjudge.test_case import LLMTestCase


def results(metric, *outputs):
    run = evaluate([LLMTestCase("q", text, tags=[]) for text in outputs], [metric])
    assert all(result.tags == [] for result in run.test_results)
    return [result.metrics_data[0] for result in run.test_results]


def test_cases_share_no_mutable_state_but_do_share_clients():
    together = threading.Barrier(3, timeout=20)

    class Notes(BaseMetric):
        def __init__(self):
            self.notes, self.barrier, self.write = {"seen": []}, together, self.note

        def note(self, text):
            self.notes["seen"].append(text)

        def measure(self, test_case):
            self.write(test_case.actual_output)
            test_case.tags.append("changed")
            self.barrier.wait()
            self.score, self.reason = 1, "".join(self.notes["seen"])

    metric = Notes()
    assert [result.reason for result in results(metric, "a", "b", "c")] == ["a", "b", "c"]
    assert metric.notes == {"seen": []}


class LowIsGood:
    threshold = 0.5

    def measure(self, test_case):
        return float(test_case.actual_output)

    def is_successful(self):
        return self.score <= self.threshold


class SetsSuccess(BaseMetric):
    async def a_measure(self, test_case):
        self.score = float(test_case.actual_output)
        self.success = self.score <= self.threshold


@pytest.mark.parametrize("kind", [LowIsGood, SetsSuccess])
def test_a_metric_where_lower_is_better_is_an_error_not_a_wrong_verdict(kind):
    for result in results(kind(), "0.1", "0.9"):
        assert result.score is None and "1 - score" in result.error


def test_what_an_earlier_measure_left_behind_is_ignored():
    class Used(BaseMetric):
        def measure(self, test_case):
            return 1

    metric = Used()
    metric.error, metric.success = "an old failure", False
    assert results(metric, "a")[0].success


def test_cost_is_what_our_judges_spent_or_else_what_the_metric_says():
    class Outer(BaseMetric):
        def measure(self, test_case):
            return AnswerRelevancyMetric(model=FakeJudge()).measure(test_case)

    class Says(BaseMetric):
        def measure(self, test_case):
            self.evaluation_model = "mine"
            self.evaluation_cost = {"priced": 0.25}.get(test_case.actual_output)
            return 1

    assert results(Outer(), "A.")[0].evaluation_cost == 0.001
    given = results(Says(), "priced", "unpriced")
    assert [(r.evaluation_model, r.evaluation_cost) for r in given] == [
        ("mine", 0.25),
        ("mine", None),
    ]


def test_a_verdict_without_a_score_is_an_error_not_a_skipped_case():
    class Forgets(BaseMetric):
        def measure(self, test_case):
            self.success = False

    [result] = results(Forgets(), "a")
    assert result.success is False and "no score" in result.error


def test_a_metric_may_be_a_dataclass():
    @dataclass
    class Old(BaseMetric):
        def measure(self, test_case):
            return 1

    @dataclass
    class New(BaseMetric):
        def assess(self, case):
            return len(case.input) / 4

    assert results(Old(), "a")[0].score == 1
    one, other = New(), New()
    one.measure(LLMTestCase("a"))
    assert (one.score, other.score) == (0.25, None)
