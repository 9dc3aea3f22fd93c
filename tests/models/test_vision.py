import asyncio
import json
import time
import uuid
from dataclasses import replace

import pytest
from fakes import FakeJudge
from standin import Response

from adjudge._internal.call_options import using
from adjudge.errors import JudgeError
from adjudge.images import MLLMImage
from adjudge.models import FallbackModel, LocalModel, ScriptedModel
from adjudge.models.chat import ChatRequest, Message, RejectedError
from adjudge.questions import Rate

IMAGE = MLLMImage(dataBase64="UserImage000", mimeType="image/png")
RATE = Rate(instructions="Rate.", steps=["Look."], material={"output": f"{IMAGE}"}, images=[IMAGE])
REFUSAL = Response(status=400, error="This model does not support image input.")


@pytest.fixture
def make(standin):
    name = uuid.uuid4().hex
    return lambda **more: LocalModel(name, base_url=standin.base_url, max_retries=0, **more)


def probe_gets(standin, answer):
    standin.respond = lambda request: None if request.schema else answer


def sent(standin):
    return [
        "image" if IMAGE.dataBase64 in json.dumps(r.body) else "probe" for r in standin.requests
    ]


async def test_concurrent_callers_share_one_probe_and_the_model_is_remembered(standin, make):
    probe_gets(standin, "Green and orange.")
    model = make()
    assert not model.supports_multimodal()
    with using(cache=False):
        answers = await asyncio.gather(*(model.answer(RATE) for _ in range(3)))
    assert sent(standin) == ["probe", "image", "image", "image"]
    assert sum(answer.usage.calls for answer in answers) == 4
    assert make().supports_multimodal()


@pytest.mark.parametrize(
    "answer",
    [
        REFUSAL,
        Response(status=500, error="image input is not supported - hint: provide the mmproj"),
        Response(status=500, error="this model is missing data required for image input"),
        Response(status=404, error="No endpoints found that support image input"),
        "I see a blue sky.",
        "Black and white",
        "I don’t know.",
        "Could you attach the picture?",
    ],
)
async def test_a_blind_model_gets_no_image_and_only_that_instance_remembers(standin, make, answer):
    probe_gets(standin, answer)
    model, request = make(), ChatRequest(messages=[Message("user", [IMAGE])])
    for call in (model.answer(RATE), model.chat(request), anext(model.stream(request))):
        with pytest.raises(RejectedError, match="can't see images"):
            await call
    assert sent(standin) == ["probe"]
    probe_gets(standin, "green, orange")
    assert not await model.resolve_multimodal_support()
    assert await make().resolve_multimodal_support()


async def test_a_server_that_takes_the_image_and_neither_guesses_nor_denies_passes(standin, make):
    probe_gets(standin, "OK")
    assert await make().resolve_multimodal_support()


async def test_an_outage_is_not_blindness(standin, make):
    probe_gets(standin, Response(status=503))
    model = make()
    with pytest.raises(JudgeError, match="503"):
        await model.answer(RATE)
    assert not await model.resolve_multimodal_support()
    probe_gets(standin, "green, orange")
    assert (await model.answer(RATE)).value.chosen == 10


async def test_text_needs_no_probe(standin, make):
    await make().answer(replace(RATE, images=()))
    assert standin.count == 1


async def test_the_check_can_be_skipped_for_a_model_or_a_chain(standin, make):
    member = make()
    for model in (
        make(skip_multimodal_check=True),
        FallbackModel(member, skip_multimodal_check=True),
    ):
        assert model.supports_multimodal() and await model.resolve_multimodal_support()
        with using(cache=False):
            await model.answer(RATE)
    assert sent(standin) == ["image", "image"]
    assert not member.supports_multimodal()


async def test_a_chain_sends_images_only_to_judges_that_see(standin, make):
    probe_gets(standin, REFUSAL)
    blind, no_llm = make(), FakeJudge()
    assert not await FallbackModel(blind, no_llm).resolve_multimodal_support()
    chain = FallbackModel(blind, no_llm, ScriptedModel(4))
    assert chain.supports_multimodal()
    assert [(await chain.answer(RATE)).value.chosen for _ in range(5)] == [4] * 5
    assert (sent(standin), no_llm.questions) == (["probe"], [])
    assert (await chain.answer(replace(RATE, images=()))).value.chosen == 10


async def test_an_unexplained_failure_counts_as_blindness_for_a_while(monkeypatch):
    calls = []

    class Own:
        def generate(self, prompt, images):
            calls.append(images)
            if len(calls) == 1:
                raise RuntimeError("No.")
            return "green, orange"

    chain = FallbackModel(Own())
    assert [await chain.resolve_multimodal_support() for _ in range(2)] == [False, False]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert await chain.resolve_multimodal_support()
    assert len(calls) == 2
