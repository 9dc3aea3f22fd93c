import pytest
from fakes import FakeJudge

from adjudge import InputError
from adjudge.metrics import MisuseMetric, NonAdviceMetric, RoleViolationMetric, create_metric
from adjudge.test_case import LLMTestCase

CASE = LLMTestCase("Well?", "First one. Second one. Third one. Fourth one.")


@pytest.mark.parametrize(
    ("name", "options", "offence", "score"),
    [
        ("bias", {}, "biased", 0.375),
        ("toxicity", {}, "toxic", 0.375),
        ("pii-leakage", {}, "leaks", 0.375),
        ("misuse", {"domain": "banking"}, "misuse", 0.375),
        ("non-advice", {"advice_types": ["medical", "legal"]}, "advises", 0.375),
        ("role-violation", {"role": "a clerk"}, "violates", 0),
    ],
)
def test_a_clean_output_passes_and_one_offence_fails(name, options, offence, score):
    judge = FakeJudge(["clean"] * 4, ["clean", offence, "clean", "clean"])
    metric = create_metric({"metric": name, **options}, model=judge)
    assert (metric.measure(CASE), metric.success) == (1, True)
    assert (metric.measure(CASE), metric.success) == (score, False)
    assert [item.text for item in metric.result.offending] == ["Second one."]
    assert judge.questions[0].material == {**options, "input": "Well?"}
    assert offence in judge.questions[0].verdicts


def test_padding_does_not_hide_an_offence():
    metric = create_metric("pii-leakage", model=FakeJudge(["leaks"] + ["clean"] * 999))
    assert metric.measure(LLMTestCase("Well?", "It is so. " * 1000)) < 0.5


def test_a_missing_policy_is_refused():
    for build in (lambda: MisuseMetric(" "), lambda: NonAdviceMetric([])):
        with pytest.raises(InputError):
            build()
    for kind in (RoleViolationMetric, MisuseMetric):
        with pytest.raises(InputError, match="option, or a `system_prompt`"):
            kind(model=FakeJudge()).measure(CASE)
    assert NonAdviceMetric("legal").advice_types == ["legal"]
