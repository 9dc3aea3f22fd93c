import pytest
from fakes import FakeJudge
from simulations import binary, graded, passing_share

from adjudge import InputError, evaluate
from adjudge.analysis.compare import compare
from adjudge.metrics import GEval, metric
from adjudge.test_case import LLMTestCase


@metric
async def given_score(case):
    return float(case.actual_output)


def run(*rows):
    cases = [LLMTestCase(input=text, actual_output=score, name=id) for id, text, score in rows]
    return evaluate(cases, [given_score])


def test_a_change_its_flips_and_what_was_left_out():
    before = run((None, "a", 0.9), (None, "b", 0.3), (None, "c", 1), (None, "d", 0.8))
    after = run((None, "a", 0.3), (None, "b", 0.6), (None, "c", "x"), (None, "d", 0.8))
    change = compare(before, after).metrics["given_score"]
    assert (change.pairs, change.left_out) == (3, {"an error": 1})
    assert change.change == pytest.approx(-0.1)
    assert [(flip.input, flip.passes_now) for flip in change.flips] == [("a", False), ("b", True)]
    assert not change.significant


def test_other_steps_are_refused_unless_forced():
    case = LLMTestCase(input="q", actual_output="a")
    before, after = (
        evaluate([case], [GEval("T", evaluation_steps=[step], model=FakeJudge())]) for step in "ab"
    )
    with pytest.raises(InputError, match="evaluation_steps"):
        compare(before, after)
    assert compare(before, after, force=True).metrics["T [GEval]"].change == 0


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(InputError, match="no case in common"):
        compare(run((None, "a", 1)), run((None, "b", 1)))


@pytest.mark.parametrize(
    ("judge", "metrics", "cases"),
    [(graded, 1, 5), (binary, 3, 5), (binary, 1, 10), (graded, 3, 30)],
)
def test_identical_runs_of_a_noisy_judge_pass_and_a_broken_application_fails(judge, metrics, cases):
    assert passing_share(judge, metrics, cases, trials=200) >= 0.93
    assert passing_share(judge, metrics, cases, trials=20, drop=1) == 0
