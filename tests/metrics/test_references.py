import pytest
from fakes import FakeJudge

from adjudge import evaluate
from adjudge.metrics import BaseMetric, ExactMatchMetric, GEval, Outcome
from adjudge.results import Evidence
from adjudge.test_case import LLMTestCase


class Scripted(BaseMetric):
    """Gives each reference the score that it spells."""

    fields = ("expected_output",)

    def assess(self, case):
        self.seen.append(text := case.expected_output)
        evidence = [Evidence(text, "expected_output", None, 0, len(text))]
        return Outcome(None if text == "none" else float(text), evidence=evidence)


def scripted(**settings):
    vars(metric := Scripted()).update(seen=[], **settings)
    return metric


def test_the_best_reference_gives_the_score_and_the_evidence():
    assert (metric := scripted()).measure(
        LLMTestCase("q", "a", ["none", "0.2", "0.8", "0.5"])
    ) == 0.8
    assert metric.result.details == {"reference": "0.8"}
    assert metric.result.evidence[0].id == "expected_outputs.2"


def test_a_perfect_score_ends_the_search_and_an_error_is_never_passed_over():
    (metric := scripted()).measure(LLMTestCase("q", "a", ["0", "1", "oops"]))
    assert metric.seen == ["0", "1"]
    with pytest.raises(ValueError, match="oops"):
        scripted().measure(LLMTestCase("q", "a", ["0.9", "oops"]))


def test_a_metric_that_reads_no_reference_runs_once():
    (metric := scripted(fields=("input",))).measure(LLMTestCase("q", "a", ["0", "1"]))
    assert metric.seen == ["0"]


@pytest.mark.parametrize(
    ("answer", "score"), [("yes", 1), ("Yes", 1), ("No", 0), ('["Yes","yes"]', 1), ('["Yes"]', 0)]
)
def test_a_task_s_answer_meets_any_reference_or_the_whole_list(answer, score):
    golden = LLMTestCase("q", expected_output=["Yes", "yes"])
    [result] = evaluate([golden], [ExactMatchMetric()], task=lambda _: answer).test_results
    assert result.metrics_data[0].score == score


def test_a_reference_beside_the_list_is_one_more():
    case = LLMTestCase("q", "Leeds", "Leeds", expected_outputs=["In Leeds"])
    assert ExactMatchMetric().measure(case) == 1


def test_criteria_that_only_might_mean_the_reference_take_the_best_too():
    metric = GEval("Right", evaluation_steps=["Match the reference."], model=FakeJudge(2, 10))
    assert metric.measure(LLMTestCase("Where?", "Lutetia", ["Paris", "Lutetia"])) == 1
