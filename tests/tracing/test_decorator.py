import asyncio
import gc
import inspect
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from fakes import FakeJudge

from adjudge import InputError, evaluate
from adjudge._internal.serialize import to_json
from adjudge.dataset import Golden
from adjudge.errors import MissingExtraError
from adjudge.metrics import ContextualRelevancyMetric, StepEfficiencyMetric
from adjudge.metrics.function import FunctionMetric
from adjudge.spans import MAX_SPANS
from adjudge.test_case import LLMTestCase
from adjudge.tracing import observe, update_current_span, update_current_trace

ANY = FunctionMetric(lambda case: True, "any", ())


def run_one(task, *metrics):
    return evaluate([Golden("q")], metrics or [ANY], task=task).test_results[0]


def tree(result):
    names = {span.id: span.name for span in result.spans}
    return {span.name: names.get(span.parent_id) for span in result.spans}


def test_spans_nest_from_the_case_down_to_the_judge_and_are_stored_once():
    @observe(type="tool")
    def search(query, limit=3):
        return ["a hit"]

    @observe(name="agent", type="agent")
    async def answer(text):
        await asyncio.to_thread(search, text, limit=1)
        return "Done."

    judge = FakeJudge()
    result = run_one(answer, StepEfficiencyMetric(model=judge))
    assert tree(result) == {
        "case 0": None,
        "agent": "case 0",
        "search": "agent",
        "Step Efficiency": "case 0",
        "check": "Step Efficiency",
    }
    assert "a hit" in str(judge.questions[0].material) and result.success
    assert result.test_case.trace is None and to_json(result).count(b'"kind":"tool"') == 1
    assert [call.output for call in result.tools_called] == ['["a hit"]']
    tool = result.spans[result.metrics_data[0].evidence[0].index]
    assert (tool.kind, tool.input) == ("tool", '{"query": "q", "limit": 1}')
    spans = {span.name: span.attributes for span in result.spans}
    assert spans["check"]["input_tokens"] == 10 and spans["Step Efficiency"]["score"] == 1


def test_concurrent_cases_keep_their_own_spans():
    @observe
    async def echo(text):
        await asyncio.sleep(0.01)
        return text

    for result in evaluate([Golden(str(n)) for n in range(20)], [ANY], task=echo).test_results:
        assert [span.output for span in result.spans if span.name == "echo"] == [result.input]


def test_a_retriever_is_scored_by_itself_and_counts_toward_the_gate():
    judge = FakeJudge(lambda asked: [list(asked.verdicts)["Off" in asked.items[0]]])

    @observe(type="retriever", metrics=[ContextualRelevancyMetric(model=judge)])
    def retrieve(query, k=1):
        return [f"{query} topic."]

    def app(text):
        return retrieve("On", k=2)[0] + retrieve("Off")[0]

    assert app("outside a run") and not judge.questions
    run = evaluate([Golden("q")], task=app)
    assert {data.name: data.score for data in run.test_results[0].metrics_data} == {
        "retrieve: Contextual Relevancy": 0,
    }
    assert judge.questions[0].material["input"] == "On"
    assert not run.success and run.metrics[0].judge == "fake"


def test_a_span_supplies_its_own_case_and_the_trace_its_fields():
    seen = []
    spy = FunctionMetric(lambda case: seen.append(case) or 1, "spy", ())

    @observe(metrics=[spy])
    def app(text):
        update_current_span(test_case=LLMTestCase("inner", "x"), expected_output="y", name="part")
        update_current_trace(retrieval_context=["found"], user_id="u")
        return "outer"

    result = run_one(app)
    assert [(c.input, c.actual_output, c.expected_output) for c in seen] == [("inner", "x", "y")]
    assert result.result_of("part: spy").success
    assert (result.actual_output, result.retrieval_context) == ("outer", ["found"])
    assert result.metadata == {"user_id": "u"}
    with pytest.raises(InputError, match="retrieved_context"):
        update_current_span(retrieved_context=[])


def test_a_span_that_raises_is_an_error_even_if_the_application_recovers():
    @observe(metrics=[ANY])
    def tool():
        raise KeyError("gone")

    def app(text):
        with pytest.raises(KeyError):
            tool()
        return "Sorry."

    result = run_one(app)
    assert result.result_of("any").success and not result.success
    assert "gone" in result.result_of("tool: any").error and "gone" in result.spans[0].error


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_generator_is_the_parent_of_its_own_work_only(asynchronous):
    inside, outside = observe(name="inside")(lambda: 1), observe(name="outside")(lambda: 1)

    @observe(name="words")
    def words():
        yield "a"
        inside()
        yield "b"

    @observe(name="words")
    async def a_words():
        yield "a"
        inside()
        yield "b"

    async def app(text):
        assert inspect.isgeneratorfunction(words) and inspect.isasyncgenfunction(a_words)
        if asynchronous:
            return [outside() async for _ in a_words()]
        return [outside() for _ in words()]

    result = run_one(app)
    assert tree(result).items() >= {("inside", "words"), ("outside", "case 0")}
    assert [span.output for span in result.spans if span.name == "words"] == ["ab"]


