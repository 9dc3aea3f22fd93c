import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import SENTENCE, Response

from adjudge import HttpTask, InputError, evaluate
from adjudge.dataset import ConversationalGolden
from adjudge.metrics import metric
from adjudge.runner.http_task import filled
from adjudge.test_case import LLMTestCase

KEY = "b0t-91f3c27d55aa"


@metric
def answered(case):
    return True


@pytest.fixture
def ask(standin):
    """Has the stand-in give one reply as an application, and returns the case's result."""

    def ask(reply, text="Hi", **options):
        standin.respond = lambda request: reply
        task = HttpTask(f"{standin.base_url}/ask", **options)
        return evaluate([LLMTestCase(text)], [answered], task=task).test_results[0]

    return ask


def raw(body, kind="application/json", **more):
    return Response(body=body, headers={"content-type": kind}, **more)


def events(*data):
    return raw("".join(f"data: {json.dumps(item)}\r\n\r\n" for item in data), "text/event-stream")


def test_an_openai_compatible_url_gets_the_conversation_and_no_key(standin, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    golden = ConversationalGolden(user_turns=["a", "b"])
    talk = metric(name="talk", fields=["turns"])(lambda case: True)
    [result] = evaluate([golden], [talk], task=standin.base_url + "/").test_results
    assert [turn.content for turn in result.turns] == ["a", SENTENCE, "b", SENTENCE]
    last = standin.requests[-1]
    assert [message["content"] for message in last.body["messages"]] == ["a", SENTENCE, "b"]
    assert (last.path, "Authorization" in last.headers) == ("/v1/chat/completions", False)


def test_a_template_and_paths_keep_the_users_text_as_text(ask, standin):
    text = 'Say "hi"\n{{thread_id}} \\ ü'
    reply = {"data": {"reply": "Yes.", "sources": [{"text": "doc"}], "calls": [{"name": "find"}]}}
    result = ask(
        raw(reply),
        text,
        body='{"q": "Q: {{ input }}", "m": [{"role": "system"}, "{{messages}}"], "n": 1}',
        answer_path="data.reply",
        context_path="data.sources",
        tools_path="data.calls",
    )
    sent = [{"role": "system"}, {"role": "user", "content": text}]
    assert standin.requests[0].body == {"q": f"Q: {text}", "m": sent, "n": 1}
    assert (result.actual_output, result.retrieval_context) == ("Yes.", ["doc"])
    assert result.tools_called[0].name == "find"


def test_a_context_in_the_reply_never_goes_unread(ask):
    pages = [{"text": "We open at nine."}]
    for name in ("contexts", "context", "Retrieved Documents"):
        assert ask(raw({"answer": "Yes.", name: pages})).retrieval_context == ["We open at nine."]
    assert ask(raw({"answer": "Yes.", "contexts": []})).retrieval_context == []
    assert ask(raw({"response": "Yes.", "context": [17, 4]})).retrieval_context is None
    assert ask(raw({"answer": "Yes.", "suggestions": pages})).success
    unsure = raw({"answer": "Yes.", "sources": pages})
    assert "'sources', which might be the context" in ask(unsure).metrics_data[0].error
    assert ask(unsure, answer_path="answer").success


@given(st.text())
def test_any_text_reaches_the_body_unchanged(text):
    text += "{{input}}"
    assert filled(["{{input}}", {"a": "<{{input}}>"}], {"input": text}) == [
        text,
        {"a": f"<{text}>"},
    ]


@pytest.mark.parametrize(
    "reply",
    [
        raw({"answer": "Grüß dich"}),
        raw({"message": {"role": "assistant", "content": "Grüß dich"}}),
        raw({"choices": [{"message": {"content": "Grüß dich"}}]}),
        raw(json.dumps("Grüß dich")),
        raw("Grüß dich".encode("latin-1"), "text/plain; charset=latin-1"),
        events({"text": "Grüß"}, {"usage": 1}, {"text": " dich"}),
        events(*({"choices": [{"delta": {"content": t}}]} for t in ("Grüß", None, " dich"))),
    ],
)
def test_the_usual_replies_need_no_path(ask, reply):
    assert ask(reply).actual_output == "Grüß dich"


def test_a_plain_reply_that_spells_a_number_is_text(ask):
    assert ask(raw("42", "text/plain")).actual_output == "42"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (raw({"answer": "Oops"}, status=500), "HTTP 500"),
        (Response(status=307, body="", headers={"location": "/v1/other"}), "HTTP 307"),
        (raw({"detail": "Oops"}), "--task-answer"),
        (raw({"error": "Overloaded", "text": "Sorry"}), "Overloaded"),
        (raw("<html>Sign in</html>", "text/html"), "not JSON"),
        (events({"text": "Half"}, {"error": "Overloaded"}), "Overloaded"),
        (events({"other": 1}), "no answer"),
        (raw(b"a" * 10_000_001, "text/plain"), "limit"),
        (Response(disconnect=True), "isconnected"),
    ],
)
def test_a_broken_reply_is_an_error_and_is_not_sent_again(ask, standin, reply, words):
    assert words in ask(reply).metrics_data[0].error
    assert len(standin.requests) == 1


