"""Against a real llama.cpp server. The model may be tiny, so these test the form, not the sense."""

import os

import pytest

from adjudge.metrics import FaithfulnessMetric, GEval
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
    return LocalModel(
        os.environ.get("ADJUDGE_TEST_LLAMA_MODEL", "smollm2"), base_url=URL, timeout=280
    )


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


def test_faithfulness_gives_a_verdict_for_each_sentence(model):
    metric = FaithfulnessMetric(model=model)
    metric.measure(CASE)
    evidence = metric.result.evidence
    assert [item.text for item in evidence] == ["The shop opens at 9.", "Parking is free."]
    assert all(item.verdict in metric.verdicts for item in evidence)
    assert all((item.quote or "") in CASE.retrieval_context[0] for item in evidence)
