import asyncio
import copy
import pickle
import time
from dataclasses import replace

import pytest
from fakes import FakeJudge
from standin import Response, StandIn

from adjudge import evaluate
from adjudge.errors import DeclinedError, InputError, JudgeError
from adjudge.metrics import GEval
from adjudge.models import FallbackModel, LocalModel, ScriptedModel
from adjudge.models.calling import breaker
from adjudge.models.chat import AccessError, ChatRequest, Message, RejectedError
from adjudge.questions import Check, Rate, Task
from adjudge.test_case import LLMTestCase

RATE = Rate(instructions="Rate.", steps=["Look."], material={"output": "Text."})
CHECK = Check(instructions="Check.", items=["a"], verdicts={"yes": "", "no": ""}, task=Task.SUPPORT)
HELLO = ChatRequest(messages=[Message("user", "Hi")])
DOWN = JudgeError("It is down.")


class Small(FakeJudge):
    def declines(self, task):
        return None if task else "Too small."


def backup(*script):
    return ScriptedModel(*script, name="backup")


async def test_the_answer_names_its_judge_and_counts_the_failures():
    chain = FallbackModel(ScriptedModel(DOWN, 9), backup(4))
    assert chain.winning_invoker is None
    answer = await chain.answer(RATE)
    assert (answer.value.chosen, answer.model, answer.usage.calls) == (4, "backup", 2)
    assert "Fell back from scripted: It is down." in answer.notes
    assert chain.winning_invoker is chain.judges[1]
    assert (await chain.answer(RATE)).model == "scripted"
    assert chain.winning_invoker is chain.judges[0]


@pytest.mark.parametrize(
    "fault",
    [
        Response(hang=True),
        Response(status=503),
        Response(status=401),
        Response(status=429, error={"code": "insufficient_quota", "message": "No quota."}),
        Response(status=400, error={"code": "content_filter", "message": "Filtered."}),
        "No verdict.",
    ],
)
async def test_any_failure_moves_on(standin, fault):
    standin.respond = lambda request: fault
    primary = LocalModel("m", base_url=standin.base_url, timeout=0.2, max_retries=0)
    assert (await FallbackModel(primary, backup(4)).answer(RATE)).value.chosen == 4


async def test_a_judge_that_keeps_failing_rests_and_then_gets_one_trial(monkeypatch):
    primary = ScriptedModel(DOWN, DOWN, DOWN, lambda request: DOWN, 9)
    chain = FallbackModel(primary, backup(4))
    for _ in range(10):
        await chain.answer(RATE)
    assert len(primary.requests) == breaker.FAILURES_TO_OPEN
    clock = time.monotonic
    monkeypatch.setattr(breaker, "monotonic", lambda: clock() + breaker.COOLDOWN + 1)
    await asyncio.gather(*(chain.answer(RATE) for _ in range(5)))
    assert len(primary.requests) == breaker.FAILURES_TO_OPEN + 1
    monkeypatch.setattr(breaker, "monotonic", lambda: clock() + 3 * breaker.COOLDOWN)
    assert [(await chain.answer(RATE)).value.chosen for _ in range(2)] == [9, 9]


async def test_a_resting_judge_is_the_last_resort():
    chain = FallbackModel(ScriptedModel(DOWN, DOWN, DOWN, 9), backup(4, 4, 4, DOWN))
    assert [(await chain.answer(RATE)).value.chosen for _ in range(4)] == [4, 4, 4, 9]


async def test_refused_requests_are_not_held_against_a_judge():
    chain = FallbackModel(ScriptedModel(*[RejectedError("Too long.")] * 5, 9), backup(4))
    assert [(await chain.answer(RATE)).value.chosen for _ in range(6)] == [4] * 5 + [9]


async def test_the_chain_is_fatal_only_when_every_judge_is():
    primary = ScriptedModel(AccessError("Bad key."))
    chain = FallbackModel(primary, backup(4, DOWN, AccessError("No quota.")))
    await chain.answer(RATE)
    for fatal in (False, True, True):
        with pytest.raises(JudgeError, match=r"scripted: Bad key.*backup") as caught:
            await chain.answer(RATE)
        assert caught.value.fatal is fatal
    assert len(primary.requests) == 1


def test_a_spent_budget_stops_the_run_and_not_the_next(standin):
    prices = {"cost_per_input_token": 1.0, "cost_per_output_token": 1.0}
    chain = FallbackModel(LocalModel("m", base_url=standin.base_url, **prices), backup())
    metric = GEval("Tone", evaluation_steps=["Look."], model=chain)
    cases = [LLMTestCase(input=str(n), actual_output="Hi.") for n in range(4)]
    assert "spend limit" in evaluate(cases, [metric], max_cost=1, max_concurrent=1).stopped
    assert evaluate(cases, [metric]).stopped is None
    assert chain.judges[1].requests == []


async def test_a_small_judge_is_asked_only_what_it_can_do():
    chain = FallbackModel(ScriptedModel(DOWN), small := Small())
    assert chain.declines(None) is None
    assert (await chain.answer(CHECK)).model == "fake-1"
    for call in (chain.answer(RATE), chain.chat(HELLO)):
        with pytest.raises(JudgeError, match="It is down"):
            await call
    assert small.questions == [CHECK]
    with pytest.raises(DeclinedError, match="Too small"):
        await FallbackModel(small, small).answer(RATE)


async def test_only_one_judge_need_be_ready():
    class Unready(FakeJudge):
        async def prepare(self):
            raise InputError("No key.")

    await FallbackModel(Unready(), backup(), Unready()).prepare()
    with pytest.raises(InputError, match="No key"):
        await FallbackModel(Unready(), Unready()).prepare()


async def test_calls_run_concurrently_each_with_its_own_schema(standin):
    standin.latency = 0.3
    chain = FallbackModel(ScriptedModel(DOWN), LocalModel("m", base_url=standin.base_url))
    checks = [replace(CHECK, items=["a"] * count) for count in range(1, 7)]
    answers = await asyncio.gather(*map(chain.answer, checks))
    assert [len(answer.value) for answer in answers] == [1, 2, 3, 4, 5, 6]
    assert standin.peak_concurrency == 6


async def test_chat_and_streams_fall_back_until_they_start(standin):
    chain = FallbackModel(ScriptedModel(DOWN), LocalModel("m", base_url=standin.base_url), backup())
    assert (await chain.chat(HELLO)).usage.calls == 2
    *pieces, reply = [piece async for piece in chain.stream(HELLO)]
    assert len(pieces) > 1
    assert ("".join(pieces), reply.usage.calls) == (reply.text, 2)
    standin.script(Response(disconnect=True, drip=0.02))
    with pytest.raises(JudgeError):
        [piece async for piece in chain.stream(HELLO)]
    assert chain.judges[2].requests == []


class Own:
    def generate(self, prompt):
        return "Mine."


def test_specs_and_users_objects_can_be_members_and_be_copied(monkeypatch):
    with StandIn(lambda request: Response(status=401)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        chain = FallbackModel("openai:gpt-6-luna", own := Own())
        assert chain.generate("Hi") == "Mine."
        assert chain.winning_invoker is own
        for copied in (copy.deepcopy(chain), pickle.loads(pickle.dumps(chain))):
            assert copied.generate("Hi") == "Mine."


def test_a_list_of_judges_is_refused():
    with pytest.raises(InputError, match="as an argument"):
        FallbackModel(backup(), [backup()])


def test_a_scripted_function_that_raises_is_a_judges_error():
    with pytest.raises(JudgeError, match="ZeroDivisionError"):
        ScriptedModel(lambda request: 1 / 0).generate("Hi")