def test_a_hang_is_an_error(ask):
    assert "0.05 seconds" in ask(Response(hang=True), timeout=0.05).metrics_data[0].error


def test_a_rate_limit_is_waited_out(standin):
    standin.script(Response(status=429, headers={"retry-after": "0"}))
    assert evaluate([LLMTestCase("Hi")], [answered], task=standin.base_url).success
    assert len(standin.requests) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"body": '{"q": {{input}}}'},
        {"body": {"q": "{{question}}"}},
        {"body": {"q": "fixed"}},
        {"answer_path": "a..b"},
        {"body": {"q": "{{input}}"}, "model": "m"},
    ],
)
def test_bad_settings_are_refused_at_once(standin, options):
    with pytest.raises(InputError):
        HttpTask(standin.base_url, **options)


@pytest.mark.parametrize("status", [200, 403])
def test_a_headers_key_is_sent_and_never_stored(cli, standin, tmp_path, monkeypatch, status):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOT", KEY)
    (tmp_path / "cases.csv").write_text("input,expected_output\nHi,No\n")
    (tmp_path / "body.json").write_text('{"q": "{{input}}"}')
    standin.respond = lambda request: raw({"out": f"You sent {KEY}"}, status=status)
    code, printed = cli(
        *("run", "cases.csv", "-m", "exact-match", "-o", "run.json"),
        *("--task", f"{standin.base_url}/ask", "--task-body", "@body.json", "--task-answer", "out"),
        *("--task-header", "Authorization: Bearer $BOT"),
    )
    assert code == (1 if status == 200 else 3)
    assert standin.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    stored = (tmp_path / "run.json").read_text()
    assert "You sent" in stored and KEY not in printed + stored


OPAQUE = "Zq81LmXw2c4nR7tB5vYd9Hk3Pf6s"


@pytest.mark.parametrize("padding", [0, 270], ids=["whole", "cut short"])
@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("", {"headers": {"Authorization": f"Token {OPAQUE}"}}),
        ("", {"headers": {"Cookie": f"lang=en; session={OPAQUE}"}}),
        ("", {"body": {"q": "{{input}}", "api_key": OPAQUE}}),
        (f"?key={OPAQUE}", {}),
    ],
)
def test_a_key_that_the_application_repeats_is_hidden(standin, query, options, padding):
    standin.respond = lambda request: raw({"why": f"{'.' * padding} {OPAQUE} is wrong"}, status=401)
    task = HttpTask(f"{standin.base_url}/ask{query}", **options)
    [result] = evaluate([LLMTestCase("Hi", None, "No")], "exact-match", task=task).test_results
    assert "[hidden]" in result.metrics_data[0].error and OPAQUE[:8] not in repr(result)


def test_events_of_plain_text_are_joined_unless_one_is_an_error(ask):
    text = "data: Gate\n\ndata:  12\n\n: ping\n\ndata:\ndata: Go.\n\n"
    assert ask(raw(text + "data: [DONE]\n\n", "text/event-stream")).actual_output == "Gate 12\nGo."
    for start in (text, 'data: {"text": "Gate"}\n\n'):
        failed = ask(raw(start + 'event: error\ndata: {"why": "down"}\n\n', "text/event-stream"))
        assert "down" in failed.metrics_data[0].error


def test_a_refused_default_request_says_how_to_send_another(ask):
    refusal = raw({"detail": "Field required"}, status=422)
    assert "--task-body" in ask(refusal).metrics_data[0].error
    assert "--task-body" not in ask(refusal, body={"q": "{{input}}"}).metrics_data[0].error
