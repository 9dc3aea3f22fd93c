"""Against a real llama.cpp server. The model may be tiny, so these test the form, not the sense."""

import os

import pytest

from adjudge.metrics import FaithfulnessMetric, GEval
from adjudge.models import LocalModel
from adjudge.models.chat import BadReplyError
from adjudge.test_case import LLMTestCase

URL = os.environ.get("ADJUDGE_TEST_LLAMA_URL")
pytestmark = [
    pytest.mark.skipif(not URL, reason="ADJUDGE_TEST_LLAMA_URL is not set"),
    pytest.mark.timeout(1800),
]

CASE = LLMTestCase(
    input="When does the shop open?",
    actual_output="The shop opens at 9. Parking is free.",
    retrieval_context=["The shop opens at 9."],
)


@pytest.fixture
def model():
    return LocalModel(
        os.environ.get("ADJUDGE_TEST_LLAMA_MODEL", "smollm2"), base_url=URL, timeout=None
    )


def test_g_eval_weights_its_score_and_caches_it(model):
    metric = GEval("Helpfulness", evaluation_steps=["Does it answer the input?"], model=model)
    score = metric.measure(CASE)
    assert metric.result.details["weighted"] and metric.result.input_tokens > 100
    assert metric.measure(CASE) == score
    assert (metric.result.calls, metric.result.cached_calls) == (0, 1)


def test_g_eval_writes_its_steps(model):
    metric = GEval("Helpfulness", criteria="Does the output answer the input?", model=model)
    model.max_retries = 0
    try:
        metric.measure(CASE)
    except BadReplyError as error:  # The server can enforce a shape, but not that steps are of use.
        pytest.skip(f"This model writes no usable steps: {error}")
    assert metric.evaluation_steps and metric.score is not None


async def test_one_probe_settles_whether_it_sees(model):
    assert await model.resolve_multimodal_support() is model.vision.sees


def test_faithfulness_gives_a_verdict_for_each_sentence(model):
    metric = FaithfulnessMetric(model=model)
    metric.measure(CASE)
    evidence = metric.result.evidence
    assert [item.text for item in evidence] == ["The shop opens at 9.", "Parking is free."]
    assert all(item.verdict in metric.verdicts for item in evidence)
    assert all((item.quote or "") in CASE.retrieval_context[0] for item in evidence)
