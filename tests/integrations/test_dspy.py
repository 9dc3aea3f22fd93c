import copy
import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fakes import FakeJudge

from adjudge import InputError, JudgeError
from adjudge.integrations.dspy import create_gepa_metrics_function, create_metrics_function
from adjudge.metrics import CorrectnessMetric, FaithfulnessMetric, GEval
from adjudge.metrics.function import FunctionMetric

FACTS = {"Capital of France?": "Paris.", "Capital of Peru?": "Lima.", "Capital of Mali?": "Bamako."}


@pytest.fixture(scope="module")
def dspy(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DSPY_CACHEDIR", str(tmp_path_factory.mktemp("dspy")))
        import dspy

    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
    return dspy


@pytest.fixture
def pair(dspy):
    gold = dspy.Example(question="Capital of France?", answer="Paris.")
    return gold, dspy.Prediction(answer="Paris. It has moons.", retrieved_context=["Paris."])


def rated(judge, threshold=0.7):
    return GEval("Good", ["actual_output"], None, ["Read it."], model=judge, threshold=threshold)


def test_the_score_is_the_rounded_mean(pair):
    thirds = [FunctionMetric(lambda case, n=n: n, "n", ()) for n in (1, 0, None)]
    assert create_metrics_function(thirds)(*pair) == 0.33


@pytest.mark.parametrize("create", [create_metrics_function, create_gepa_metrics_function])
def test_bootstrapping_gets_whether_every_metric_passed(create, pair):
    low = create([rated(FakeJudge(1)), rated(FakeJudge(1), threshold=0.1)])
    assert low(*pair, trace=[object()]) is False and low(*pair, trace=[]) is False
    assert float(low(*pair)) == float(low(*pair, [], "answer", [])) == 0.1
    assert create([rated(FakeJudge(8))])(*pair, []) is True
    assert create([FunctionMetric(lambda case: None, "n", ())])(*pair, []) is False


def test_a_pair_is_judged_once_across_forms_threads_and_copies(pair):
    judge = FakeJudge(6, 8, delay=0.02)
    metric = create_gepa_metrics_function([rated(judge)])
    forms = [(), (None,), ([], "answer", [])] * 4
    with ThreadPoolExecutor(12) as pool:
        given = list(pool.map(lambda form: copy.deepcopy(metric)(*pair, *form), forms))
    assert {one.score for one in given} == {0.6} and len(judge.questions) == 1
    assert given[0].feedback.startswith("Good [GEval]: 0.6\n") and "because" in given[0].feedback


def test_the_memory_of_scores_is_bounded(monkeypatch):
    monkeypatch.setattr("adjudge.integrations.dspy.REMEMBERED", 2)
    judge = FakeJudge()
    metric = create_metrics_function([rated(judge)])
    for answer in "abacab":
        metric({"question": "q"}, answer)
    assert [question.material["actual_output"] for question in judge.questions] == list("abcb")


def test_feedback_names_the_scores_and_then_the_failing_sentences(pair):
    faithful = FaithfulnessMetric(0.9, FakeJudge(["supported", "unsupported"]))
    metric = create_gepa_metrics_function([faithful, CorrectnessMetric(model=FakeJudge())])
    first, *rest = metric(*pair).feedback.splitlines()
    assert first == "Faithfulness: 0.5, Correctness: 1.0"
    assert rest[-1] == '- [unsupported] "It has moons." because' and len(rest) == 2


def test_an_empty_prediction_scores_zero_without_a_call(dspy, pair):
    judge = FakeJudge()
    metric = create_gepa_metrics_function([FaithfulnessMetric(model=judge)])
    blanks = [dspy.Prediction(answer=text, retrieved_context=[]) for text in (None, " ")]
    for empty in (None, dspy.Prediction(), "", dspy.Prediction(answer=""), *blanks):
        given = metric(pair[0], empty)
        assert given.score == 0 and "no answer" in given.feedback
    assert not judge.questions


def test_an_outage_raises_is_counted_and_is_not_remembered(pair, caplog):
    metric = create_gepa_metrics_function([rated(FakeJudge(JudgeError("down"), 8))])
    with pytest.raises(JudgeError):
        copy.deepcopy(metric)(*pair)
    assert (metric.errors, metric.last_error) == (1, "down") and "(1 so far)" in caplog.text
    assert metric(*pair).score == 0.8


def test_a_missing_field_is_named_and_can_be_mapped(dspy):
    gold, pred = dspy.Example(query="q", docs=["A."]), dspy.Prediction(response="A.")
    fields, metrics = {}, [FaithfulnessMetric(model=FakeJudge())]
    for field, lacking, source in [
        ("input", "gold.question", "query"),
        ("actual_output", "pred.answer", lambda gold, pred: pred.response),
        ("retrieval_context", "pred.retrieved_context", "gold.docs"),
    ]:
        with pytest.raises(InputError, match=lacking):
            create_metrics_function(metrics, fields)(gold, pred)
        fields[field] = source
    assert create_metrics_function(metrics, fields)(gold, pred) == 1
    with pytest.raises(InputError, match=r"gold\.answer"):
        create_metrics_function([CorrectnessMetric(model=FakeJudge())], fields)(gold, None)


@pytest.fixture
def lab(dspy):
    """A model that gets Mali wrong until its instructions say "carefully", and a fair judge."""

    class Script(dspy.utils.DummyLM):
        def _use_example(self, messages):
            system, asked = messages[0]["content"], messages[-1]["content"]
            outputs = re.findall(r"\d\. `(\w+)`", system.partition("output fields are")[2])
            values = dict.fromkeys(outputs, "Answer carefully.")
            if "answer" in values:
                question = next(question for question in FACTS if question in asked)
                slips = "Mali" in question and "carefully" not in system
                values["answer"] = "Oslo." if slips else FACTS[question]
            if "module_advice" in values:
                values["module_advice"] = {"self": "Answer carefully."}
            return self._format_answer_fields(values) if values else "```Answer carefully.```"

    def verdict(question):
        return 10 if question.material["actual_output"] in FACTS.values() else 1

    examples = [
        dspy.Example(question=q, answer=a).with_inputs("question") for q, a in FACTS.items()
    ]
    with dspy.context(lm=Script([], follow_examples=True)):
        yield dspy.Predict("question -> answer"), examples, [rated(FakeJudge(verdict))]


def test_evaluate(dspy, lab):
    program, examples, metrics = lab
    evaluate = dspy.Evaluate(
        devset=examples, metric=create_metrics_function(metrics), num_threads=3
    )
    assert evaluate(program).score == 70


@pytest.mark.parametrize("create", [create_metrics_function, create_gepa_metrics_function])
def test_a_bad_example_does_not_become_a_demonstration(dspy, lab, create):
    program, examples, metrics = lab
    optimizer = dspy.BootstrapFewShot(create(metrics), max_labeled_demos=0)
    demos = optimizer.compile(program, trainset=examples).demos
    assert sorted(demo.answer for demo in demos) == ["Lima.", "Paris."]


def test_random_search(dspy, lab):
    program, examples, metrics = lab
    metric = create_metrics_function(metrics)
    optimizer = dspy.BootstrapFewShotWithRandomSearch(
        metric, max_labeled_demos=0, num_candidate_programs=1, num_threads=2
    )
    candidates = optimizer.compile(program, trainset=examples).candidate_programs
    answers = {demo.answer for one in candidates for demo in one["program"].demos}
    assert answers == {"Lima.", "Paris."} and not metric.errors


def mipro(dspy, metric, program, examples):
    optimizer = dspy.MIPROv2(metric, auto=None, num_candidates=2, num_threads=2)
    return optimizer.compile(
        program, trainset=examples, valset=examples, num_trials=4, minibatch=False
    )


def copro(dspy, metric, program, examples):
    optimizer = dspy.COPRO(metric=metric, breadth=2, depth=1)
    return optimizer.compile(program, trainset=examples, eval_kwargs={"num_threads": 2})


def simba(dspy, metric, program, examples):
    optimizer = dspy.SIMBA(metric=metric, bsize=3, num_candidates=2, max_steps=1, max_demos=0)
    return optimizer.compile(program, trainset=examples)


def gepa(dspy, metric, program, examples):
    optimizer = dspy.GEPA(metric, max_metric_calls=12, reflection_lm=dspy.settings.lm)
    return optimizer.compile(program, trainset=examples)


@pytest.mark.parametrize("optimize", [mipro, copro, simba, gepa])
def test_an_optimizer_runs_to_the_end(dspy, lab, optimize):
    program, examples, metrics = lab
    create = create_gepa_metrics_function if optimize is gepa else create_metrics_function
    metric = create(metrics)
    better = optimize(dspy, metric, program, examples)
    assert not metric.errors and 3 <= len(metrics[0].model.questions) <= 4
    # SIMBA learns from rollouts that differ, and a script's never do.
    assert better(question="Capital of Mali?").answer == (
        "Oslo." if optimize is simba else "Bamako."
    )


def test_the_example_optimises_its_program(dspy, standin, capsys):
    def respond(request):
        if "<item" in request.prompt:  # The judge.
            verdict = "unsupported" if "Moons" in request.prompt else "supported"
            entry = {"quote": "", "reason": "So it is.", "verdict": verdict}
            return {"1": entry} if "unsupported" in request.prompt else None
        if "new_instruction" in request.prompt:
            return {"new_instruction": "Answer carefully."}
        return f"<answer>{'Yes' if 'carefully' in request.prompt else 'Moons'}.</answer>"

    standin.respond = respond
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "dspy_rag.py"))
    example["main"]("m", standin.base_url, budget=12)
    assert "50 before, 100 after.\nAnswer carefully." in capsys.readouterr().out


