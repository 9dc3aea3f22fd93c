import asyncio
import json
import sys
import threading
import time
from collections import namedtuple
from dataclasses import dataclass

import pytest
from fakes import FakeJudge
from langchain_core.documents import Document
from pydantic import create_model

from adjudge import InputError, JudgeError, assert_test, evaluate
from adjudge.dataset import Golden
from adjudge.metrics import AnswerRelevancyMetric, CorrectnessMetric, FaithfulnessMetric
from adjudge.metrics.function import FunctionMetric
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn


def loud():
    return FunctionMetric(lambda case: case.actual_output.isupper(), "loud", ["actual_output"])


async def shout(text):
    return text.upper()


def stream(text):
    yield from text.upper()


async def a_stream(text):
    for letter in text.upper():
        yield letter


@pytest.mark.parametrize(
    "task",
    [
        str.upper,
        shout,
        lambda text: shout(text),
        stream,
        a_stream,
        lambda text: {"actual_output": text.upper()},
        lambda text: LLMTestCase("rephrased", text.upper(), name="other", metadata={"id": 9}),
    ],
)
def test_the_reply_is_scored_and_the_golden_keeps_its_identity(task):
    golden = Golden("hello", "an old answer", "HELLO", metadata={"id": "a"})
    [result] = evaluate([golden], [loud()], task=task).test_results
    assert (result.input, result.actual_output, result.id) == ("hello", "HELLO", "a")
    assert result.success and result.expected_output == "HELLO" and result.latency > 0
    assert golden.actual_output == "an old answer"


def test_an_earlier_runs_outputs_are_never_scored():
    golden = Golden("q", "OLD", retrieval_context=["given"], tools_called=[ToolCall("old")])
    [result] = evaluate([golden], [loud()], task=lambda _: {"retrieved_ids": ["1"]}).test_results
    assert "needs `actual_output`" in result.metrics_data[0].error
    assert result.tools_called is None and result.retrieval_context == ["given"]


async def exits(text):
    sys.exit(1)


async def cancels(text):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (lambda text: 1 / 0, "ZeroDivisionError"),
        (lambda text: None, "nothing to score"),
        (lambda text: {"verdict": "A"}, "'verdict'"),
        (lambda text: object(), "must be text"),
        (exits, "SystemExit"),
        (cancels, "CancelledError"),
    ],
)
def test_a_failed_task_is_that_cases_error_on_every_metric(task, words):
    judge = FakeJudge()
    run = evaluate(
        [Golden("bad", "OLD"), Golden("good")],
        [loud(), AnswerRelevancyMetric(model=judge)],
        task=lambda text: task(text) if text == "bad" else "FINE.",
    )
    bad, good = run.test_results
    assert [data.score for data in bad.metrics_data] == [None, None]
    assert all(data.error.startswith("The task failed") for data in bad.metrics_data)
    assert words in bad.metrics_data[0].error and bad.actual_output is None
    assert good.success and len(judge.questions) == 1 and not run.success


def test_assert_test_raises_the_tasks_own_exception():
    with pytest.raises(ZeroDivisionError):
        assert_test(Golden("q"), [loud()], task=lambda text: 1 / 0)


def test_preflight_reports_only_what_a_task_cannot_supply():
    calls, judge = [], FakeJudge()

    def task(text):
        calls.append(text)
        return {"actual_output": "A.", "retrieval_context": ["A."]}

    with pytest.raises(InputError, match="expected_output"):
        evaluate([Golden("q")], [CorrectnessMetric(model=judge)], task=task)
    with pytest.raises(InputError, match="needs a LLMTestCase"):
        evaluate([ConversationalTestCase([Turn("user", "hi")] * 2)], [loud()], task=task)
    assert not calls
    assert evaluate([Golden("q")], [FaithfulnessMetric(model=judge)], task=task).success


def test_sync_tasks_overlap_up_to_the_runs_concurrency():
    together, active, seen = threading.Barrier(3, timeout=20), [], []

    def task(text):
        active.append(text)
        together.wait()
        seen.append(len(active))
        time.sleep(0.01)
        active.remove(text)
        return "A"

    run = evaluate([Golden(str(n)) for n in range(9)], [loud()], task=task, max_concurrent=3)
    assert run.success and max(seen) == 3


def test_no_task_is_called_after_a_fatal_error():
    fatal, calls = JudgeError("bad key"), []
    fatal.fatal = True
    run = evaluate(
        [Golden(str(n)) for n in range(5)],
        [AnswerRelevancyMetric(model=FakeJudge(fatal))],
        task=lambda text: calls.append(text) or "An answer.",
        max_concurrent=1,
    )
    assert calls == ["0"] and run.cases.errors == 5
    assert run.test_results[-1].metrics_data[0].error == "Not run: bad key"


