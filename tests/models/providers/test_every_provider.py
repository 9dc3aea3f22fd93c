"""What must hold for each adapter, through its real SDK."""

import asyncio
import copy
import logging
import os
import pickle
import subprocess
import sys
import traceback
from functools import partial
from pathlib import Path

import pytest
from calls import KEY, ask, rating, score
from pydantic import BaseModel, Field
from standin import SENTENCE, Response, StandIn

from adjudge import models
from adjudge.errors import InputError
from adjudge.images import MLLMImage
from adjudge.models.calling.endpoint import endpoint_at
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatRequest,
    Message,
    RejectedError,
    TransientError,
    TruncatedError,
)
from adjudge.models.providers import http

PROVIDERS = {
    "OpenAIModel": ("/v1/chat/completions", "OPENAI_API_KEY"),
    "AzureOpenAIModel": ("/openai/v1/chat/completions", "AZURE_OPENAI_API_KEY"),
    "AnthropicModel": ("/v1/messages", "ANTHROPIC_API_KEY"),
    "GeminiModel": ("/v1/models/judge-7b:generateContent", "GOOGLE_API_KEY"),
    "GrokModel": ("/v1/chat/completions", "XAI_API_KEY"),
    "GroqModel": ("/v1/chat/completions", "GROQ_API_KEY"),
    "OpenRouterModel": ("/v1/chat/completions", "OPENROUTER_API_KEY"),
    "OllamaModel": ("/v1/chat/completions", "OLLAMA_API_KEY"),
    "LocalModel": ("/v1/chat/completions", "LOCAL_MODEL_API_KEY"),
}


@pytest.fixture(params=["OpenAIModel", "AnthropicModel", "GeminiModel"])
def make(request, standin, monkeypatch):
    """Makes a model of each wire format."""
    monkeypatch.setattr("adjudge.models.calling.retry.BACKOFF", 0.001)
    kind = getattr(models, request.param)
    return partial(kind, "judge-7b", api_key=KEY, base_url=standin.base_url)


@pytest.mark.parametrize("name", PROVIDERS)
async def test_a_rating_is_asked_for_with_a_native_schema(name, standin):
    standin.script(Response(score(7), model="judge-7b-0611", input_tokens=90, output_tokens=12))
    answer = await getattr(models, name)("judge-7b", KEY, standin.base_url).answer(rating())
    assert (answer.value.chosen, answer.model) == (7, "judge-7b-0611")
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (90, 12)
    assert answer.usage.cost is None
    [sent] = standin.requests
    assert (sent.path, sent.model) == (PROVIDERS[name][0], "judge-7b")
    assert sent.schema["required"] == ["reason", "score"]
    assert KEY in (sent.headers.get("authorization") or sent.headers["x-goog-api-key"])


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("key", [None, KEY])
async def test_a_given_url_gets_nothing_from_the_environment(name, key, standin, monkeypatch):
    others = ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"]
    for variable in [*others, "AZURE_OPENAI_AD_TOKEN", *(each for _, each in PROVIDERS.values())]:
        monkeypatch.setenv(variable, "ambient-secret")
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Team: ambient\nAuthorization: Bearer ambient")
    await getattr(models, name)("judge-7b", key, standin.base_url).chat(ask())
    [sent] = standin.requests
    assert "ambient" not in repr(sent)


