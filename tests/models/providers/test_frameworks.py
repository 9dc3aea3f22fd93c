"""Each framework's real model class as a judge, over loopback."""

import copy

import pytest
from calls import KEY, rating, score
from standin import Response

from adjudge import evaluate
from adjudge.images import MLLMImage
from adjudge.metrics import GEval
from adjudge.models.chat import AccessError, ChatRequest, Message, TooLongError
from adjudge.models.custom import as_judge
from adjudge.test_case import LLMTestCase

NAME = "gpt-4o-mini"
CASE = LLMTestCase(input="When?", actual_output="At 9. {not a template}")


def langchain(url):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=NAME, api_key=KEY, base_url=url, max_retries=0)


def bound_langchain(url):
    return langchain(url).bind(seed=1)


def llama_index(url):
    from llama_index.llms.openai import OpenAI

    return OpenAI(model=NAME, api_key=KEY, api_base=url, max_retries=0)


def dspy(url):
    from dspy import LM

    return LM(f"openai/{NAME}", api_key=KEY, api_base=url, model_type="chat", num_retries=0)


def pydantic_ai(url):
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(api_key=KEY, base_url=url, max_retries=0)
    return OpenAIChatModel(NAME, provider=OpenAIProvider(openai_client=client))


@pytest.fixture(params=[langchain, bound_langchain, llama_index, dspy, pydantic_ai])
def theirs(request, standin, monkeypatch):
    monkeypatch.setattr("adjudge.models.calling.retry.BACKOFF", 0.001)
    return request.param(standin.base_url)


def test_it_scores_with_its_tokens_and_cost(standin, theirs):
    standin.script({"steps": ["Look."]}, Response(score(7), input_tokens=1000, output_tokens=500))
    metric = GEval("Tone", criteria="Is it kind?", model=theirs)
    assert metric.measure(CASE) == 0.7
    assert (metric.evaluation_model, metric.result.calls) == (NAME, 2)
    assert metric.result.input_tokens > 1000 and metric.evaluation_cost > 0.00045
    assert CASE.actual_output in standin.requests[1].prompt
    assert copy.deepcopy(metric).model.inner is theirs


async def test_its_faults_are_sorted_like_any_others(standin, theirs):
    judge = as_judge(theirs)
    cut = Response(score(2), finish="length")
    standin.script(Response(status=503), Response(disconnect=True), cut, "Hmm.", score(7))
    assert (await judge.answer(rating())).value.chosen == 7
    too_long = {"message": "This model's maximum context length is 8192 tokens."}
    standin.script(Response(status=401), Response(status=400, error=too_long))
    for kind in (AccessError, TooLongError):
        with pytest.raises(kind):
            await judge.answer(rating())


def test_a_spend_limit_holds_though_its_output_has_no_cap(standin):
    standin.respond = lambda request: Response(score(7), output_tokens=10_000)
    metric = GEval("Tone", evaluation_steps=["Look."], model=langchain(standin.base_url))
    assert evaluate([CASE] * 20, [metric], max_cost=0.02).stopped
    assert standin.count == 3  # At 0.6 cents each.


@pytest.mark.parametrize("make", [langchain, llama_index, pydantic_ai])
async def test_an_image_reaches_the_model(standin, make):
    image = MLLMImage(dataBase64="aGVsbG8h", mimeType="image/png")
    request = ChatRequest(messages=[Message("user", ["Look:", image])])
    await as_judge(make(standin.base_url)).chat(request)
    assert "data:image/png;base64,aGVsbG8h" in str(standin.requests[-1].body)
