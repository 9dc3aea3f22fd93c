"""Against a real llama.cpp server. The model may be tiny, so these test the form, not the sense."""

import os

import pytest

from adjudge import HttpTask, evaluate
from adjudge.dataset import ConversationalGolden
from adjudge.metrics import FaithfulnessMetric, GEval
from adjudge.metrics import metric as as_metric
from adjudge.models import LocalModel
from adjudge.test_case import LLMTestCase

URL = os.environ.get("ADJUDGE_TEST_LLAMA_URL")
pytestmark = pytest.mark.skipif(not URL, reason="ADJUDGE_TEST_LLAMA_URL is not set")

CASE = LLMTestCase(
    input="When does the shop open?",
    actual_output="The shop opens at 9. Parking is free.",
    retrieval_context=["The shop opens at 9."],
)


@pytest.fixture
def model():
    return LocalModel(os.environ.get("ADJUDGE_TEST_LLAMA_MODEL", "smollm2"), base_url=URL)


def test_g_eval_writes_steps_and_weights_its_score(model):
    metric = GEval("Helpfulness", criteria="Does the output answer the input?", model=model)
    score = metric.measure(CASE)
    assert metric.evaluation_steps
    assert metric.result.details["weighted"]
    assert 0 < score < 1 and score != round(score, 1)
    assert metric.result.input_tokens > 100

    again = GEval("Helpfulness", criteria=metric.criteria, model=model)
    assert again.measure(CASE) == score
    assert (again.result.calls, again.result.cached_calls) == (0, 2)


@pytest.mark.timeout(1800)
def test_one_slot_scores_twenty_cases_at_default_settings(model):
    cases = [
        LLMTestCase("When?", f"It opens at {hour}.", retrieval_context=[f"It opens at {hour}."])
        for hour in range(1, 21)
    ]
    run = evaluate(cases, [FaithfulnessMetric(model=model)])
    results = [case.metrics_data[0] for case in run.test_results]
    assert [(result.error, result.calls) for result in results] == [(None, 1)] * 20


async def test_one_probe_settles_whether_it_sees(model):
    assert await model.resolve_multimodal_support() is model.vision.sees


def test_faithfulness_gives_a_verdict_for_each_sentence(model):
    metric = FaithfulnessMetric(model=model)
    metric.measure(CASE)
    evidence = metric.result.evidence
    assert [item.text for item in evidence] == ["The shop opens at 9.", "Parking is free."]
    assert all(item.verdict in metric.verdicts for item in evidence)
    assert all((item.quote or "") in CASE.retrieval_context[0] for item in evidence)


def test_it_plays_a_user_against_itself_at_its_url(model):
    body = {"messages": "{{messages}}", "max_tokens": 24, "temperature": 0}
    golden = ConversationalGolden("They want to know when the bike shop opens.")
    spoke = as_metric(name="Spoke", fields=["turns"])(lambda case: len(case.turns) >= 2)
    bot = HttpTask(URL, body=body, timeout=1200)
    run = evaluate([golden], [spoke], task=bot, user_model=model, max_turns=2)
    [result] = run.test_results
    assert run.success, result.metrics_data
    assert [turn.role for turn in result.turns] == ["user", "assistant"] * (len(result.turns) // 2)
    assert run.usage.calls >= 2 and run.usage.input_tokens > 100
