import aiohttp
import pytest
from standin import Response

from adjudge.bench.environments import confined
from adjudge.bench.frameworks import RowResult
from adjudge.bench.meter import Meter
from adjudge.models import AnthropicModel, LocalModel

BODY = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Reply in JSON."}]}


@pytest.fixture
async def meter(standin):
    prices = {"cost_per_input_token": 1, "cost_per_output_token": 2}
    async with Meter(LocalModel("m", base_url=standin.base_url, max_retries=0, **prices)) as meter:
        yield meter


async def ask(row, **more):
    url = f"{row.url}/chat/completions"
    async with aiohttp.request("POST", url, json=BODY | more) as response:
        return response.status, await response.json()


async def test_sampling_is_the_same_for_all(meter, standin):
    await ask(meter.open("a"), temperature=0.7, top_p=0.1, max_tokens=10)
    assert standin.requests[0].body == BODY | {"model": "m", "temperature": 0, "max_tokens": 32_000}


async def test_a_judge_that_refuses_temperature_still_answers(meter, standin):
    standin.script(Response(status=400, error={"message": "Unsupported", "param": "temperature"}))
    assert (await ask(meter.open("a"), temperature=0))[0] == 200
    assert "temperature" in meter.summary()["notes"][0]


async def test_json_mode_reaches_a_judge_with_another_protocol(standin):
    async with Meter(AnthropicModel("claude-x", "key", standin.url)) as meter:
        assert (await ask(meter.open("a"), response_format={"type": "json_object"}))[0] == 200
    assert standin.requests[0].protocol == "anthropic"


async def test_a_cached_reply_keeps_its_price_and_has_no_latency(meter, standin):
    standin.respond = lambda request: Response(input_tokens=10, output_tokens=3)
    first, again = meter.open("a", "row"), meter.open("a", "row")
    assert await ask(first) == await ask(again)
    fresh, cached = first.checked(RowResult(1)), again.checked(RowResult(1, seconds=0.001))
    assert (standin.count, fresh.usage.cost, cached.usage.cost) == (1, 16, 16)
    assert fresh.seconds > 0
    assert (cached.seconds, cached.usage.cached_calls) == (None, 1)


async def test_asking_again_or_for_another_row_is_a_new_call(meter, standin):
    row = meter.open("a", "row")
    for each in (row, row, meter.open("a", "other row"), meter.open("b", "row")):
        await ask(each)
    assert standin.count == 4


async def test_a_score_made_from_a_failed_call_is_an_error_until_that_call_works(meter, standin):
    standin.script(Response(status=500))
    row = meter.open("a")
    await ask(row)
    assert row.checked(RowResult(0)).score is None
    await ask(row)
    assert row.checked(RowResult(1)).score == 1


async def test_a_peer_has_no_keys_and_no_way_out(meter, standin, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "private")
    variables = confined(meter.url, tmp_path)
    assert "private" not in variables.values()
    async with aiohttp.request("GET", standin.url, proxy=variables["HTTP_PROXY"]) as response:
        assert (response.status, standin.count) == (403, 0)
    assert meter.summary()["refused"] == ["127.0.0.1"]
