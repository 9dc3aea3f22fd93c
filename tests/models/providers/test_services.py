"""The services of the registry, the clouds, and services that other packages add."""

import os

import pytest
from calls import KEY, ask, rating, score

from adjudge.errors import InputError
from adjudge.models import LLM, AmazonBedrockModel, DeepEvalBaseLLM
from adjudge.models.providers import registry
from adjudge.models.spec import resolve_judge

CLAUDE_ON_AWS = "global.anthropic.claude-sonnet-5-6"
ON_AWS = {
    CLAUDE_ON_AWS: f"/model/{CLAUDE_ON_AWS}/invoke",
    "openai.gpt-oss-120b-1:0": "/openai/v1/chat/completions",
}


@pytest.fixture(autouse=True)
def no_cloud_credentials(monkeypatch):
    """No SDK may look for credentials in files or at a metadata address."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(variable, os.devnull)


@pytest.mark.parametrize(
    ("spec", "priced"),
    [
        ("mistral:mistral-medium-3-5", True),
        ("deepseek:deepseek-chat", True),
        ("together:Qwen/Qwen3.5-9B", True),
        ("fireworks:accounts/fireworks/models/gpt-oss-120b", True),
        ("moonshot:kimi-k2.5", True),
        ("vllm:Qwen/Qwen3-8B", False),
        ("litellm:team-judge", False),
    ],
)
async def test_a_row_is_a_whole_provider(standin, monkeypatch, spec, priced):
    prefix, _, name = spec.partition(":")
    service = registry.SERVICES[prefix]
    monkeypatch.setitem(
        registry.SERVICES, prefix, registry.Service(**vars(service) | {"url": standin.base_url})
    )
    monkeypatch.setenv(service.key_variables[0], KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "ambient-secret")
    standin.script(score(7))
    judge = resolve_judge(spec)
    answer = await judge.answer(rating())
    [sent] = standin.requests
    assert (answer.value.chosen, answer.usage.cost is not None, sent.model) == (7, priced, name)
    assert sent.headers["authorization"] == f"Bearer {KEY}" and isinstance(judge, DeepEvalBaseLLM)
    await LLM(spec, base_url=standin.base_url).chat(ask())
    assert "authorization" not in standin.requests[1].headers


@pytest.mark.parametrize("name", ON_AWS)
async def test_bedrock_takes_an_api_key(standin, monkeypatch, name):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "ambient-secret")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ambient")
    with pytest.raises(InputError, match="AWS_REGION"):
        LLM(f"bedrock:{name}")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    standin.script(score(7))
    answer = await LLM(f"bedrock:{name}", KEY, standin.url).answer(rating())
    [sent] = standin.requests
    assert (answer.value.chosen, sent.path) == (7, ON_AWS[name])
    assert sent.headers["authorization"] == f"Bearer {KEY}" and "ambient" not in repr(sent)
    assert answer.usage.cost > 0
    with pytest.raises(InputError, match="only the key given with it"):
        LLM(f"bedrock:{name}", base_url=standin.url)


@pytest.mark.parametrize("name", ON_AWS)
@pytest.mark.parametrize("given", [True, False])
async def test_bedrock_signs_with_aws_credentials(standin, monkeypatch, name, given):
    credentials = {"aws_access_key_id": "AKIDEXAMPLE", "aws_secret_access_key": "dummy-secret"}
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", standin.url)
    for variable, value in credentials.items():
        monkeypatch.setenv(variable.upper(), "other" if given else value)
    model = AmazonBedrockModel(name, region="eu-west-1", **(credentials if given else {}))
    await model.prepare()
    await model.answer(rating())
    signature = standin.requests[0].headers["authorization"]
    assert signature.startswith("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/")
    assert "/eu-west-1/bedrock/" in signature


@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("gemini-3.8-flash", "google/models/gemini-3.8-flash:generateContent"),
        ("claude-sonnet-5-6", "anthropic/models/claude-sonnet-5-6:rawPredict"),
    ],
)
async def test_vertex_serves_gemini_and_claude(standin, monkeypatch, name, route):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p1")
    answer = await LLM(f"vertex:{name}", KEY, standin.url, location="us-east5").answer(rating())
    [sent] = standin.requests
    assert sent.path.endswith(f"/projects/p1/locations/us-east5/publishers/{route}")
    assert KEY in repr(sent.headers) and answer.usage.cost > 0
    with pytest.raises(InputError, match="only the credentials given with it"):
        LLM(f"vertex:{name}", base_url=standin.url)


@pytest.fixture
def installed(tmp_path, monkeypatch, standin):
    (tmp_path / "acme_judge.py").write_text(
        f"from adjudge.models import Service\nACME = Service({standin.base_url!r}, ['ACME_KEY'])\n"
    )
    (info := tmp_path / "acme_judge-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-judge\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[adjudge.providers]\nacme = acme_judge:ACME\nbroken = acme_judge:MISSING\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry._plugins.cache_clear()
    yield
    registry._plugins.cache_clear()


async def test_an_installed_package_adds_a_prefix(installed, standin, monkeypatch):
    monkeypatch.setenv("ACME_KEY", KEY)
    assert (await resolve_judge("acme:judge-1").answer(rating())).model == "judge-1"
    assert standin.requests[0].headers["authorization"] == f"Bearer {KEY}"
    with pytest.raises(InputError, match="Can't load acme_judge:MISSING"):
        resolve_judge("broken:x")
    with pytest.raises(InputError, match=r"one of: openai.*acme"):
        resolve_judge("akme:x")
