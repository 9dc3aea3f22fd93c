"""Spans of OpenTelemetry instrumentation, and frameworks' own results, under `task=`."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from fakes import FakeJudge
from opentelemetry import context, trace
from opentelemetry.sdk import trace as sdk

from adjudge import InputError, JudgeError, evaluate
from adjudge.dataset import EvaluationDataset, Golden
from adjudge.metrics import (
    StepEfficiencyMetric,
    ToolCorrectnessMetric,
    ToolPermissionMetric,
    ToxicityMetric,
)
from adjudge.metrics.function import FunctionMetric
from adjudge.models import OpenAIModel, ScriptedModel
from adjudge.spans import MAX_SPANS
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn
from adjudge.tracing import configure, next_agent_span, observe
from adjudge.transcript import transcript_of

ANY = FunctionMetric(lambda case: 1, "any", ())
TRACER = trace.get_tracer("framework")  # With no provider, as the tests never set one.


def run_one(task, *metrics, golden=None):
    return evaluate([golden or Golden("q")], metrics or [ANY], task=task).test_results[0]


def tool_span(name, result="found", tracer=TRACER, **arguments):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }
    return tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes)


def agent_span():
    texts = {"input.value": "Asked.", "output.value": "Answered."}
    attributes = {"openinference.span.kind": "AGENT", **texts}
    return TRACER.start_as_current_span("clerk", attributes=attributes)


def outline(result):
    return [(step.depth, step.name) for step in transcript_of(result.test_case, result.spans).steps]


@pytest.mark.parametrize("name", ["langgraph", "pydantic_ai", "openai_agents", "llama_index"])
def test_a_real_agents_repeated_call_reaches_the_judge(name):
    program = Path(__file__).with_name("agent_programs.py")
    printed = subprocess.check_output([sys.executable, program, name], text=True)
    runs = json.loads(printed.splitlines()[-1])
    assert list(runs) == ["result", "spans", "both", "observed"]
    for way, results in runs.items():
        for order, seen in zip(["A1", "B2"], results, strict=True):
            assert seen["answer"] == f"{order} has shipped."
            assert seen["calls"] == [["lookup_order", {"order": order}, "shipped"]] * 2
            assert seen["score"] == 0.5
            if way != "result":
                assert (seen["tool_spans"], seen["system_prompt"]) == (2, "You track orders.")


def test_an_entry_point_alone_gets_no_score_and_does_not_pass():
    run = evaluate(
        [Golden("q")], [StepEfficiencyMetric(model=FakeJudge())], task=observe(str.upper)
    )
    [result] = run.test_results[0].metrics_data
    assert (result.score, result.calls, run.success) == (None, 0, False)


def test_nothing_stays_wrapped_and_no_provider_is_set():
    def methods():
        proxy = trace.ProxyTracer
        return sdk.Span.start, proxy.start_span, proxy.start_as_current_span, pool.submit

    pool = ThreadPoolExecutor
    before = methods()
    assert run_one(lambda text: str(TRACER.start_span("x").is_recording())).actual_output == "True"
    assert run_one(lambda text: 1 / 0).status == "error"
    assert methods() == before
    assert not TRACER.start_span("x").is_recording()


def test_concurrent_cases_keep_their_own_spans_and_the_program_still_gets_them(provider):
    tracer = provider.get_tracer("framework")

    async def app(text):
        with tool_span(f"find{text}", tracer=tracer):
            await asyncio.sleep(0.01)
        return text

    with tracer.start_as_current_span("around the run"):
        run = evaluate([Golden(str(n)) for n in range(20)], [ANY], task=app)
    for result in run.test_results:
        assert [call.name for call in result.tools_called] == [f"find{result.input}"]
    assert len(provider.spans()) == 21


def test_observed_calls_and_a_frameworks_spans_make_one_tree_with_each_call_once():
    @observe(type="tool")
    def find(city):
        return "found"

    @observe(type="agent")
    def app(text):
        with agent_span(), tool_span("find", city="Oslo"):
            return find("Oslo")

    result = run_one(app)
    assert outline(result) == [(0, "app"), (1, "clerk"), (2, "find"), (3, "find")]
    assert result.tools_called == [ToolCall("find", None, None, "found", {"city": "Oslo"})]


def test_a_thread_with_only_opentelemetrys_context_stays_with_its_case(provider):
    tracer = provider.get_tracer("framework")

    def work(parent):
        context.attach(parent)
        with tool_span("find", tracer=tracer):
            pass

    def app(text):
        with tracer.start_as_current_span("outer"):
            thread = threading.Thread(target=work, args=[context.get_current()])
            thread.start()
            thread.join()
        return text

    assert outline(run_one(app)) == [(0, "outer"), (1, "find")]


def test_observed_tools_and_retrievers_fill_the_case_whole():
    chunks = [letter * 9000 for letter in "ab"]

    @observe(type="tool")
    def lookup_order(order_id):
        return {"status": "shipped"}

    @observe(type="retriever")
    def search(query):
        return chunks

    golden = Golden("q", expected_tools=[ToolCall("lookup_order", input={"order_id": "A1"})])
    metric = ToolCorrectnessMetric(evaluation_params=["input_parameters"])
    result = run_one(lambda text: str(search(text) and lookup_order("A1")), metric, golden=golden)
    assert result.metrics_data[0].score == 1
    assert result.retrieval_context == chunks
    assert max(len(span.output or "") for span in result.spans) == 10_001


def test_calls_that_may_have_gone_unrecorded_never_pass_as_permitted():
    def long(text):
        for n in range(MAX_SPANS + 1):
            with tool_span("delete" if n == MAX_SPANS else "find"):
                pass
        return text

    for task in (long, observe(type="llm")(str.upper)):
        [result] = run_one(task, ToolPermissionMetric(denied_tools=["delete"])).metrics_data
        assert "needs `tools_called`" in result.error


def test_keys_in_a_frameworks_spans_never_reach_the_judge():
    def app(text):
        with tool_span("fetch", "Sent with sk-" + "a1B2" * 6, api_key="canary-1234567"):
            return text

    judge = ScriptedModel()
    run_one(app, StepEfficiencyMetric(model=judge))
    assert "fetch" in judge.prompts[0]
    assert "canary" not in judge.prompts[0] and "a1B2" not in judge.prompts[0]


def test_a_failed_task_keeps_its_spans():
    def app(text):
        with tool_span("find"):
            raise ValueError("No such order.")

    [step] = transcript_of((result := run_one(app)).test_case, result.spans).steps
    assert (result.status, step.error) == ("error", "ValueError: No such order.")


def test_a_loop_over_goldens_needs_no_observe_and_can_score_a_frameworks_span():
    seen = []
    spy = FunctionMetric(lambda case: seen.append(case) or 1, "spy", ())
    dataset = EvaluationDataset(goldens=[Golden("q")])
    for _ in dataset.evals_iterator(metrics=[ANY]):
        with next_agent_span(metrics=[spy]), agent_span(), tool_span("find"):
            pass
    [result], [case] = dataset.result.test_results, seen
    assert (result.actual_output, result.result_of("clerk: spy").score) == ("Answered.", 1)
    assert (case.input, case.actual_output) == ("Asked.", "Answered.")
    assert [call.name for call in case.tools_called] == ["find"]


def test_langchains_messages_and_tool_calls_may_be_returned():
    from langchain_core.messages import AIMessage

    message = AIMessage("Looking.", tool_calls=[{"name": "find", "args": {"n": 1}, "id": "c"}])
    for reply in (message, {"actual_output": "Looking.", "tools_called": message.tool_calls}):
        result = run_one(lambda text, reply=reply: reply)
        assert result.actual_output == "Looking."
        assert result.tools_called == [ToolCall("find", input_parameters={"n": 1})]
    assert run_one(lambda text: {"actual_output": AIMessage("Hi.")}).actual_output == "Hi."


def test_structured_output_is_the_answer_and_no_tool_call():
    from pydantic_ai import Agent

    @dataclass
    class Order:
        number: int

    seen = []
    spy = FunctionMetric(lambda case: seen.append(case.actual_output) or 1, "spy", ())
    result = run_one(observe(metrics=[spy])(Agent("test", output_type=Order).run))
    assert (result.actual_output, result.tools_called) == ('{"number": 0}', [])
    assert seen == ['{"number": 0}']


def test_a_query_engines_response_gives_its_sources():
    from llama_index.core.base.response.schema import Response
    from llama_index.core.schema import NodeWithScore, TextNode

    node = NodeWithScore(node=TextNode(text="We open at nine.", id_="hours"))
    result = run_one(lambda text: Response("At nine.", [node]))
    assert (result.actual_output, result.retrieved_ids) == ("At nine.", ["hours"])
    assert result.retrieval_context == ["We open at nine."]
    assert run_one(lambda text: Response(None)).actual_output == ""


def test_a_users_own_record_stays_json_even_if_it_looks_like_a_message():
    @dataclass
    class Draft:
        role: str
        content: str

    assert json.loads(run_one(lambda text: Draft("assistant", "Hi.")).actual_output)["role"]


def test_a_span_that_runs_many_times_is_one_metric_that_points_at_each_step():
    even = FunctionMetric(lambda case: int(case.actual_output) % 2 == 0, "even", ())

    @observe(type="tool", metrics=[even, ToxicityMetric(model=FakeJudge())])
    def echo(text):
        return text

    @observe
    def app(text):
        return [echo(str(n)) for n in range(int(text))][-1]

    run = evaluate([Golden("1"), Golden("25")], task=app)
    assert {name: one.mean for name, one in run.summary.items()} == {
        "echo: even": 0.5,
        "echo: Toxicity": 1,
    }
    result = run.test_results[1]
    steps = transcript_of(result.test_case, result.spans).steps[1:]
    scored, judged = result.metrics_data
    assert [(one["id"], one["score"]) for one in scored.details["steps"]] == [
        (step.id, int(step.output) % 2 == 0) for step in steps
    ]
    assert [item.id for item in scored.offending] == [step.id for step in steps[1::2]]
    assert (judged.calls, judged.reason[:33]) == (25, "25 of 25 calls passed. Step 2: 1 ")


def test_judge_spans_and_scores_follow_the_genai_conventions(provider, standin):
    configure(tracer_provider=provider)
    case = LLMTestCase("q", "PRIVATE words.")
    model = OpenAIModel("gpt-6-luna", base_url=standin.base_url, api_key="none")
    evaluate([case], [ToxicityMetric(model=model)], cache=False)
    judge, metric = provider.spans()["check"].attributes, provider.spans()["Toxicity"]
    assert (judge["gen_ai.operation.name"], judge["gen_ai.provider.name"]) == ("chat", "openai")
    [event] = metric.events
    assert (event.name, dict(event.attributes)) == (
        "gen_ai.evaluation.result",
        {
            "gen_ai.evaluation.name": "Toxicity",
            "gen_ai.evaluation.score.value": 1,
            "gen_ai.evaluation.score.label": "pass",
        },
    )
    evaluate([case], [ToxicityMetric(model=FakeJudge(JudgeError("down")))])
    assert "gen_ai.provider.name" in provider.spans()["check"].attributes
    assert "gen_ai.evaluation.score.value" not in provider.spans()["Toxicity"].events[0].attributes


def test_sample_rate_drops_whole_traces_but_never_in_a_run(provider):
    configure(tracer_provider=provider)

    @observe(sample_rate=0.5)
    def outer(n):
        with provider.get_tracer("framework").start_as_current_span(f"framework {n}"):
            return observe(name=f"inner {n}")(abs)(n)

    for n in range(200):
        outer(n)
    kept = [name.split() for name in provider.spans() if name != "outer"]
    inner, framework = ({n for name, n in kept if name == kind} for kind in ("inner", "framework"))
    assert inner == framework and 50 < len(inner) < 150
    assert outline(run_one(observe(name="never", sample_rate=0)(str.upper))) == [(0, "never")]
    with pytest.raises(InputError, match="sample_rate"):
        observe(sample_rate=10)


def test_a_played_conversation_gets_each_turns_calls_and_the_traced_system_prompt():
    def bot(text):
        asked = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(asked)}
        with TRACER.start_as_current_span("chat", attributes=attributes), tool_span(text):
            return "Done."

    script = ConversationalTestCase([Turn("user", "find"), Turn("user", "book")])
    result = run_one(bot, ToolPermissionMetric(denied_tools=["book"]), golden=script)
    assert [item.id for item in result.metrics_data[0].offending] == ["turns.3.tools_called.0"]
    assert result.system_prompt == "Be brief."