def test_the_command_line_calls_a_task(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "live_app.py").write_text("async def answer(text):\n    return text.upper()\n")
    (tmp_path / "goldens.csv").write_text("input,expected_output\na,A\nb,c\n")
    arguments = ["run", "goldens.csv", "-m", "exact-match", "-o", "out.json", "--task"]
    assert cli(*arguments, "live_app:answer")[0] == 1
    results = json.loads((tmp_path / "out.json").read_text())["test_results"]
    assert [result["success"] for result in results] == [True, False]
    (tmp_path / "my-app").mkdir()
    (tmp_path / "my-app" / "live_bot.py").write_text("class Bot: ask = staticmethod(str.upper)")
    for name in ("./live_app.py::answer", "live_app.answer", "my-app/live_bot.py:Bot.ask"):
        assert cli(*arguments, name, "--min-pass-rate", 0.5)[0] == 0
    code, printed = cli(*arguments, "live_app:missing")
    assert code == 2 and "missing" in printed
    assert "as in app:answer" in cli(*arguments, "live_app")[1]
    assert "doesn't call the task" in cli(*arguments, "live_app:answer", "--dry-run")[1]


def test_an_answer_with_its_passages_in_a_tuple_is_not_scored_as_one_text():
    run = evaluate([Golden("q", expected_output="a")], ["exact-match"], task=lambda q: ("a", ["b"]))
    assert "returned a tuple" in run.test_results[0].metrics_data[0].error


PAGE = "There is a cause for it."


def answer_of(task):
    [result] = evaluate([LLMTestCase("Why?", checks=["Because."])], task=task).test_results
    return result


@pytest.mark.parametrize(
    "reply",
    [
        Turn("assistant", "Because."),
        {"role": "assistant", "content": "Because."},
        [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Because."}],
    ],
)
def test_a_function_of_the_input_alone_may_return_a_chatbots_reply(reply):
    assert answer_of(lambda question: reply).success


@dataclass(slots=True)
class Answer:
    answer: str
    contexts: list


@pytest.mark.parametrize(
    "reply",
    [
        {"answer": "Because.", "contexts": [PAGE]},
        {"Response": "Because.", "retrieved docs": PAGE, "ms": 3, "sources": ["a.md", "b.md"]},
        {"actual_output": "Because.", "context": [PAGE], "error": None, "reference": "Mine."},
        {"answer": "Because.", "source_documents": [Document(PAGE)]},
        {"answer": "Because.", "docs": [(Document(PAGE), 0.3)]},
        Answer("Because.", [PAGE]),
        namedtuple("Answer", "reply chunks")("Because.", [PAGE]),
        create_model("Answer", answer=str, passages=list)(answer="Because.", passages=[PAGE]),
    ],
)
def test_a_reply_may_use_the_names_of_a_files_columns(reply):
    result = answer_of(lambda question: reply)
    assert (result.actual_output, result.retrieval_context) == ("Because.", [PAGE])
    assert result.expected_output is None


def test_a_record_without_a_context_is_structured_output():
    kind = create_model("Answer", answer=str, context=str, sources=list)
    unsure = answer_of(lambda question: kind(answer="Because.", context="", sources=[PAGE]))
    assert "'sources', which might be the context" in unsure.metrics_data[0].error
    reply = kind(answer="Because.", context="A quiz", sources=["a.md", "b.md"])
    assert json.loads(answer_of(lambda question: reply).actual_output) == dict(reply)


def test_a_chains_state_and_its_streamed_chunks_are_read():
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.runnables import RunnablePassthrough

    model = FakeListChatModel(responses=["Because."])
    chain = RunnablePassthrough.assign(context=lambda _: [Document("A cause.")]).assign(
        answer=(lambda state: state["question"]) | model
    )
    for method in (chain.invoke, chain.stream, chain.astream):
        result = answer_of(lambda text, method=method: method({"question": text}))
        assert (result.actual_output, result.retrieval_context) == ("Because.", ["A cause."])
    assert answer_of(lambda text: model.stream(text)).success


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (lambda text: {"answer": "Because.", "sources": [PAGE]}, "'sources', which might"),
        (lambda text: {"text": text, "label": "Because."}, "none names the answer"),
        (lambda text: {"query": text, "answer": "Because.", "hits": [PAGE]}, "'hits', which"),
        (lambda text: {"answer": "Because.", "response": "No."}, "could each be"),
        (lambda text: {"answer": "Because.", "error": "No index."}, "No index."),
        (lambda text: iter([1, 2]), "It streamed a value of type int"),
    ],
)
def test_a_reply_with_no_sure_reading_is_an_error(task, cause):
    assert cause in answer_of(task).metrics_data[0].error