def test_a_retrievers_whole_prediction_is_not_read_as_its_field_names(dspy):
    pred = dspy.Prediction(answer="a", retrieved_context=dspy.Prediction(passages=["a"]))
    metric = create_metrics_function([FaithfulnessMetric(model=FakeJudge())])
    with pytest.raises(InputError, match="not Prediction"):
        metric(dspy.Example(question="q"), pred)


@pytest.mark.parametrize(("answer", "score"), [([], 0), ({}, 0), (0, 1), (["a"], 1)])
def test_an_empty_structured_answer_scores_zero(dspy, answer, score):
    metric = create_metrics_function([FaithfulnessMetric(model=FakeJudge())])
    pred = dspy.Prediction(answer=answer, retrieved_context=["a"])
    assert metric(dspy.Example(question="q"), pred) == score


def test_a_report_only_metric_gives_feedback_and_decides_nothing(pair):
    shown = FunctionMetric(lambda case: 0, "shown", (), report_only=True)
    function = create_gepa_metrics_function([rated(FakeJudge(8)), shown])
    assert (function(*pair).score, function(*pair, [])) == (0.8, True)
    assert "shown needs 0.5" in function(*pair).feedback
    with pytest.raises(InputError, match="not `report_only`"):
        create_metrics_function([shown])
