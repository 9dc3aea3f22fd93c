import random
import subprocess
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from fakes import FakeJudge
from pydantic import BaseModel

from adjudge import JudgeError, evaluate
from adjudge._internal.paths import home_dir
from adjudge._internal.secrets import Secrets, redact
from adjudge.integrations.dspy import create_metrics_function
from adjudge.metrics import BaseMetric, FaithfulnessMetric, ToxicityMetric
from adjudge.models import DeepEvalBaseLLM
from adjudge.spans import Span
from adjudge.store import load_run
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn
from adjudge.tracing import observe

KEY = "c4n4ry0f7Zq81LmXw2"
"""Shaped like no provider's key, so only its name or place gives it away."""
URL = f"https://api.example.com/v1/chat?alt=json&key={KEY}"


class Low(BaseMetric):
    def assess(self, case):
        return 0.1


@dataclass
class Configured(Low):
    settings: dict | None = None
    endpoint: str = ""


class OwnJudge(DeepEvalBaseLLM):
    def __init__(self, message, api_key=None):
        self.message, self.api_key = message, api_key

    def get_model_name(self):
        return "own"

    def generate(self, prompt):
        raise ConnectionError(self.message)


class Settings(BaseModel):
    openai_api_key: str = KEY


def case(**fields):
    return LLMTestCase(**{"input": "q", "actual_output": "A.", "retrieval_context": "A."} | fields)


def failing(message):
    def task(text):
        raise RuntimeError(message)

    return task


def traced(text):
    return observe(lambda url, retries: "A.")(URL, 2)


def judged_by(judge):
    return {"metrics": [FaithfulnessMetric(model=judge)]}


SPAN = Span(id="1", name="GET", error=URL, attributes={"http.request.header.x-api-key": KEY})
PLACES = {
    "task's exception": lambda: {"task": failing(f"401 for url '{URL}'")},
    "task's exception, as headers": lambda: {"task": failing({"x-api-key": KEY})},
    "task's answer": lambda: {"task": lambda text: f"Could not reach {URL}."},
    "own judge's exception": lambda: judged_by(OwnJudge(URL)),
    "own judge's own key": lambda: judged_by(OwnJudge(f"{KEY} was refused", KEY)),
    "hyperparameter": lambda: {"hyperparameters": {"api_key": KEY}},
    "hyperparameter, then an error": lambda: {
        "hyperparameters": {"note": f"uses {KEY}", "llm": [{"apiKey": KEY}]},
        "task": failing(f"{KEY} was refused"),
    },
    "hyperparameter's object": lambda: {"hyperparameters": {"settings": Settings()}},
    "run's name": lambda: {"identifier": URL},
    "metadata": lambda: {"test_cases": [case(metadata={"headers": {"Authorization": KEY}})]},
    "turn's metadata": lambda: {
        "test_cases": [
            ConversationalTestCase(
                [Turn("user", "Hi", metadata={"token": KEY}), Turn("assistant", "Hello")]
            )
        ],
        "skip_missing": True,
    },
    "tool call": lambda: {
        "test_cases": [case(tools_called=[ToolCall("login", input={"password": KEY})])]
    },
    "live trace": lambda: {"task": traced},
    "given trace": lambda: {"test_cases": [case(trace=[SPAN])]},
    "metric's settings": lambda: {"metrics": [Configured({"secret": KEY})]},
    "metric's address": lambda: {"metrics": [Configured(endpoint=f"redis://:{KEY}@cache:6379")]},
}


@pytest.mark.parametrize("place", PLACES)
def test_a_key_reaches_no_file_and_no_terminal(place, tmp_path, capsys):
    files = [tmp_path / f"run.{kind}" for kind in ("json", "jsonl", "csv", "html", "xml", "md")]
    arguments = {"test_cases": [case()], "metrics": [Low()]} | PLACES[place]()
    run = evaluate(**arguments, output=files, save=True, display=True)
    written = [path for path in (*files, *home_dir().parent.rglob("*")) if path.is_file()]
    assert [path.name for path in written if KEY.encode() in path.read_bytes()] == []
    assert KEY not in "".join(capsys.readouterr()) + repr(run) + repr(run.test_results)
    assert "[hidden]" in files[0].read_text() and load_run("latest").cases.total == 1


