"""Reasoning models get room to think, and no request is spent to learn what vendors document."""

import json
import random

import pytest
from calls import KEY, rating, score
from standin import Response

from adjudge.models import LLM
from adjudge.models.chat import TooLongError, TruncatedError
from adjudge.questions import Check

GROQ_CUT = {
    "message": "Failed to generate JSON. Please adjust your prompt.",
    "type": "invalid_request_error",
    "code": "json_validate_failed",
    "failed_generation": "max completion tokens reached before generating a valid document",
}
OPENAI_CUT = {
    "message": "Could not finish the message because max_tokens or model output limit was "
    "reached. Please try again with higher max_tokens.",
    "type": "invalid_request_error",
    "param": None,
}
AZURE_DAY = Response(
    status=429,
    headers={"retry-after": "86400"},
    error={
        "code": "429",
        "message": "Requests to the ChatCompletions_Create Operation under Azure OpenAI API "
        "version 2024-08-01-preview have exceeded token rate limit of your current OpenAI S0 "
        "pricing tier. Please retry after 86400 seconds.",
    },
)


@pytest.fixture
def make(standin):
    return lambda spec, **settings: LLM(spec, KEY, standin.base_url, **settings)


def cap_of(request):
    body = request.body.get("generationConfig", request.body)
    names = ("max_tokens", "max_completion_tokens", "maxOutputTokens")
    return next((body[name] for name in names if name in body), None)


def needing(tokens, cut=None, default=128_000):
    def respond(request):
        if (cap := cap_of(request) or default) >= tokens:
            return Response(score(7), output_tokens=tokens)
        return cut or Response("", finish="length", output_tokens=cap)

    return respond


@pytest.mark.parametrize("spec", ["o4-mini", "claude-x", "gemini-x", "groq:x", "ollama:x"])
@pytest.mark.parametrize("tokens", [2500, 17_000, 25_000])
async def test_a_long_thought_is_paid_for_once(standin, make, spec, tokens):
    standin.respond = needing(tokens)
    answer = await make(spec).answer(rating())
    assert (answer.value.chosen, answer.usage.calls, answer.usage.output_tokens) == (7, 1, tokens)


@pytest.mark.parametrize("cut", [None, GROQ_CUT, OPENAI_CUT])
@pytest.mark.parametrize(("spec", "tokens"), [("groq:x", 40_000), ("azure:x", 5000)])
async def test_a_larger_cap_is_learned(standin, make, spec, tokens, cut):
    standin.respond = needing(tokens, cut and Response(status=400, error=cut), default=4096)
    answers = [await make(spec).answer(rating(text)) for text in ("One.", "Two.")]
    assert [answer.usage.calls for answer in answers] == [2, 1]


async def test_a_model_that_never_stops_is_paid_for_twice_at_most(standin, make):
    standin.respond = needing(10**6)
    with pytest.raises(TruncatedError, match="cap was 64000"):
        await make("local:x").answer(rating())
    assert list(map(cap_of, standin.requests)) == [32_000, 64_000]


@pytest.mark.parametrize(
    ("spec", "status", "message", "most", "settled"),
    [
        ("claude-x", 400, "max_tokens: {} > 8192, which is the maximum allowed number", 8192, 8000),
        ("deepseek:x", 400, "Invalid max_tokens value, the valid range is [1, 8192]", 8192, None),
        ("groq:x", 413, "Request too large on tokens per minute (TPM): Limit 8000", 7000, None),
        (
            "vllm:x",
            400,
            "This model's maximum context length is 8192 tokens. However, "
            "you requested {} output tokens and your prompt contains 90 input tokens",
            8000,
            None,
        ),
        ("together:x", 422, "`inputs` tokens + `max_new_tokens` must be <= 8193", 8000, None),
        (
            "openrouter:x",
            402,
            "This request requires more credits, or fewer max_tokens.",
            5000,
            4000,
        ),
    ],
)
async def test_room_that_the_server_lacks_is_given_up_once(
    standin, make, spec, status, message, most, settled
):
    def respond(request):
        cap = cap_of(request) or 0
        return Response(status=status, error=message.format(cap)) if cap > most else score(7)

    standin.respond = respond
    await make(spec).answer(rating("One."))
    assert (await make(spec).answer(rating("Two."))).usage.calls == 1
    assert cap_of(standin.requests[-1]) == settled