@pytest.mark.parametrize("name", sorted(PROVIDERS.keys() - {"OllamaModel", "LocalModel"}))
async def test_a_missing_key_is_named_before_any_call(name, standin, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", standin.url)
    model = getattr(models, name)("judge-7b")
    with pytest.raises(InputError, match=PROVIDERS[name][1]):
        await model.prepare()


async def test_the_environments_key_goes_to_the_environments_url(make, standin, monkeypatch):
    kind = make.func
    model = kind("judge-7b")
    service = model.provider.connection.service
    monkeypatch.setenv(service.url_variables[0], standin.base_url)
    monkeypatch.setenv(service.key_variables[-1], f"{KEY}\n")
    await model.chat(ask())
    assert KEY in repr(standin.requests[0].headers)
    assert KEY.encode() not in pickle.dumps(model)


async def test_a_key_callback_is_called_for_each_request(make, standin):
    tokens = iter(["token-1", "token-2"])

    async def later():
        return next(tokens)

    await make(api_key=lambda: next(tokens)).chat(ask("a"))
    await make(api_key=later).chat(ask("b"))
    assert [f"token-{n}" in repr(r.headers) for n, r in enumerate(standin.requests, 1)] == [1, 1]


async def test_an_echoed_key_reaches_no_error_log_or_cache(make, standin, caplog):
    caplog.set_level(logging.DEBUG)
    standin.script(f"You sent {KEY}", Response(status=401, error=f"Incorrect key: {KEY}"))
    model = make()
    reply = await model.chat(ask("a"))
    with pytest.raises(AccessError, match="Incorrect key") as raised:
        await model.chat(ask("b"))
    assert type(raised.value.__cause__).__module__.startswith(model.provider.sdk)
    stored = [file.read_bytes() for file in Path(os.environ["ADJUDGE_CACHE_DIR"]).iterdir()]
    seen = [
        traceback.format_exception(raised.value),
        reply,
        model,
        model.provider.identity(),
        stored,
    ]
    assert "You sent" in repr(stored)
    assert KEY not in repr(seen) + caplog.text


async def test_a_placeholder_key_is_left_in_replies(make, standin):
    standin.script("Ask me anything.")
    assert (await make(api_key="anything").chat(ask())).text == "Ask me anything."


async def test_a_redirect_is_not_followed(make, standin):
    with StandIn() as elsewhere:
        standin.script(Response(status=307, headers={"location": elsewhere.base_url}))
        with pytest.raises(AccessError, match="Redirects are not followed"):
            await make().chat(ask())
        assert not elsewhere.requests


async def test_callers_share_no_key_cookie_or_failure(make, standin):
    def respond(request):
        status = 200 if KEY in repr(request.headers) else 401
        return Response(status=status, headers={"set-cookie": "session=1"})

    standin.respond = respond
    url = standin.base_url.replace("127.0.0.1", "localhost")
    for n in range(3):
        with pytest.raises(AccessError):
            await make(api_key=f"wrong-{n}", base_url=url).chat(ask(f"bad {n}"))
        assert (await make(base_url=url).chat(ask(f"good {n}"))).text == SENTENCE
    assert not any("cookie" in request.headers for request in standin.requests)
    assert len(http._pools[asyncio.get_running_loop()].clients) == 1


async def test_a_cut_reply_is_asked_again_with_a_larger_cap_then_is_an_error(make, standin):
    cut = Response('{"reason":"ok","score":9', finish="length", output_tokens=10)
    standin.script(cut, Response("", finish="length", output_tokens=10), score(7))
    answer = await make().answer(rating())
    assert answer.value.chosen == 7
    assert answer.usage.calls == 3 and answer.usage.output_tokens > 20
    assert "64000" not in str(standin.requests[0].body) and "64000" in str(standin.requests[2].body)
    assert "temperature" not in str(standin.requests[1].body)

    standin.respond = lambda request: cut
    for _ in range(2):  # The second would be free if the first were cached.
        with pytest.raises(TruncatedError, match="cap was 64000") as raised:
            await make().answer(rating("Other text."))
        assert raised.value.usage.output_tokens == 50


async def test_an_outage_is_an_error_and_the_sdk_adds_no_retries(make, standin):
    standin.respond = lambda request: Response(status=503)
    with pytest.raises(TransientError, match="503") as raised:
        await make(max_retries=2).answer(rating())
    assert len(standin.requests) == raised.value.usage.calls == 3


@pytest.mark.parametrize(
    "fault",
    [
        Response(disconnect=True),
        Response(status=502, body="<html>Bad gateway</html>"),
        Response(body="<html>Sign in</html>"),
        Response(body=b"\xff\xfe\x00"),
        Response(body={}),
        Response(body=[1]),
        Response(body={"error": {"code": 502, "message": "Upstream failed"}}),
        Response(""),
    ],
)
async def test_a_broken_reply_is_retried(make, standin, fault):
    standin.script(fault, score(7))
    assert (await make().answer(rating())).value.chosen == 7


async def test_empty_replies_are_retried_a_few_times(make, standin):
    standin.respond = lambda request: ""
    with pytest.raises(BadReplyError, match="empty"):
        await make().answer(rating())
    assert len(standin.requests) == 3


async def test_a_filtered_reply_is_billed_and_not_retried(make, standin):
    standin.script(Response(score(7), finish="content_filter", input_tokens=40))
    with pytest.raises(RejectedError, match="refused") as raised:
        await make().answer(rating())
    assert (len(standin.requests), raised.value.usage.input_tokens) == (1, 40)


@pytest.mark.parametrize("stall", [Response(hang=True), Response(drip=0.05)])
async def test_each_attempt_has_one_overall_deadline(make, standin, stall):
    standin.script(stall)
    with pytest.raises(TransientError, match="timed out"):
        await make(timeout=0.3, max_retries=0).chat(ask())


async def test_a_refused_schema_moves_into_the_prompt(make, standin):
    refusal = Response(status=400, error="json_schema is not supported by this model")
    standin.respond = lambda request: refusal if request.schema else score(7)
    for text in ("One.", "Two."):
        answer = await make().answer(rating(text))
        assert "refused the JSON schema" in answer.notes[0]
    assert len(standin.requests) == 3
    assert '"required":["reason","score"]' in standin.requests[-1].prompt


class Claim(BaseModel):
    text: str = Field(min_length=3)
    source: str | None = None


class Claims(BaseModel):
    claims: list[Claim] = Field(max_length=5)


class Counts(BaseModel):
    counts: dict[str, int]


def test_generate_fills_any_pydantic_schema(make, standin):
    assert make().generate("Split it.", Claims).claims[0].text == SENTENCE
    standin.script({"counts": {"a": 1}})
    assert make().generate("Count it.", Counts).counts == {"a": 1}
    assert standin.requests[-1].schema is None


async def test_images_are_sent_in_place(make, standin):
    inline = MLLMImage(dataBase64="aGVsbG8h", mimeType="image/png")
    remote = MLLMImage(url=f"{standin.url}/cat.png")
    await make(skip_multimodal_check=True).chat(ask(["Before", inline, "after", remote]))
    [sent] = standin.requests
    body = str(sent.body)
    assert (
        body.index("Before") < body.index("aGVsbG8h") < body.index("after") < body.index("cat.png")
    )
    assert "image/png" in body


async def test_a_conversation_keeps_its_roles_and_characters(make, standin):
    roles = {"system": "Be brief.", "user": "商店 \ud800", "assistant": "Oui."}
    messages = [*(Message(*each) for each in roles.items()), Message("user", "And?")]
    await make().chat(ChatRequest(messages=messages))
    lines = standin.requests[0].prompt.split("\n")
    assert [line[:2] for line in lines] == ["Be", "商店", "Ou", "An"]


async def test_a_stream_is_retried_until_it_starts(make, standin):
    standin.script(Response(status=503), Response("One two three.", output_tokens=4))
    *pieces, reply = [piece async for piece in make().stream(ask())]
    assert pieces == ["One", " two", " three", "."]
    assert (reply.text, reply.usage.calls, reply.usage.output_tokens) == ("One two three.", 2, 4)


async def test_a_stream_that_breaks_is_an_error_and_never_starts_again(make, standin):
    standin.script(Response("One two three four five six seven.", disconnect=True, drip=0.005))
    pieces = []
    with pytest.raises(TransientError):
        async for piece in make().stream(ask()):
            pieces.append(piece)
    assert pieces[0] == "One" and len(standin.requests) == 1


async def test_an_abandoned_stream_hangs_up(make, standin):
    standin.script(Response("word " * 5000, drip=0.05))
    stream = make().stream(ask())
    await anext(stream)
    await stream.aclose()
    async with asyncio.timeout(20):
        while standin.concurrency:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert not endpoint_at(make().provider.address()).queue.taken


async def test_a_callers_own_fields_are_sent_or_rejected(make, standin):
    own = {"temperature": 0.25, "top_p": 0.75, "max_tokens": 77, "stop": "END"}
    await make().chat(ask(parameters=own, max_tokens=2048))
    body = str(standin.requests[0].body)
    assert all(str(value) in body for value in own.values()) and "2048" not in body
    standin.script(Response(status=400, error={"param": "temperature", "message": "Unsupported"}))
    with pytest.raises(RejectedError, match="Unsupported"):
        await make().chat(ask("Again", parameters=own))
    with pytest.raises(RejectedError, match=r"\bn\b"):
        await make().chat(ask(parameters={"n": 3}))


def test_a_used_model_can_be_copied_and_pickled(make):
    model = make(max_cost=1, cost_per_input_token=0, cost_per_output_token=0)
    model.generate("Hello")
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.generate("Hello") == SENTENCE
        assert twin.provider.identity() == model.provider.identity()


def test_settings_that_change_replies_change_the_identity(make):
    changes = [
        {},
        {"temperature": 1},
        {"generation_kwargs": {"seed": 1}},
        {"base_url": "http://127.0.0.1:9/v1"},
        {"default_headers": {"x-route": "b"}},
    ]
    assert len({make(**change).provider.identity() for change in changes}) == len(changes)
    other_key = make(api_key="other", default_headers={"x-api-key": KEY}, timeout=1)
    assert other_key.provider.identity() == make().provider.identity()


def test_sdks_load_late_and_loops_close_without_warnings(standin):
    program = """if True:
        import asyncio, sys
        from adjudge.models import AnthropicModel, GeminiModel, LocalModel
        kinds = (LocalModel, AnthropicModel, GeminiModel)
        judges = [kind("m", "key", sys.argv[1]) for kind in kinds]
        asyncio.run(judges[0].prepare())
        assert not {"openai", "anthropic", "google.genai", "aiohttp"} & set(sys.modules)
        judges[0].generate("Hello")
        assert "genai_prices" not in sys.modules
        for judge in judges:
            for _ in range(2):
                asyncio.run(judge.a_generate("Hello"))
            judge.generate("Hello")
    """
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", program, standin.base_url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(standin.requests)) == (0, "", 10)
