import genai_prices
import pytest
from calls import KEY, ask
from hypothesis import given
from hypothesis import strategies as st
from standin import Response

from adjudge.models import LocalModel, OpenAIModel
from adjudge.models.providers.prices import Tokens, list_price

MODELS = [
    ("openai", "gpt-6-luna"),
    ("azure", "gpt-6-luna"),
    ("anthropic", "claude-sonnet-5-6"),
    ("google", "gemini-3.8-flash"),
    ("x-ai", "grok-4.3"),
    ("groq", "openai/gpt-oss-120b"),
]
counts = st.integers(0, 400_000)


@given(st.sampled_from(MODELS), counts, counts, counts, counts)
def test_prices_agree_with_the_library(model, fresh, output, read, write):
    total = fresh + read + write
    usage = genai_prices.Usage(
        input_tokens=total, output_tokens=output, cache_read_tokens=read, cache_write_tokens=write
    )
    expected = genai_prices.calc_price(usage, model[1], provider_id=model[0]).total_price
    assert list_price(*model, Tokens(total, output, read, write)) == pytest.approx(float(expected))


def test_an_embedding_model_has_a_price_for_input_only():
    assert list_price("openai", "text-embedding-3-small", Tokens(10**6, 0)) == pytest.approx(0.02)
    assert list_price("openai", "text-embedding-3-small", Tokens(1, 1)) is None


async def test_cost_is_right_or_unknown(standin):
    standin.respond = lambda request: Response(input_tokens=1000, output_tokens=500)
    prices = {"cost_per_input_token": 2e-6, "cost_per_output_token": 8e-6}
    priced = await LocalModel("m", base_url=standin.base_url, **prices).chat(ask("a"))
    assert priced.usage.cost == pytest.approx(0.006)
    unpriced = await OpenAIModel("acme-7b", KEY, standin.base_url).chat(ask("b"))
    assert (unpriced.usage.cost, unpriced.usage.input_tokens) == (None, 1000)


async def test_a_rerouted_name_is_priced_as_the_model_that_answered(standin):
    standin.script(Response(model="gpt-6.2-sol", input_tokens=1000, output_tokens=500))
    reply = await OpenAIModel("gpt-6-luna", KEY, standin.base_url).chat(ask())
    assert reply.usage.cost == list_price("openai", "gpt-6.2-sol", Tokens(1000, 500))