async def test_one_prompt_that_fills_the_context_does_not_lower_the_cap_for_good(standin, make):
    def respond(request):
        if "Long." in request.prompt:
            full = Response(status=400, error="input length and `max_tokens` exceed context limit")
            return full if cap_of(request) > 1000 else score(7)
        return needing(5000)(request)

    standin.respond = respond
    answers = [await make("claude-x").answer(rating(text)) for text in ("Long.", "One.", "Two.")]
    assert [answer.usage.calls for answer in answers[1:]] == [2, 1]


async def test_the_most_that_a_server_allows_is_filled_twice_at_most(standin, make):
    too_large = Response(status=400, error="max_tokens is too large")
    standin.respond = lambda r: too_large if cap_of(r) > 8192 else needing(10**6)(r)
    with pytest.raises(TruncatedError) as raised:
        await make("claude-x").answer(rating())
    assert raised.value.usage.output_tokens == 16_000


async def test_azures_day_long_wait_is_about_one_request(standin, make):
    standin.script(AZURE_DAY)
    with pytest.raises(TooLongError) as raised:
        await make("azure:x").answer(rating("Long."))
    assert not raised.value.fatal
    assert (await make("azure:x").answer(rating())).usage.calls == 1


@pytest.mark.parametrize(
    ("name", "own", "sent"),
    [
        ("gpt-6-luna", {}, {"reasoning_effort": "none", "temperature": 0, "logprobs": True}),
        ("gpt-6-luna", {"reasoning_effort": "low"}, {"reasoning_effort": "low"}),
        ("gpt-6.2-sol", {}, {}),
        ("o3-mini", {}, {}),
        ("o3", {}, {}),
        ("gpt-5.4-mini", {}, {"temperature": 0, "logprobs": True}),
    ],
)
async def test_gpt_is_sent_what_its_family_takes(standin, make, name, own, sent):
    await make(name, generation_kwargs=own).answer(rating())
    [body] = (request.body for request in standin.requests)
    names = {"reasoning_effort", "temperature", "logprobs"}
    assert {name: body[name] for name in names & body.keys()} == sent
    explicit = body.get("prompt_cache_options") == {"mode": "explicit"}
    assert explicit == name.startswith("gpt-6")


def test_writing_keeps_the_models_own_reasoning(standin, make):
    make("gpt-6-luna").generate("Prove it.")
    assert not {"reasoning_effort", "temperature"} & standin.requests[0].body.keys()


@pytest.mark.parametrize("extra", ["reasoning_effort", "prompt_cache_options"])
async def test_a_gateway_that_rejects_an_extra_is_sent_the_rest(standin, make, extra):
    refusal = Response(status=400, error=f"Unknown parameter: '{extra}'.")
    standin.respond = lambda request: refusal if extra in request.body else score(7)
    assert (await make("gpt-6-luna").answer(rating())).usage.calls == 2


@pytest.mark.parametrize(
    ("name", "own", "sent"),
    [("gemini-3.8-flash", None, None), ("gemini-helium", 0.2, 0.2), ("gemini-2.5-pro", None, 0)],
)
async def test_gemini_3_keeps_its_own_temperature(standin, make, name, own, sent):
    answer = await make(name, temperature=own).answer(rating())
    assert standin.requests[0].body["generationConfig"].get("temperature") == sent
    assert not answer.notes


async def test_claude_gets_few_schemas_for_checks_of_any_length(standin, make):
    for count in random.Random(0).sample(range(1, 41), 40):
        check = Check(instructions="?", items=["a"] * count, verdicts={"yes": "", "no": ""})
        answer = await make("claude-x").answer(check)
        assert (len(answer.value), answer.usage.calls) == (count, 1)
    assert len({json.dumps(request.schema) for request in standin.requests}) == 4
