import pytest
from fakes import FakeJudge

from adjudge import InputError, JudgeError, evaluate
from adjudge.metrics import GEval, Rubric
from adjudge.questions import Write
from adjudge.test_case import LLMTestCase, SingleTurnParams

CASE = LLMTestCase(input="q", actual_output="a", expected_output="SECRET")
STEPS = {"steps": ["Read it."]}


def test_steps_are_written_once_however_many_cases_run():
    judge = FakeJudge(STEPS, 7, delay=0.01)
    tone = GEval(name="Tone", criteria="Is it polite?", model=judge)
    run = evaluate([CASE] * 100, [tone])
    assert sum(isinstance(question, Write) for question in judge.questions) == 1
    assert tone.evaluation_steps == run.metrics[0].options["evaluation_steps"] == ["Read it."]
    assert (run.summary["Tone [GEval]"].mean, run.usage.calls) == (0.7, 101)


def test_new_criteria_get_new_steps():
    tone = GEval(name="Tone", criteria="Polite?", model=FakeJudge(STEPS, 7, {"steps": ["New."]}, 2))
    tone.measure(CASE)
    tone.criteria = "Brief?"
    assert (tone.measure(CASE), tone.evaluation_steps) == (0.2, ["New."])


def test_failing_to_write_steps_is_every_cases_error():
    run = evaluate([CASE] * 3, [GEval(name="T", criteria="?", model=FakeJudge(JudgeError("down")))])
    assert (run.cases.errors, run.summary["T [GEval]"].mean) == (3, None)


def test_given_steps_win_and_only_the_named_fields_are_shown():
    judge = FakeJudge(3)
    params = [SingleTurnParams.ACTUAL_OUTPUT]
    metric = GEval("T", params, criteria="Unused.", evaluation_steps=["Mine."], model=judge)
    assert (metric.measure(CASE), metric.success) == (0.3, False)
    [question] = judge.questions
    assert (question.steps, question.material) == (["Mine."], {"actual_output": "a"})


@pytest.mark.parametrize(("chosen", "score"), [(1, 0), (3, 0.5), (5, 1)])
def test_a_rubric_sets_the_scale(chosen, score):
    rubric = [Rubric((3, 5), "Good."), Rubric((1, 2), "Bad.")]
    metric = GEval("T", evaluation_steps=["x"], rubric=rubric, model=FakeJudge(chosen))
    assert metric.measure(CASE) == score


@pytest.mark.parametrize("chosen", [0, 1])
def test_strict_mode_asks_for_all_or_nothing(chosen):
    judge = FakeJudge(chosen)
    assert GEval("T", evaluation_steps=["x"], strict_mode=True, model=judge).measure(CASE) == chosen
    assert judge.questions[0].scale == (0, 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: GEval("T"),
        lambda: GEval("T", "Is it good?"),
        lambda: GEval("T", ["answer"], "Good?"),
        lambda: GEval("T", evaluation_steps="One string."),
        lambda: GEval("T", criteria="?", rubric=[Rubric((5, 5), "Only.")]),
        lambda: GEval("T", criteria="?", rubric=[Rubric((0, 5), "a"), Rubric((5, 9), "b")]),
        lambda: Rubric((0, 11), "Too far."),
    ],
)
def test_a_bad_definition_is_refused_when_built(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize(
    ("wording", "shown"),
    [
        ({"criteria": "Is it polite?"}, False),
        ({"criteria": "Does it match the Expected Output?"}, True),
        ({"evaluation_steps": ["Compare it with 'expected_output'."]}, True),
        ({"criteria": "Match the expected output.", "evaluation_params": ["actual_output"]}, False),
    ],
)
def test_without_params_the_judge_sees_the_fields_that_the_wording_names(wording, shown):
    judge = FakeJudge(lambda asked: STEPS if isinstance(asked, Write) else 7)
    GEval("T", model=judge, **wording).measure(CASE)
    assert ("SECRET" in str(judge.questions[-1].material)) is shown


@pytest.mark.parametrize("bad", [{"criteria": ["a"]}, {"top_logprobs": -1}, {"rubric": ["good"]}])
def test_an_argument_of_the_wrong_kind_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        GEval("T", **{"criteria": "?"} | bad)


def test_measure_takes_deepevals_hints_but_ignores_no_option():
    metric = GEval("T", evaluation_steps=["Look."], model=FakeJudge(7))
    assert metric.measure(CASE, _show_indicator=False) == 0.7
    with pytest.raises(InputError, match="Set `repeats` on the metric"):
        metric.measure(CASE, repeats=3)
