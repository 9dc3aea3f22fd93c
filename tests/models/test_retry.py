"""The retry policy and the limits, over loopback."""

import asyncio
import copy
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import ask, rating, score
from standin import Response, faulty

from adjudge import evaluate
from adjudge.errors import InputError, JudgeError
from adjudge.metrics import GEval
from adjudge.models import LocalModel
from adjudge.models.calling.endpoint import endpoint_at
from adjudge.models.calling.limits import Limits, within
from adjudge.models.chat import AccessError, BadReplyError, BudgetError, TruncatedError
from adjudge.test_case import LLMTestCase

CENT_A_CALL = {"cost_per_input_token": 0, "cost_per_output_token": 0.001}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("adjudge.models.calling.retry.BACKOFF", 0.005)


def local(standin, **settings):
    return LocalModel("m", base_url=standin.base_url, **settings)


def run(model, count=500):
    cases = [LLMTestCase(input="Hours?", actual_output=f"Open at {n}.") for n in range(count)]
    metric = GEval(
        "Clarity",
        evaluation_steps=["Is it clear?"],
        evaluation_params=["actual_output"],
        model=model,
    )
    return [case.metrics_data[0] for case in evaluate(cases, [metric]).test_results]


def test_every_case_is_scored_through_faults(standin):
    fault = faulty(throttled=0.2, failed=0.05, truncated=0.05)
    standin.respond = lambda request: (
        Response(hang=True) if request.number == 50 else fault(request)
    )
    results = run(local(standin, timeout=4))
    assert [result.score for result in results] == [1.0] * 500
    assert standin.statuses[429] > 100 and standin.statuses[500] > 20


def test_with_the_judge_down_no_case_has_a_number_and_few_are_retried(standin):
    standin.respond = lambda request: Response(status=503)
    results = run(local(standin))
    assert [(result.score, "503" in result.error) for result in results] == [(None, True)] * 500
    assert standin.count < 1000
    standin.respond = None
    assert [result.score for result in run(local(standin), 50)] == [1.0] * 50


def test_a_refused_connection_is_an_error_that_names_the_address():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unserved.getsockname()[1]}/v1"
        results = run(LocalModel("m", base_url=url), 100)
    assert [(result.score, url in result.error) for result in results] == [(None, True)] * 100


def test_retry_after_pauses_every_instance_on_every_thread(standin):
    standin.script(Response(status=429, headers={"retry-after": "1"}))
    with ThreadPoolExecutor() as threads:
        first = threads.submit(lambda: asyncio.run(local(standin).a_generate("a")))
        while endpoint_at(local(standin).provider.address()).paused_until < 0 and not first.done():
            threads.submit(lambda: None).result()
        assert local(standin).generate("b") == first.result()
    throttled, *later = standin.requests
    assert [request.time - throttled.time >= 1 for request in later] == [True, True]


async def test_a_wait_of_hours_is_spent_quota(standin):
    standin.script(Response(status=429, headers={"retry-after": "7200"}))
    with pytest.raises(AccessError, match="7200 s"):
        await local(standin).chat(ask())
    assert (await local(standin).chat(ask())).usage.calls == 1


async def test_a_bad_reply_is_asked_again_in_other_words_then_attached(standin):
    standin.respond = lambda request: Response("I would rather not say.", output_tokens=10)
    with pytest.raises(BadReplyError, match="rather not say") as raised:
        await local(standin, **CENT_A_CALL).answer(rating())
    assert raised.value.reply == "I would rather not say."
    assert (raised.value.usage.calls, raised.value.usage.cost) == (3, pytest.approx(0.03))
    first, second, _ = (request.prompt for request in standin.requests)
    assert second.startswith(first) and "JSON schema" in second


async def test_a_users_own_cap_is_not_raised(standin):
    standin.respond = lambda request: Response(finish="length", output_tokens=16)
    with pytest.raises(TruncatedError, match="cap was 16 tokens"):
        await local(standin, generation_kwargs={"max_tokens": 16}).answer(rating())
    assert len(standin.requests) == 1


async def test_calls_start_unthrottled(standin):
    everyone = asyncio.Event()

    async def respond(request):
        if standin.concurrency == 150:
            everyone.set()
        await everyone.wait()

    standin.respond = respond
    await asyncio.gather(*(local(standin).chat(ask(f"{n}")) for n in range(150)))
    assert standin.peak_concurrency == standin.count == 150


async def test_spend_stops_at_the_limit_however_many_calls_wait(standin):
    standin.respond = lambda request: Response(score(7), output_tokens=100)
    model = local(standin, max_cost=0.45, **CENT_A_CALL)
    calls = (copy.deepcopy(model).chat(ask(f"{n}")) for n in range(40))
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert sum(isinstance(outcome, BudgetError) for outcome in outcomes) == 36
    assert len(standin.requests) == 4


async def test_a_spend_limit_on_an_unknown_price_stops_after_one_call(standin):
    with within(Limits(max_cost=100)):
        calls = (local(standin).chat(ask(f"{n}")) for n in range(5))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert sum("cost_per_input_token" in str(outcome) for outcome in outcomes) == 4
    assert len(standin.requests) == 1


@pytest.mark.parametrize("cancelled", [True, False])
async def test_an_abandoned_attempt_is_not_free(standin, cancelled):
    standin.respond = lambda request: Response(hang=request.prompt == "a", output_tokens=10)
    model = local(
        standin, max_cost=50, max_retries=0, timeout=60 if cancelled else 0.2, **CENT_A_CALL
    )
    hung = asyncio.create_task(model.chat(ask("a")))
    if cancelled:
        while not standin.requests:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        hung.cancel()
    else:
        with pytest.raises(JudgeError, match="timed out") as raised:
            await hung
        assert raised.value.usage.cost is None
    model.timeout = 60
    await model.chat(ask("b"))
    assert model.limits.budget.spent == pytest.approx(32 + 0.01)  # The whole cap, and one reply.


@pytest.mark.parametrize("limit", [{"requests_per_minute": 0}, {"max_cost": float("nan")}])
def test_a_senseless_limit_is_refused(limit):
    with pytest.raises(InputError, match=next(iter(limit))):
        Limits(**limit)
