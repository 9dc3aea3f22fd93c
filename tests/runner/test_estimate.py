import json

import pytest

from adjudge import evaluate
from adjudge._internal.paths import cache_dir
from adjudge.errors import DeclinedError, MissingFieldError
from adjudge.metrics import FaithfulnessMetric, GEval, metric
from adjudge.models import EmbeddedModel, FallbackModel, LocalModel
from adjudge.runner.estimate import estimate
from adjudge.test_case import LLMTestCase

CASES = [
    LLMTestCase(input=f"When {n}?", actual_output="At 9. Free.", retrieval_context=["At 9. " * 99])
    for n in range(4)
]
PRICES = {"cost_per_input_token": 2e-6, "cost_per_output_token": 8e-6}


def test_the_estimate_makes_no_call_and_matches_the_run(standin, capsys):
    model = LocalModel("m", base_url=standin.base_url, **PRICES)
    tone = GEval("Tone", criteria="Is it kind?", model=model, verbose_mode=True)
    metrics = [FaithfulnessMetric(model=FallbackModel(model, EmbeddedModel())), tone]
    guess = estimate(iter(CASES), metrics, repeats=2)
    assert (standin.count, tone.evaluation_steps, tone.score) == (0, None, None)
    assert not cache_dir().exists() and not capsys.readouterr().out
    assert (guess.cases, [usage.calls for usage in guess.metrics.values()]) == (4, [8, 9])
    total = guess.total
    assert total.cost == pytest.approx(total.input_tokens * 2e-6 + total.output_tokens * 8e-6)

    evaluate(CASES, metrics, repeats=2)
    assert total.calls == standin.count
    schemas = sum(len(json.dumps(r.schema, separators=(",", ":"))) for r in standin.requests)
    assert total.input_tokens == pytest.approx((standin.prompt_characters + schemas) / 4, rel=0.2)


def test_an_unknown_price_is_unknown_and_the_embedded_judge_is_free(standin):
    models = [LocalModel("m", base_url=standin.base_url), EmbeddedModel()]
    guess = estimate(CASES, [FaithfulnessMetric(model=model) for model in models])
    assert [usage.cost for usage in guess.metrics.values()] == [None, 0]
    assert (guess.total.cost, guess.total.calls) == (None, 8)


def test_users_own_code_is_not_run():
    calls = []

    @metric
    def costly_to_estimate(case):
        calls.append(case)

    guess = estimate(CASES, [costly_to_estimate])
    assert (calls, guess.unknown, guess.total.cost) == ([], ("costly_to_estimate",), None)


def test_what_would_stop_the_run_stops_the_estimate():
    with pytest.raises(DeclinedError):
        estimate(CASES, [GEval("Tone", criteria="Is it kind?", model="embedded")])
    cases, metrics = [*CASES, LLMTestCase(input="?")], [FaithfulnessMetric(model="embedded")]
    with pytest.raises(MissingFieldError, match="test case 4"):
        estimate(cases, metrics)
    assert estimate(cases, metrics, skip_missing=True).total.calls == 4
