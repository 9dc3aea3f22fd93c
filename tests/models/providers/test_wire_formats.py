"""What is particular to one provider."""

import pytest
from calls import KEY, ask, rating, score
from standin import Response

from adjudge.errors import InputError
from adjudge.models import (
    AnthropicModel,
    AzureOpenAIModel,
    GeminiModel,
    GPTModel,
    GroqModel,
    LocalModel,
    OllamaModel,
    OpenAIModel,
    OpenRouterModel,
)
from adjudge.models.chat import AccessError, ChatRequest, Message, RejectedError

LONG = "The shop on the corner opens at nine. " * 1000
CALL = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": '{"q":1}'}}


def completion(content="Hi", **rest):
    return {"choices": [{"message": {"content": content}, "finish_reason": "stop"}], **rest}


async def test_a_name_goes_unchanged_to_the_given_url_only(standin, monkeypatch):
    for variable in ("AZURE_OPENAI_ENDPOINT", "OPENAI_BASE_URL", "LOCAL_MODEL_BASE_URL"):
        monkeypatch.setenv(variable, f"{standin.url}/leftover")
    answer = await LocalModel("acme/judge-7b", base_url=standin.base_url).answer(rating())
    [sent] = standin.requests
    assert (sent.path, sent.model) == ("/v1/chat/completions", "acme/judge-7b")
    assert answer.model == "acme/judge-7b" and "authorization" not in sent.headers


async def test_openais_own_headers_go_with_its_own_key(standin, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", standin.base_url)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: search")
    await GPTModel("m", _openai_api_key=KEY, project="p-1").chat(ask())
    names = ("openai-organization", "openai-project", "x-team")
    assert [standin.requests[0].headers[name] for name in names] == ["org-1", "p-1", "search"]


async def test_a_refusal_for_want_of_a_key_explains_the_rule(standin):
    standin.script(Response(status=401))
    with pytest.raises(AccessError, match="only the key that is given with it"):
        await OpenAIModel("m", base_url=standin.base_url).chat(ask())


async def test_azures_dated_route_takes_a_key_or_a_token(standin):
    settings = {"deployment_name": "prod", "azure_endpoint": standin.url, "api_version": "2025-01"}
    await AzureOpenAIModel(azure_openai_api_key=KEY, **settings).chat(ask("a"))
    await AzureOpenAIModel(azure_ad_token="t1", **settings).chat(ask("b"))
    model = AzureOpenAIModel(
        model_name="gpt-6-luna", azure_ad_token_provider=lambda: "t2", **settings
    )
    assert (await model.chat(ask("c"))).usage.cost > 0
    keyed, *others = standin.requests
    assert keyed.path == "/openai/deployments/prod/chat/completions?api-version=2025-01"
    assert keyed.headers["api-key"] == KEY and "authorization" not in keyed.headers
    assert [request.headers["authorization"] for request in others] == ["Bearer t1", "Bearer t2"]


async def test_vertex_puts_the_project_in_the_path(standin):
    await GeminiModel("g", KEY, standin.url, project="p1", location="us-east1").chat(ask())
    [sent] = standin.requests
    assert "/projects/p1/locations/us-east1/publishers/google/models/g:" in sent.path
    assert sent.headers["x-goog-api-key"] == KEY
    with pytest.raises(InputError, match="only the credentials given with it"):
        GeminiModel("g", base_url=standin.url, use_vertexai=True)