async def test_generators_still_take_send_throw_and_close():
    closed = []

    @observe
    def talk():
        try:
            yield (yield 1)
        except KeyError:
            return "caught"

    @observe
    async def a_talk():
        try:
            yield (yield 1)
        finally:
            closed.append(True)

    sync, asynchronous = talk(), a_talk()
    assert (next(sync), sync.send(2)) == (1, 2)
    with pytest.raises(StopIteration, match="caught"):
        sync.throw(KeyError())
    assert (await anext(asynchronous), await asynchronous.asend(2)) == (1, 2)
    await asynchronous.aclose()
    assert closed


def test_keys_never_reach_a_span(monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "SECRET-from-env")

    @dataclass
    class Settings:
        password: str
        max_tokens: int = 7

    class Client:
        def __repr__(self):
            return "Client(SECRET-in-repr)"

    @observe(token="SECRET-note")
    def call(client, settings, api_key, headers, url):
        raise RuntimeError(f"{api_key} and sk-SECRET0123456789abcdef were refused")

    def app(text):
        headers = {"Authorization": "Bearer SECRET-header"}
        with pytest.raises(RuntimeError):
            call(Client(), Settings("SECRET-pass"), "SECRET-arg", headers, "x?k=SECRET-from-env")
        return "ok"

    result = run_one(app)
    assert b"SECRET" not in to_json(result)
    assert '"max_tokens": 7' in result.spans[0].input and "were refused" in result.spans[0].error


def test_awkward_values_never_break_the_application():
    loop = []
    loop += [loop] * 50
    keep = observe(name="keep")(lambda *values: values[-1])

    def app(text):
        return "".join(keep(loop, "x" * 10**6, {(1, 2): "\ud800"}, float("nan"), iter("ab")))

    result = run_one(app)
    assert result.actual_output == "ab" and len(to_json(result)) < 30_000


def test_a_cases_spans_are_bounded_and_unscored_ones_are_an_error():
    step = observe(name="step", metrics=[ANY])(lambda: 1)
    result = run_one(lambda text: sum(step() for _ in range(MAX_SPANS + 50)))
    assert len(result.spans) == MAX_SPANS
    assert not result.success and "At most" in result.metrics_data[-1].error


def test_many_traced_calls_keep_memory_flat():
    @observe
    def step(number):
        return number

    @observe
    def serve():
        step(0)
        gc.collect()
        before = sys.getallocatedblocks()
        for number in range(100_000):
            step(number)
        return sys.getallocatedblocks() - before

    assert serve() < 2000


def test_without_the_extra_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*opentelemetry-sdk"):
        observe(len)


def test_a_spans_metric_sees_a_leaked_key_that_the_span_hides():
    clean = FunctionMetric(lambda case: "sk-" not in case.actual_output, "clean", ())
    leak = observe(name="leak", metrics=[clean])(lambda password: "sk-0123456789abcdef0123")
    result = run_one(lambda text: leak("abc") and "ok")
    assert result.result_of("leak: clean").score == 0
    assert (result.spans[0].input, result.spans[0].output) == (
        '{"password": "[hidden]"}',
        "[hidden]",
    )


def test_work_given_to_a_shared_thread_pool_stays_with_its_case():
    @observe(metrics=[FunctionMetric(lambda case: case.input != "3", "fine", ())])
    def search(text):
        return text

    def answer(text):
        return pool.submit(search, text).result()

    with ThreadPoolExecutor(2) as pool:
        run = evaluate([Golden(str(n)) for n in range(6)], task=answer)
        assert answer("outside a run") == "outside a run"
    assert [result.success for result in run.test_results] == [n != 3 for n in range(6)]
    assert all(tree(result)["search"] == f"case {result.index}" for result in run.test_results)


@pytest.mark.parametrize("scored", [True, False])
def test_a_scored_call_on_a_bare_thread_is_an_error_not_a_pass(scored):
    @observe(metrics=[ANY] if scored else [])
    def search():
        return "a hit" if scored else update_current_trace(retrieval_context=["a hit"])

    def answer(text):
        (thread := threading.Thread(target=search)).start()
        thread.join()
        return "Done."

    assert "belongs to no case" in run_one(answer).metrics_data[0].error


def test_a_spans_own_metrics_see_the_steps_within_it_and_no_others():
    judge = FakeJudge()
    inside, outside = observe(name="inside")(lambda: 1), observe(name="outside")(lambda: 2)

    @observe(metrics=[StepEfficiencyMetric(model=judge)])
    def agent(text):
        return str(inside())

    assert run_one(lambda text: outside() and agent(text)).success
    assert judge.questions[0].items == ["Step 2: inside"]
