import copy
import pickle
import re
from dataclasses import replace

import pytest
from pydantic import BaseModel
from standin import Response

from adjudge import evaluate
from adjudge._internal.call_options import using
from adjudge.errors import JudgeError
from adjudge.metrics import FaithfulnessMetric, GEval, create_metric
from adjudge.models import LocalModel, ScriptedModel
from adjudge.models.chat import AccessError, BadReplyError, ChatRequest, Message
from adjudge.models.llm import UNWEIGHTED
from adjudge.questions import Check, Rate
from adjudge.test_case import LLMTestCase

RATE = Rate(instructions="Rate.", steps=["Look."], material={"output": "Text."})
CHECK = Check(instructions="Check.", items=["a", "b"], verdicts={"yes": "", "no": ""})
CASE = LLMTestCase(input="When?", actual_output="At 9. It is free.", retrieval_context=["At 9."])


class City(BaseModel):
    name: str


@pytest.fixture
def model(standin):
    return LocalModel("m", base_url=standin.base_url)


async def test_a_rating_is_weighted_or_says_that_it_is_not(standin, model):
    reply = {"reason": "7 facts", "score": 7}
    standin.script(
        Response(reply, probabilities={"7": {"7": 0.6, "8": 0.4}}), Response(reply, logprobs=False)
    )
    with using(cache=False):
        weighted, plain = await model.answer(RATE), await model.answer(RATE)
        unasked = await model.answer(replace(RATE, top_logprobs=0))
    assert (weighted.value.score, plain.value.score) == (0.74, 0.7)
    assert [UNWEIGHTED in answer.notes for answer in (weighted, plain, unasked)] == [0, 1, 0]


async def test_refused_logprobs_leave_an_unweighted_score(standin, model):
    refusal = Response(status=403, error="You are not allowed to request logprobs from this model")
    standin.respond = lambda request: refusal if request.body.get("logprobs") else {"score": 7}
    answer = await model.answer(RATE)
    assert answer.value.score == 0.7
    assert UNWEIGHTED in answer.notes


async def test_a_bad_reply_is_asked_for_again_and_then_shown(standin, model):
    standin.respond = lambda request: '{"reason":"said "fine" twice","score":8}'
    with pytest.raises(BadReplyError, match='said "fine" twice') as caught:
        await model.answer(RATE)
    assert 1 < standin.count == caught.value.usage.calls <= 4


async def test_later_repeats_are_sampled(standin, model):
    for repeat in range(2):
        with using(repeat=repeat):
            await model.answer(RATE)
    assert [request.body.get("temperature") for request in standin.requests] == [0, None]


def test_generate_is_always_a_new_call(standin, model):
    standin.script("One.", "Two.", {"name": "Oslo"})
    assert [model.generate("Say."), model.generate("Say.")] == ["One.", "Two."]
    assert model.generate("A city?", schema=City) == City(name="Oslo")
    assert standin.requests[0].prompt == "Say."


async def test_a_long_check_keeps_its_order_across_requests():
    def by_item(request):
        items = re.findall(r"<\d+>(.*)", request.messages[0].content)
        return ["no" if "bad" in item else "yes" for item in items]

    items = ["bad" if n % 7 == 0 else "fine" for n in range(100)]
    answer = await ScriptedModel(by_item).answer(replace(CHECK, items=items))
    assert [verdict.label == "no" for verdict in answer.value] == [i == "bad" for i in items]
    assert answer.usage.calls == 3


async def test_one_failed_part_fails_a_long_check_and_no_later_part_is_sent():
    with pytest.raises(AccessError) as caught:
        await ScriptedModel("yes", AccessError("No."), "yes").answer(
            replace(CHECK, items=["a"] * 99)
        )
    assert caught.value.usage.calls == 2


def test_five_rag_metrics_make_five_small_calls_at_once(standin, model):
    sentence = (
        "The harbour office at pier {} sells ferry tickets from nine until five every weekday. "
    )
    chunks = ["".join(sentence.format(10 * c + n) for n in range(7))[:600] for c in range(1, 6)]
    case = LLMTestCase(
        input="Where and when can I buy a ferry ticket?",
        actual_output="".join(map(sentence.format, range(4))),
        expected_output="".join(map(sentence.format, range(2))),
        retrieval_context=chunks,
    )
    names = ["faithfulness", "answer-relevancy"]
    names += ["contextual-precision", "contextual-recall", "contextual-relevancy"]
    standin.latency = 0.5
    [result] = evaluate([case], [create_metric(name, model=model) for name in names]).test_results
    assert [len(metric.evidence) for metric in result.metrics_data] == [4, 4, 5, 2, 35]
    assert standin.count == standin.peak_concurrency == 5
    assert 12_000 < standin.prompt_characters < 21_000


def test_a_script_of_verdicts_scores_and_failures():
    model = ScriptedModel(["supported", "contradicted"], "unsupported", TimeoutError("slow"))
    metric = FaithfulnessMetric(model=model)
    assert [metric.measure(CASE), metric.measure(CASE)] == [0.5, 0]
    with pytest.raises(JudgeError, match="TimeoutError: slow"):
        metric.measure(CASE)
    assert len(model.requests) == 3
    assert "It is free." in model.prompts[0]


def test_a_scripted_score_waits_for_the_steps_and_survives_copying():
    metric = GEval("Tone", criteria="Is it kind?", model=ScriptedModel(7, 3, 5))
    assert metric.measure(CASE) == 0.7
    for copied in (copy.deepcopy(metric), pickle.loads(pickle.dumps(metric))):
        assert [copied.measure(CASE) for _ in range(3)] == [0.3, 0.5, 0.5]


async def test_an_empty_script_gives_the_best_answers():
    model = ScriptedModel()
    assert (await model.answer(RATE)).value.score == 1
    assert [verdict.label for verdict in (await model.answer(CHECK)).value] == ["yes", "yes"]
    assert isinstance(await model.a_generate("A city?", City), City)


async def test_a_script_of_text_and_objects():
    model = ScriptedModel(City(name="Oslo"), {"name": "Bergen"}, "Hello.")
    assert [(await model.a_generate("?", City)).name for _ in range(2)] == ["Oslo", "Bergen"]
    text, reply = [p async for p in model.stream(ChatRequest(messages=[Message("user", "Hi")]))]
    assert text == reply.text == "Hello."
