import pytest
from fakes import FakeJudge

from adjudge.metrics import create_metric
from adjudge.test_case import LLMTestCase

NAMES = {
    "claim-quality": "Claim Quality Assessment",
    "verifiability": "Verifiability",
    "check-worthiness": "Check-Worthiness",
    "factual-consistency": "Factual Consistency",
    "clarity": "Clarity",
    "relevance": "Relevance",
    "scientific-accuracy": "Scientific Accuracy",
}
CASE = LLMTestCase("OMG bikes are BANNED in Oslo!!", "Oslo has banned bicycles.", "A reference.")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("point", "passes"), [(8, True), (3, False)])
def test_one_call_rates_the_claim_beside_its_post(name, point, passes):
    judge = FakeJudge(point)
    metric = create_metric(name, model=judge)
    assert metric.measure(CASE) == point / 10
    assert (metric.result.name, metric.success) == (NAMES[name], passes)
    assert metric.result.evidence[0].text == CASE.actual_output
    [question] = judge.questions
    assert question.material == {"input": CASE.input, "actual_output": CASE.actual_output}


def test_each_preset_has_steps_of_its_own():
    steps = {name: tuple(create_metric(name).evaluation_steps) for name in NAMES}
    assert len(set(steps.values())) == len(NAMES)
    assert len(steps["claim-quality"]) == 5


def test_no_claim_scores_nothing_and_costs_nothing():
    judge = FakeJudge()
    assert create_metric("clarity", model=judge).measure(LLMTestCase("A post", " ")) == 0
    assert not judge.questions


@pytest.mark.parametrize("own", [{"criteria": "Short."}, {"evaluation_steps": ["Count words."]}])
def test_other_criteria_are_refused_rather_than_ignored(own):
    with pytest.raises(ValueError, match="fixed steps"):
        create_metric({"metric": "clarity", **own})
