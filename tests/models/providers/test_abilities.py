import asyncio

import pytest
from calls import KEY, ask, rating, relayed, score
from standin import Response

from adjudge.models import AnthropicModel, GeminiModel, LocalModel, OpenRouterModel
from adjudge.models.chat import RejectedError


def local(standin, name="prod-judge", **settings):
    return LocalModel(name, base_url=standin.base_url, max_retries=0, **settings)


def refusing(**errors):
    """Refuses the first of these fields that a request has."""

    def respond(request):
        found = (errors[name] for name in errors if name in request.body)
        return next((Response(status=400, error=error) for error in found), score(7))

    return respond


async def test_a_reasoning_models_refusals_are_learnt_and_recorded(standin):
    standin.respond = refusing(
        temperature={"param": "temperature", "code": "unsupported_value"},
        max_tokens={"param": "max_tokens", "message": "Use 'max_completion_tokens' instead."},
    )
    first = await local(standin).answer(rating("One."))
    second = await local(standin).answer(rating("Two."))
    assert (first.usage.calls, second.usage.calls, len(standin.requests)) == (3, 1, 4)
    assert standin.requests[-1].body["max_completion_tokens"] == 32_000
    assert first.notes == second.notes
    assert "`temperature`" in first.notes[0] and "`max_completion_tokens`" in first.notes[1]
    assert (await local(standin, "other").answer(rating())).usage.calls == 3


async def test_calls_that_are_refused_together_all_adapt(standin):
    standin.respond = refusing(temperature="Unsupported value: 'temperature'")
    answers = await asyncio.gather(*(local(standin).answer(rating(f"{n}")) for n in range(10)))
    assert [answer.value.chosen for answer in answers] == [7] * 10


async def test_forbidden_logprobs_are_not_a_bad_key(standin):
    standin.script(Response(status=403, error="You are not allowed to request logprobs."), score(7))
    answer = await local(standin).answer(rating())
    assert (answer.value.score, answer.value.weighted) == (0.7, False)
    assert "refused `logprobs`" in answer.notes[0]
    assert "logprobs" not in standin.requests[-1].body


@pytest.mark.parametrize(
    ("message", "asked"),
    [
        ("Invalid value for 'top_logprobs': must be less than or equal to 5.", 5),
        ("Requested sample logprobs of 20, which is greater than max allowed: 8", 8),
        ("logprobs is not supported with gpt-6.2-sol or llama-3", None),
    ],
)
async def test_capped_logprobs_are_asked_for_within_the_cap(standin, message, asked):
    standin.script(Response(status=400, error=message))
    await local(standin).answer(rating())
    assert standin.requests[-1].body.get("top_logprobs") == asked


async def test_absent_logprobs_leave_the_score_unweighted(standin):
    standin.script(Response(score(7), logprobs=False))
    answer = await local(standin).answer(rating())
    assert answer.value.score == 0.7 and "not weighted" in answer.notes[0]


async def test_gemini_gives_probabilities_or_is_asked_without(standin):
    model = GeminiModel("judge", KEY, standin.url)
    refusal = {"code": 400, "status": "INVALID_ARGUMENT", "message": "Logprobs is not enabled"}
    weighted = Response(score(7), probabilities={"7": {"7": 0.6, "8": 0.4}})
    standin.script(weighted, Response(status=400, error=refusal), score(7))
    assert (await model.answer(rating("One."))).value.score == pytest.approx(0.74)
    assert (await model.answer(rating("Two."))).value.score == 0.7


async def test_claude_gets_a_temperature_only_if_the_user_gave_one(standin):
    standin.respond = refusing(temperature="`temperature` is deprecated for this model.")
    assert (await AnthropicModel("c", KEY, standin.url).answer(rating())).usage.calls == 1
    answer = await AnthropicModel("c", KEY, standin.url, temperature=0).answer(rating())
    assert "`temperature`" in answer.notes[0]


async def test_a_cap_that_is_too_large_is_left_to_the_server(standin):
    standin.respond = refusing(max_tokens="max_tokens is too large: 2048. At most 1024.")
    assert "output cap" in (await local(standin).answer(rating())).notes[0]
    assert not any("max_" in name for name in standin.requests[-1].body)


async def test_a_server_with_no_json_mode_gets_plain_text(standin):
    standin.respond = refusing(response_format="response_format is not supported")
    assert (await local(standin).answer(rating())).value.chosen == 7
    formats = [request.body.get("response_format", {}).get("type") for request in standin.requests]
    assert formats[-3:] == ["json_schema", "json_object", None]


async def test_a_local_server_is_asked_to_bound_strings_until_it_refuses(standin):
    schema = {"type": "object", "properties": {"why": {"type": "string", "maxLength": 99}}}
    standin.script(Response(status=400, error="Invalid schema: unsupported keyword maxLength"))
    for text in ("One.", "Two."):
        await local(standin).chat(ask(text, schema=schema))
    bounds = [request.schema["properties"]["why"].get("maxLength") for request in standin.requests]
    assert bounds == [99, None, None]


async def test_one_odd_schema_does_not_turn_schemas_off(standin):
    invalid = Response(status=400, error="Invalid schema: too many enum values")
    standin.script(invalid, invalid, score(7))
    await local(standin).answer(rating("One."))
    await local(standin).answer(rating("Two."))
    assert standin.requests[-1].schema


async def test_a_change_that_did_not_help_is_not_remembered(standin):
    too_long = Response(status=400, error="The prompt plus max_tokens exceeds the maximum context")
    standin.script(too_long, too_long)
    with pytest.raises(RejectedError, match="maximum context"):
        await local(standin).answer(rating())
    assert not (await local(standin).answer(rating())).notes


async def test_a_users_own_field_is_never_dropped(standin):
    standin.respond = refusing(max_tokens="max_tokens is not supported")
    with pytest.raises(RejectedError, match="max_tokens"):
        await local(standin, generation_kwargs={"max_tokens": 50}).answer(rating())
    assert [request.body["max_tokens"] for request in standin.requests] == [50]


async def test_openrouter_finds_a_route_with_fewer_settings(standin):
    nowhere = "No endpoints found that can handle the requested parameters."
    standin.script(Response(status=404, error=nowhere))
    await OpenRouterModel("a/b", KEY, standin.base_url).answer(rating())
    last = standin.requests[-1]
    assert last.schema and "logprobs" not in last.body
    assert last.body["provider"] == {"require_parameters": True}


@pytest.mark.parametrize(
    "refusal",
    [
        Response(status=404, error="No endpoints found that can handle the requested parameters."),
        Response(status=400, error=relayed({"message": "json_schema is not supported"})),
        Response(status=400, error="No support for response_format. Use: temperature, logprobs."),
    ],
)
async def test_a_refused_schema_costs_no_other_setting(standin, refusal):
    standin.respond = lambda request: refusal if request.schema else score(7)
    answer = await OpenRouterModel("a/b", KEY, standin.base_url).answer(rating())
    assert answer.value.weighted and standin.requests[-1].body["temperature"] == 0
    assert answer.notes == ("The server refused the JSON schema, so it was put in the prompt.",)


async def test_a_stream_does_without_usage_if_it_must(standin):
    standin.respond = refusing(stream_options="Unknown field: stream_options")
    *_, reply = [piece async for piece in local(standin).stream(ask())]
    assert '"score": 7' in reply.text and reply.usage.cost is None
