import pytest
from fakes import FakeJudge

from adjudge.metrics import PromptAlignmentMetric, SummarizationMetric
from adjudge.test_case import LLMTestCase

CASE = LLMTestCase("The shop opens at 9 and shuts at 5.", "It opens at 9. Parking is free.")


@pytest.mark.parametrize(
    ("support", "coverage", "breakdown"),
    [
        (["supported"] * 2, ["covered", "covered", "missing"], (1, 2 / 3)),
        (["supported", "unsupported"], ["covered"] * 3, (0.5, 1)),
        (["supported"] * 2, ["covered", "missing", "missing"], (1, 1 / 3)),
        (["no_claim"] * 2, ["covered"] * 3, (0, 1)),
    ],
)
def test_a_summary_gets_the_lower_of_alignment_and_coverage(support, coverage, breakdown):
    judge = FakeJudge(support, {"questions": ["A?", "B?", "C?", "D?"]}, coverage)
    metric = SummarizationMetric(0.6, 3, judge)
    assert metric.measure(CASE) == pytest.approx(min(breakdown))
    assert tuple(metric.score_breakdown.values()) == pytest.approx(breakdown)
    assert "Parking" not in str(judge.questions[1])


def test_given_questions_save_a_call_and_count_only_if_the_source_says_yes():
    judge = FakeJudge(["supported"] * 2, ["covered", "not_in_source"])
    metric = SummarizationMetric(model=judge, assessment_questions=["At 9?", "On Sundays?"])
    assert (metric.measure(CASE), metric.result.calls) == (1, 2)


def test_prompt_alignment_fails_on_any_broken_rule():
    judge = FakeJudge(["followed"] * 3, ["followed", "followed", "broken"])
    metric = PromptAlignmentMetric(["Be brief.", "Use French.", "Sign off."], 0.5, judge)
    assert metric.measure(CASE) == 1
    assert (metric.measure(CASE), metric.success) == (pytest.approx(1 / 3), False)
    assert [item.text for item in metric.result.offending] == ["Sign off."]


def test_strict_mode_never_lifts_a_score_of_zero():
    judge = FakeJudge(["no_claim"] * 2, ["covered"])
    metric = SummarizationMetric(model=judge, assessment_questions=["At 9?"], strict_mode=True)
    assert metric.measure(CASE) == 0
