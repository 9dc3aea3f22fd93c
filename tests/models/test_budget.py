"""`max_cost` is never passed."""

import asyncio
import multiprocessing
import os
import threading

import pytest
from calls import KEY, ask, rating
from hypothesis import given
from hypothesis import strategies as st
from standin import Response

from adjudge import evaluate
from adjudge.metrics import GEval
from adjudge.models import LLM, AzureOpenAIModel, LocalModel, OpenAIModel
from adjudge.models.chat import BudgetError, ChatReply
from adjudge.models.providers.base import Provider
from adjudge.models.providers.prices import Tokens
from adjudge.test_case import LLMTestCase


def costs(model, lengths, **limits):
    cases = [LLMTestCase(f"{n}?", "Long words here. " * size) for n, size in enumerate(lengths)]
    run = evaluate(cases, [GEval("Tone", evaluation_steps=["Look."], model=model)], **limits)
    return run, [case.metrics_data[0].evaluation_cost or 0 for case in run.test_results]


@pytest.mark.parametrize("where", ["run", "model"])
def test_a_short_case_before_long_ones_does_not_open_the_budget(standin, where):
    limit = {"max_cost": 0.25}
    model = OpenAIModel("gpt-6.2-sol", KEY, standin.base_url, **(limit if where == "model" else {}))
    run, spent = costs(model, [1] + [2000] * 30, **(limit if where == "run" else {}))
    assert 0.15 < sum(spent) <= 0.25 and "spend limit" in run.stopped


def test_a_deployment_is_priced_by_its_first_reply(standin):
    standin.respond = lambda request: Response(model="gpt-6.2-sol")
    run, spent = costs(AzureOpenAIModel("prod", KEY, standin.url), [1] + [2000] * 30, max_cost=0.25)
    assert 0.15 < sum(spent) <= 0.25 and run.stopped


def test_a_judge_that_only_reports_costs_is_reserved_for_by_size():
    class Own:
        async def a_generate(self, prompt):
            await asyncio.sleep(0.001)
            return {"reason": "Fine.", "score": 8}, len(prompt) * 1e-6

    run, spent = costs(Own(), [1] + [2000] * 30, max_cost=0.25)
    assert 0.15 < sum(spent) <= 0.25 and run.stopped


class Greedy(Provider):
    """Makes a token of every byte, and writes as much as its cap allows."""

    async def send(self, request, abilities, on_text):
        await asyncio.sleep(0)
        wanted = int(request.texts[0].partition(" ")[0])
        tokens = Tokens(len(request.texts[0].encode()), min(wanted, request.max_tokens))
        return ChatReply(text="Yes", model="m", usage=self.usage(tokens, "m"))


@given(st.lists(st.tuples(st.integers(1, 60_000), st.integers(0, 9000))), st.floats(0, 2))
async def test_no_mix_of_sizes_passes_the_limit(sizes, limit):
    model = LLM(Greedy("m"), max_cost=limit, cost_per_input_token=2e-6, cost_per_output_token=1e-5)
    calls = (model.chat(ask(f"{written} {'店' * read}")) for written, read in sizes)
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    spent = sum(each.usage.cost for each in outcomes if not isinstance(each, BudgetError))
    assert spent <= limit + 1e-12


def test_an_ample_budget_does_not_serialise_calls(standin):
    standin.latency = 0.3
    costs(OpenAIModel("gpt-6-luna", KEY, standin.base_url), [1] * 8, max_cost=1)
    assert standin.peak_concurrency == 8


@pytest.mark.parametrize(
    ("asked", "served", "factor"),
    [
        ("flex", "flex", 0.5),
        ("priority", None, 2),
        (None, "priority", 2),
        ("priority", "default", 1),
    ],
)
async def test_the_service_tier_is_priced(standin, asked, served, factor):
    message = {"message": {"content": "Hi"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 500}
    standin.script(Response(body={"choices": [message], "usage": usage, "service_tier": served}))
    model = OpenAIModel(
        "gpt-6.2-sol", KEY, standin.base_url, generation_kwargs={"service_tier": asked}
    )
    assert (await model.chat(ask())).usage.cost == pytest.approx(0.007 * factor)


async def test_a_reply_with_no_counts_is_charged_its_reservation(standin):
    message = {"message": {"content": '{"reason": "ok", "score": 7}'}, "finish_reason": "stop"}
    standin.script(Response(body={"choices": [message]}))
    model = OpenAIModel("gpt-6-luna", KEY, standin.base_url, max_cost=1)
    assert (await model.answer(rating())).usage.cost is None
    assert model.limits.budget.spent > 32_000 * 0.5e-6


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_the_first_call_does_not_wait_for_it(standin):
    arrived, forked = threading.Event(), threading.Event()

    async def respond(request):
        if request.prompt == "parent":
            arrived.set()
            await asyncio.to_thread(forked.wait)

    standin.respond = respond
    prices = {"cost_per_input_token": 0, "cost_per_output_token": 0.001}
    model = LocalModel("m", base_url=standin.base_url, max_cost=1, **prices)
    parent = threading.Thread(target=model.generate, args=["parent"])
    parent.start()
    arrived.wait()
    child = multiprocessing.get_context("fork").Process(
        target=model.generate, args=["child"], daemon=True
    )
    child.start()
    child.join(30)
    forked.set()
    parent.join()
    assert child.exitcode == 0
