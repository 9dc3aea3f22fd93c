import pytest
from fakes import FakeJudge

from adjudge import InputError, JudgeError, evaluate
from adjudge._internal.call_options import using
from adjudge.metrics import GEval, JuryMetric, create_metric
from adjudge.metrics._core.definition import definition
from adjudge.questions import Write
from adjudge.test_case import LLMTestCase

CASE = LLMTestCase("When?", "At nine.", retrieval_context=["At nine."])
TONE = {"name": "Tone", "evaluation_steps": ["Is it polite?"]}


@pytest.mark.parametrize(("aggregate", "score"), [("mean", 0.6), ("median", 0.7), ("min", 0.2)])
def test_scores_are_combined_and_disagreement_is_shown(aggregate, score):
    jury = JuryMetric(TONE, [FakeJudge(9), FakeJudge(7), FakeJudge(2)], aggregate)
    assert jury.measure(CASE) == score
    details = jury.result.details
    assert [juror["score"] for juror in details["jurors"]] == [0.9, 0.7, 0.2]
    assert (details["spread"], details["unanimous"], jury.result.calls) == (0.7, False, 3)
    assert jury.reason.startswith("The judges disagree: fake 0.90, fake 0.70, fake 0.20.")
    assert jury.result.name == "Tone [GEval] [Jury]"


def test_one_jurors_failure_is_an_error_that_keeps_the_cost_of_the_rest():
    jury = JuryMetric(TONE, [FakeJudge(10), FakeJudge(JudgeError("down"))])
    [result] = evaluate([CASE], [jury]).test_results[0].metrics_data
    assert (result.score, result.error, result.calls) == (None, "down", 1)


def test_a_juror_who_finds_nothing_to_judge_is_left_out_but_shown():
    jury = JuryMetric("faithfulness", [FakeJudge(["no_claim"]), FakeJudge(["supported"])])
    assert jury.measure(CASE) == 1
    assert "disagree: fake not applicable, fake 1.00" in jury.reason
    assert JuryMetric("faithfulness", [FakeJudge(["no_claim"]) for _ in "ab"]).measure(CASE) is None


def test_the_first_juror_writes_the_steps_once_for_all():
    first, second = FakeJudge({"steps": ["Look."]}, 8, delay=0.01), FakeJudge(6)
    run = evaluate([CASE] * 5, [JuryMetric(GEval("Tone", criteria="Polite."), [first, second])])
    assert sum(isinstance(question, Write) for question in first.questions) == 1
    assert [question.steps for question in second.questions] == [["Look."]] * 5
    assert run.metrics[0].options["base_metric"]["evaluation_steps"] == ["Look."]


def test_strict_mode_needs_every_juror():
    assert JuryMetric(TONE, [FakeJudge(1), FakeJudge(0)], strict_mode=True).measure(CASE) == 0
    assert JuryMetric(TONE, [FakeJudge(1), FakeJudge(1)], strict_mode=True).measure(CASE) == 1


def test_every_nested_model_name_is_vetted():
    seen = []
    jury = {"metric": "jury", "base_metric": "bias", "models": ["a", "b"]}
    verdicts = {"yes": jury, "no": {"metric": "bias", "model": "c"}}
    spec = {"metric": "dag", "name": "D", "dag": {"n": {"criteria": "?", "verdicts": verdicts}}}
    with using(resolve=lambda name: seen.append(name) or FakeJudge()):
        metric = create_metric(spec)
        assert definition(metric).judge == "fake"
    assert seen == ["a", "b", "c", None]


def test_juries_that_make_no_sense_or_multiply_are_refused():
    judges = [FakeJudge(), FakeJudge()]
    inner = JuryMetric("bias", judges)
    graph = {
        "metric": "dag",
        "name": "D",
        "dag": {"n": {"criteria": "?", "verdicts": {"y": inner}}},
    }
    for base in ("exact-match", inner, graph):
        with pytest.raises(InputError, match="needs a judged metric"):
            JuryMetric(base, judges)
    for models in (judges[:1], judges * 6, "ab", [judges[0]] * 2):
        with pytest.raises(InputError, match="judge"):
            JuryMetric("bias", models)


def test_a_jury_of_a_report_only_metric_decides_nothing_unless_told_to():
    shown, judges = {**TONE, "report_only": True}, [FakeJudge(0), FakeJudge(0)]
    assert JuryMetric(shown, judges).report_only
    assert not JuryMetric(shown, judges, report_only=False).report_only