async def test_a_host_alone_is_enough_for_ollama_and_groq(standin):
    await OllamaModel("q", host=standin.url, generation_kwargs={"num_predict": 9}).chat(ask())
    await GroqModel("q", KEY, standin.url).chat(ask())
    ollama, groq = standin.requests
    assert (ollama.path, ollama.body["max_tokens"]) == ("/v1/chat/completions", 9)
    assert groq.path == "/openai/v1/chat/completions"


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: OpenAIModel(), "name of a model"),
        (lambda: OpenAIModel("m", top_p=1), "generation_kwargs"),
        (lambda: OpenAIModel("m", timeout=0), "timeout"),
        (lambda: OpenAIModel("m", max_retries=-1), "max_retries"),
        (lambda: OpenAIModel("m", cost_per_input_token=1), "cost_per_output_token"),
        (lambda: LocalModel("m", base_url="localhost:8000"), "must look like"),
        (lambda: LocalModel("m", base_url=""), "empty"),
        (lambda: LocalModel("m", base_url=f"http://me:{KEY}@localhost/v1"), "password"),
        (lambda: LocalModel("m").provider.base_url, "LOCAL_MODEL_BASE_URL"),
        (lambda: OllamaModel("m", generation_kwargs={"num_ctx": 8192}), "OLLAMA_CONTEXT_LENGTH"),
    ],
)
def test_bad_settings_are_named(make, named):
    with pytest.raises(InputError, match=named) as raised:
        make()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("provider", "text", "read", "fingerprint", "cut"),
    [
        (OllamaModel, LONG, 4096, None, True),
        (OllamaModel, LONG, 2050, None, True),
        (OllamaModel, LONG[:16000], 4096, None, True),
        (OllamaModel, "商店九点开门。" * 4000, 3000, None, True),
        (OllamaModel, LONG, 9001, None, False),
        (OllamaModel, "-" * 9000 + " " * 9000, 300, None, False),
        (LocalModel, LONG, 3000, "fp_ollama", True),
        (LocalModel, LONG, 2048, None, True),
        (LocalModel, LONG, 1024, None, True),
        (LocalModel, LONG * 2, 3000, None, True),
        (LocalModel, "1, 2; 3. " * 2000, 4500, None, False),
        (LocalModel, LONG, 10, None, False),
        (LocalModel, LONG[:16000], 4096, None, False),
        (OllamaModel, "商店九点开门。" * 700, 2050, None, True),
        (OllamaModel, "店は九時に開きます。" * 900, 4098, None, True),
        (OllamaModel, "店は九時に開きます。" * 1500, 5002, None, True),
        (OllamaModel, "商店九点开门。" * 700, 2900, None, False),
        (LocalModel, "商店九点开门。" * 700, 2050, "fp_ollama", True),
        (LocalModel, "The shop on the corner opens early. " * 1000, 4000, None, True),
        (LocalModel, "商店九点开门。" * 4000, 4000, None, True),
        (LocalModel, "Cửa hàng mở cửa lúc chín giờ. " * 500, 4000, None, False),
        (LocalModel, "दुकान सुबह नौ बजे खुलती है। " * 500, 3500, None, False),
    ],
    ids=range(22),
)
async def test_input_cut_in_silence_is_an_error(standin, provider, text, read, fingerprint, cut):
    usage = {"prompt_tokens": read, "completion_tokens": 1}
    standin.script(Response(body=completion(usage=usage, system_fingerprint=fingerprint)))
    call = provider("m", base_url=standin.base_url).chat(ask(text))
    if cut:
        with pytest.raises(RejectedError, match=f"read only {read} tokens"):
            await call
    else:
        assert (await call).text == "Hi"


@pytest.mark.parametrize("body", [{"choices": []}, {"choices": None}, completion(None)])
async def test_a_completion_with_no_content_is_asked_again(standin, body):
    standin.script(Response(body=body), score(7))
    assert (await LocalModel("m", base_url=standin.base_url).answer(rating())).value.chosen == 7


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_an_answer_filed_under_reasoning_is_read_but_a_thought_is_not(standin, field):
    def filed(text):
        body = completion(None)
        body["choices"][0]["message"][field] = text
        return Response(body=body)

    standin.script(filed('Maybe {"score": 2}. Let me see.'), filed('{"reason": "ok", "score": 7}'))
    answer = await LocalModel("m", base_url=standin.base_url).answer(rating())
    assert (answer.value.chosen, answer.usage.calls) == (7, 2)


async def test_geminis_malformed_response_is_asked_again(standin):
    standin.script(Response("", finish="MALFORMED_RESPONSE"), score(7))
    assert (await GeminiModel("m", KEY, standin.url).answer(rating())).value.chosen == 7