def test_pytest_prints_no_key_from_an_exception(tmp_path):
    (tmp_path / "test_app.py").write_text(
        "from adjudge import assert_test\n"
        "def app(text, url=open('url.txt').read()):\n"
        "    raise KeyError(url)\n"
        "def test_app():\n"
        "    assert_test({'input': 'q', 'expected_output': 'a'}, ['exact_match'], task=app)\n"
    )
    (tmp_path / "url.txt").write_text(URL)
    plugin = ["--disable-plugin-autoload", "-p", "adjudge.integrations.pytest_plugin"]
    command = [sys.executable, "-m", "pytest", *plugin, "--junitxml=junit.xml"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "KeyError" in printed and "in app" in printed
    assert KEY not in printed + Path(tmp_path, "junit.xml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://app:{}@db:5432/shop",
        "https://blob.example.net/a.png?sv=2024&sig={}&se=1",
        "Authorization: Basic {}",
        "headers={{'Ocp-Apim-Subscription-Key': '{}'}}",
        'body: "{{\\"client_secret\\": \\"{}\\"}}"',
        "Illegal header value b'Bearer {}\\n'",
        "Client(api_key='{}', timeout=3)",
        "Invalid API key: {}.",
        "OPENAI_API_KEY={} python app.py",
        "Server=db;Password={};Port=1",
        "Refused: bearer_token={}",
    ],
)
def test_a_key_is_known_by_its_place(text):
    assert redact(text.format(KEY)) == text.format("[hidden]")


def test_a_key_is_known_from_the_environment_unless_it_is_a_word(monkeypatch):
    monkeypatch.setenv("SEARCH_KEY", KEY)
    monkeypatch.setenv("POSTGRES_PASSWORD", "password")
    assert redact(f"{KEY} is not a password") == "[hidden] is not a password"


def test_ordinary_data_is_left_alone():
    metadata = {
        "answer_key": "B",
        "issue_key": "PROJ-1234",
        "s3_key": "docs/2024/returns-v2.pdf",
        "max_tokens": 50,
        "time_to_first_token": 0.3,
        "eos_token": "</s>",
        "has_password": True,
        "keywords": ["key", "token"],
        "author": "someone-1234567890",
        "monkey": "capuchin-1234567890",
    }
    answer = (
        "The key: well-documented code. Password: at least 8 characters. Write to me@example.com "
        'at https://example.com:8080/a?key=YOUR_API_KEY. token = tokenizer.encode(x), api_key="your'
        '-key", sorted(rows, key=operator.itemgetter(0)), api_key=os.environ["OPENAI_API_KEY"]'
    )
    given = case(actual_output=answer, metadata=metadata)
    assert Secrets().data(given) is given


def test_a_metric_sees_the_key_and_its_evidence_still_points_at_the_right_words():
    leaked = f"Your key is sk-{KEY}. It is free."
    given, judge = case(actual_output=leaked), FakeJudge(["supported", "contradicted"])
    [result] = evaluate([given], [FaithfulnessMetric(model=judge)]).test_results
    assert KEY in repr(judge.questions) and given.actual_output == leaked
    evidence = result.metrics_data[0].evidence
    assert [result.actual_output[e.start : e.end] for e in evidence] == [e.text for e in evidence]
    assert evidence[1].text == "It is free." and KEY not in repr(result)


def test_a_changed_key_is_no_change_of_metric():
    before = evaluate([case()], [Configured({"secret": KEY}, threshold=0)])
    assert evaluate(
        [case()], [Configured({"secret": "other"}, threshold=0)], baseline=before
    ).success


def test_hiding_keeps_lengths_and_survives_any_text_or_cycle():
    chance = random.Random(1)
    pieces = [
        "key",
        "api_key",
        "=",
        ": ",
        "'",
        '"',
        "?",
        "&",
        "://",
        "@",
        " ",
        "\\",
        "sk-",
        KEY,
        "a",
    ]
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=12))
        assert len(Secrets(Secrets()).text(text, keep_length=True)) == len(text)
    loop = {"token": KEY}
    loop["self"] = [loop, loop]
    assert Secrets().data(loop)["token"] == "[hidden]"


def test_measure_and_dspy_raise_a_judges_error_without_its_key(caplog):
    class Leaky:
        def __init__(self):
            self.api_key = "Zq81" + "LmXw2c4n"

        def generate(self, prompt):
            raise RuntimeError(f"Not accepted: {self.api_key}")

    judge = Leaky()
    metric, row = ToxicityMetric(model=judge), SimpleNamespace(question="Hi?", answer="Hi.")
    function = create_metrics_function([metric])
    for call in (
        lambda: metric.measure(LLMTestCase("Hi?", "Hi.")),
        lambda: function(row, row),
    ):
        with pytest.raises(JudgeError, match=r"Not accepted: \[hidden\]") as raised:
            call()
        assert judge.api_key not in "".join(traceback.format_exception(raised.value))
    assert judge.api_key not in metric.error + function.last_error + caplog.text
