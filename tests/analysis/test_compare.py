import pytest
from fakes import FakeJudge

from adjudge import InputError, evaluate
from adjudge.analysis.compare import compare
from adjudge.analysis.pairing import pair_cases
from adjudge.metrics import GEval, metric
from adjudge.test_case import LLMTestCase


@metric
async def given_score(case):
    return float(case.actual_output)


def run(*rows):
    cases = [LLMTestCase(input=text, actual_output=score, name=id) for id, text, score in rows]
    return evaluate(cases, [given_score])


def test_cases_pair_by_id_or_input_in_any_order():
    before = run(("1", "a", 1), ("2", "b", 1), ("x", "old words", 1), (None, "gone", 1))
    after = run(("1", "new", 1), ("x", "new words", 1), ("2", "a", 1), ("3", "b", 1))
    pairing = pair_cases(before.test_results, after.test_results)
    pairs = [(old.input, new.input) for old, new in pairing.pairs]
    assert pairs == [("old words", "new words"), ("a", "a"), ("b", "b")]
    assert [r.input for r in pairing.only_before + pairing.only_after] == ["gone", "new"]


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