async def test_a_reply_with_no_usage_scores_at_an_unknown_cost(standin):
    standin.script(Response(body=completion('{"reason":"ok","score":7}')))
    answer = await OpenAIModel("gpt-6-luna", KEY, standin.base_url).answer(rating())
    assert (answer.value.score, answer.usage.cost, answer.model) == (0.7, None, "gpt-6-luna")


async def test_tools_pass_through_only_where_they_can(standin):
    standin.respond = lambda request: Response(tool_calls=[CALL])
    model = LocalModel("m", base_url=standin.base_url)
    messages = [
        Message("assistant", "", {"tool_calls": [CALL]}),
        Message("tool", "42", {"tool_call_id": "c1"}),
    ]
    request = ChatRequest(messages=messages, parameters={"tools": [{"type": "function"}]})
    *_, streamed = [piece async for piece in model.stream(request)]
    for reply in (await model.chat(request), streamed):
        assert (reply.finish, list(reply.tool_calls)) == ("tool_calls", [CALL])
    result = {"role": "tool", "content": "42", "tool_call_id": "c1"}
    assert standin.requests[0].body["messages"][1] == result
    claude = AnthropicModel("m", KEY, standin.url)
    for unfit in (
        ChatRequest(messages=messages),
        ask(parameters={"tools": [{"type": "function"}]}),
    ):
        with pytest.raises(RejectedError, match=r"(?i)tool"):
            await claude.chat(unfit)


def test_thinking_is_billed_but_is_not_the_answer():
    blocks = [{"type": "thinking", "thinking": '{"score":2}'}, {"type": "text", "text": "Yes"}]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 95, "output_tokens": 30}
    claude = AnthropicModel("m").provider.parse(
        {"content": blocks, "stop_reason": "end_turn", "usage": usage}
    )
    parts = [{"text": "Hmm", "thought": True}, {"text": "Yes"}]
    usage = {"prompt_token_count": 100, "candidates_token_count": 1, "thoughts_token_count": 29}
    gemini = GeminiModel("m").provider.parse(
        {"candidates": [{"content": {"parts": parts}}], "usage_metadata": usage}
    )
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "total_tokens": 130}
    grok = LocalModel("m").provider.parse(completion("Yes", usage=usage))
    for reply in (claude, gemini, grok):
        assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Yes", 100, 30)


def test_openrouters_own_charge_is_the_cost():
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "cost": 0.25}
    assert (
        OpenRouterModel("openai/gpt-6-luna").provider.parse(completion(usage=usage)).usage.cost
        == 0.25
    )


async def test_odd_counts_and_probabilities_do_not_spoil_a_verdict(standin):
    body = completion('{"score":7}', usage={"prompt_tokens": "many", "completion_tokens": []})
    body["choices"][0]["logprobs"] = {"content": [None]}
    standin.script(Response(body=body))
    answer = await LocalModel("m", base_url=standin.base_url).answer(rating())
    assert (answer.value.score, answer.usage.cost) == (0.7, None)


async def test_our_cap_is_dropped_if_it_overfills_the_context(standin):
    error = "You requested 2300 tokens (252 in the messages, 2048 in the completion)."
    standin.script(Response(status=400, error=f"The maximum context length is 2048. {error}"))
    await LocalModel("m", base_url=standin.base_url).answer(rating())
    assert ["max_tokens" in request.body for request in standin.requests] == [True, False]


async def test_fields_that_ask_for_nothing_are_not_refused(standin):
    model = AnthropicModel("m", KEY, standin.base_url)
    neutral = {"n": 1, "presence_penalty": 0, "tools": [], "response_format": {"type": "text"}}
    await model.chat(ask(parameters=neutral | {"temperature": 0}))
    assert standin.requests[0].body["temperature"] == 0
    with pytest.raises(RejectedError, match="seed"):
        await model.chat(ask(parameters={"seed": 0}))


async def test_a_lone_surrogate_goes_both_ways(standin):
    standin.script(Response(body=completion("\ud83d")))
    assert (await LocalModel("m", base_url=standin.base_url).chat(ask("a\ud83d"))).text == "\ud83d"
    assert standin.requests[0].prompt == "a?"
