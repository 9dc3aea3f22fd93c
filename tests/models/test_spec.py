import pytest

from adjudge._internal.call_options import using
from adjudge.errors import InputError
from adjudge.models.spec import resolve_judge


@pytest.mark.parametrize(
    ("spec", "kind", "name"),
    [
        ("gpt-6-luna", "OpenAIModel", "gpt-6-luna"),
        ("claude-haiku-5-5", "AnthropicModel", "claude-haiku-5-5"),
        ("google:gemini-helium", "GeminiModel", "gemini-helium"),
        ("azure:prod-judge", "AzureOpenAIModel", "prod-judge"),
        ("grok-4.3", "GrokModel", "grok-4.3"),
        ("groq:openai/gpt-oss-120b", "GroqModel", "openai/gpt-oss-120b"),
        ("Ollama:qwen3:8b", "OllamaModel", "qwen3:8b"),
    ],
)
def test_a_spec_names_a_provider_and_needs_no_key(spec, kind, name):
    judge = resolve_judge(spec)
    assert (type(judge).__name__, judge.get_model_name()) == (kind, name)


@pytest.mark.parametrize("spec", ["", "llama3", "openai:", "opnai:gpt-6-luna"])
def test_an_unknown_spec_is_never_another_model(spec):
    with pytest.raises(InputError, match="Unknown model"):
        resolve_judge(spec)


def test_a_hook_decides_what_each_spec_means():
    with using(resolve=lambda spec: resolve_judge(f"groq:{spec}")):
        assert repr(resolve_judge("gpt-6-luna")) == "GroqModel('gpt-6-luna')"
