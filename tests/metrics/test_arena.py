import pytest
from fakes import FakeJudge

from adjudge import InputError, JudgeError, compare, evaluate
from adjudge._internal.serialize import to_json
from adjudge.metrics import ArenaGEval
from adjudge.test_case import ArenaTestCase, Contestant, LLMTestCase


def arena(**outputs):
    return ArenaTestCase(
        [Contestant(name, LLMTestCase("Hi?", out)) for name, out in outputs.items()]
    )


def longer(question):
    first, second = (len(question.material[f"{n}_actual_output"]) for n in ("first", "second"))
    return ["first" if first > second else "second" if second > first else "equal"]


def metric(*script, **options):
    return ArenaGEval("Warm", evaluation_steps=["Warmth."], model=FakeJudge(*script), **options)


def test_names_are_hidden_and_both_orders_are_judged():
    judged = metric(longer)
    assert judged.measure(arena(ALPHA="Hi.", BETA="Hello there.")) == judged.winner == "BETA"
    assert (judged.score, judged.result.name) == (0, "Warm [Arena GEval]")
    assert "ALPHA loses to BETA" in judged.reason
    assert [question.material["first_actual_output"] for question in judged.model.questions] == [
        "Hi.",
        "Hello there.",
    ]
    assert "ALPHA" not in str(judged.model.questions)


@pytest.mark.parametrize("script", [[["first"]], [["second"]], [["first"], ["equal"]]])
def test_a_preference_that_does_not_hold_in_both_orders_is_a_tie(script):
    judged = metric(*script)
    assert (judged.measure(arena(a="Hi.", b="Hello.")), judged.score) == ("tie", 0.5)


def test_three_contestants_all_meet():
    judged = metric(longer)
    assert judged.measure(arena(a="Hello", b="Hello there", c="Hi")) == "b"
    assert judged.result.details["points"] == {"a": 1, "b": 2, "c": 0}
    assert (judged.score, judged.result.calls) == (0.5, 6)


def test_a_plain_case_is_scored_against_its_baseline():
    assert metric(longer).measure(LLMTestCase("Hi?", "Hello there.", "Hi.")) == 1
    assert metric().measure(LLMTestCase("Hi?", "Hi.", " ")) is None
    case = LLMTestCase("Hi?", "Hi.", metadata={"old": "Hello there."})
    assert metric(longer, baseline="old").measure(case) == 0
    with pytest.raises(InputError, match="needs `expected_output`"):
        metric().measure(case)


def test_in_strict_mode_a_tie_fails():
    assert metric(["first"], strict_mode=True).measure(LLMTestCase("Hi?", "Hi.", "Ho.")) == 0


def test_compare_counts_wins_and_ties_and_never_hides_a_failure():
    cases = [arena(a="Hello", b="Hi"), arena(a="Hello", b="Ho"), arena(a="Hi", b="Hi")]
    assert compare(cases, metric(longer)) == {"a": 2, "tie": 1}
    with pytest.raises(JudgeError, match="2 of 3 comparisons failed: down"):
        compare(cases, metric(JudgeError("down")))


def test_a_run_of_arenas_can_be_stored():
    assert b'"winner":"a"' in to_json(evaluate([arena(a="Hello", b="Hi")], [metric(longer)]))


def test_an_unfair_arena_is_refused():
    one = Contestant("a", LLMTestCase("Hi?", "Hi."))
    for contestants in ([one], [one, one], [one, Contestant("b", LLMTestCase("Other?", "Hi."))]):
        with pytest.raises(InputError):
            ArenaTestCase(contestants)
    with pytest.raises(InputError, match="needs `actual_output`"):
        metric().measure(arena(a="Hi.", b=None))


def test_a_field_that_only_one_contestant_has_is_shown_as_its_own():
    cases = LLMTestCase("Hi?", "Hello.", retrieval_context=["A."]), LLMTestCase("Hi?", "Hi.")
    judged = ArenaGEval("Sourced", evaluation_steps=["Weigh sources."], model=FakeJudge(longer))
    assert judged.measure(ArenaTestCase(list(map(Contestant, "ab", cases)))) == "a"
    forth, back = (question.material for question in judged.model.questions)
    assert forth["first_retrieval_context"] == back["second_retrieval_context"] == ["A."]
