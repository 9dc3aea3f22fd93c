import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    DEEPEVAL_TELEMETRY_OPT_OUT="1",
    RAGAS_DO_NOT_TRACK="true",
    PROMPTFOO_DISABLE_TELEMETRY="1",
    PROMPTFOO_DISABLE_UPDATE="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    RAY_USAGE_STATS_ENABLED="0",
)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

PROVIDERS = ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI", "GOOGLE", "XAI", "GROQ", "OPENROUTER")
PROVIDERS += ("AWS_", "VLLM", "LITELLM_PROXY", "LOCAL_MODEL", "MOONSHOT")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the developer's keys, exporter, cache or runs, or another test's tracing."""
    settings = ("OLLAMA", "OTEL_", "ADJUDGE_TRACE", "ADJUDGE_MODEL", "ADJUDGE_API_KEY")
    for name in list(os.environ):
        if name.startswith(PROVIDERS + settings):
            monkeypatch.delenv(name)
    monkeypatch.setattr("adjudge.spans.opener", None)
    monkeypatch.setattr("adjudge.tracing.export.destination", None)
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("ADJUDGE_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("ADJUDGE_HOME", str(folder / "home"))


@pytest.fixture
def standin():
    """A loopback server that speaks the providers' protocols."""
    from standin import StandIn

    with StandIn() as server:
        yield server


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and gives its exit code and all that it printed."""
    from adjudge.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, "".join(capsys.readouterr())

    return run
