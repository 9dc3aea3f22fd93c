"""Files of traces and message lists. `traces/record.py` made them with the real libraries."""

import base64
import csv
import json
import random
import tracemalloc
from pathlib import Path

import pytest

from adjudge import evaluate
from adjudge.dataset import CaseFile, load_cases, save_cases
from adjudge.errors import InputError
from adjudge.metrics import PatternMatchMetric
from adjudge.transcript import transcript_of

TRACES = Path(__file__).with_name("traces")
CHUNKS = ["The pool is heated.", "Towels are for hire."]
CALLS = [("search", {"query": "pool"}, " ".join(CHUNKS)), ("hours", {"place": "pool"}, "7 to 21")]


def rows(name):
    return [json.loads(line) for line in (TRACES / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def write(tmp_path):
    def write(rows, name="a.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


def tells_the_story(case):
    told = transcript_of(case)
    assert (case.input, told.system_prompt) == ("When does the pool open?", "You help swimmers.")
    assert [(c.name, c.input_parameters, c.output) for c in told.tools_called] == CALLS
    assert [step.name for step in told.steps if step.call] == ["search", "hours"]
    assert getattr(case, "actual_output", told.answer.split("\n")[-1]) == "The pool opens at 7."


@pytest.mark.parametrize("path", sorted(TRACES.glob("*.jsonl")), ids=lambda path: path.stem)
def test_a_recorded_file_gives_a_case_for_each_trace(path, tmp_path):
    cases = load_cases(path)
    assert len(cases) == (3 if path.stem == "langchain" else 1)
    retrieves = any(word in path.stem for word in ("langgraph", "langfuse", "langsmith"))
    for case in cases:
        tells_the_story(case)
        assert transcript_of(case).retrieval_context == (CHUNKS if retrieves else [])
    save_cases(cases, saved := tmp_path / "saved.jsonl")
    assert load_cases(saved) == cases


def spans_of(request):
    return [s for r in request["resourceSpans"] for c in r["scopeSpans"] for s in c["spans"]]


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def span(id, parent=None, trace=1, error=None, events=(), **attributes):
    def pairs(values):
        return [
            {"key": key, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}}
            for key, v in values.items()
        ]

    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {id}",
        "startTimeUnixNano": str(id * 10**9),
        "endTimeUnixNano": str((id + 1) * 10**9),
        "status": {"code": 2, "message": error} if error else {},
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(values)} for name, values in events],
    }


def chain(id, parent=None, *, input=None, output=None, kind="CHAIN", **options):
    values = {"openinference.span.kind": kind, "input.value": input, "output.value": output}
    return span(id, parent, **options, **{k: v for k, v in values.items() if v is not None})


def test_spans_may_come_in_any_order_twice_and_with_ids_in_hex(write):
    names = ("openinference_langgraph", "genai_pydantic_ai", "openllmetry_langgraph")
    spans = [span for name in names for span in spans_of(rows(name)[0])]
    in_hex = [
        {
            key: base64.b64decode(v).hex().upper() if key.endswith("Id") else v
            for key, v in s.items()
        }
        for s in spans
    ]
    random.Random(0).shuffle(mixed := spans + in_hex)
    cases = {case.id: case for case in load_cases(write(map(request, mixed), "traces.json"))}
    assert cases == {c.id: c for name in names for c in load_cases(TRACES / f"{name}.jsonl")}


def test_the_last_call_to_the_model_alone_shows_the_calls_before_it(write):
    tells_the_story(*load_cases(write([request(spans_of(rows("openinference_openai")[0])[2])])))


def test_older_conventions_put_messages_in_numbered_attributes_or_events(write):
    numbered = {
        "llm.request.type": "chat",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "q",
        "gen_ai.prompt.1.role": "assistant",
        "gen_ai.prompt.1.content": "Which?",
        "gen_ai.prompt.10.role": "user",
        "gen_ai.prompt.10.content": "r",
        "gen_ai.completion.0.content": "a",
        "gen_ai.completion.0.tool_calls.0.name": "f",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"n": 1}',
    }
    events = [("gen_ai.user.message", {"content": "q"}), ("gen_ai.choice", {"message": "a"})]
    path = write([request(span(1, **numbered), span(2, trace=2, events=events))])
    first, second = load_cases(path)
    assert (first.input, first.actual_output, second.input, second.actual_output) == (*"raqa",)
    assert [turn.content for turn in first.history] == ["q", "Which?"]
    assert [(call.name, call.input_parameters) for call in first.tools_called] == [("f", {"n": 1})]


@pytest.mark.parametrize(
    "spans",
    [
        [chain(1, input="q", error="boom"), chain(2, 1, kind="LLM", output="A draft.")],
        [chain(1, input="q", output={"answer": None}), chain(2, 1, kind="LLM", output="A draft.")],
        [span(1, error="500"), chain(2, 1, kind="LLM", input="q", output="A draft.")],
        [chain(1, kind="LLM", input="q", output="A plan."), chain(2, kind="LLM", error="429")],
        [chain(1, input="q"), chain(2, 1, kind="TOOL"), chain(3, 2, kind="LLM", output="Inner.")],
    ],
)
def test_a_run_that_failed_or_gave_nothing_back_has_an_empty_answer(write, spans):
    [case] = load_cases(write([request(*spans)]))
    assert (case.input, case.actual_output) == ("q", "")


def test_the_answer_is_what_the_user_got_and_the_context_what_the_model_got(write):
    spans = [
        chain(1, input={"question": "q", "k": 3}, output={"answer": "a", "sure": True}),
        chain(2, 1, kind="RETRIEVER", output=["c"]),
        chain(3, 2, kind="RETRIEVER", output=["c", "filtered out"]),
        chain(4, 1, kind="LLM", input="A long prompt.", output="A draft."),
    ]
    [case] = load_cases(write([request(*spans)]))
    assert (case.input, case.actual_output, case.retrieval_context) == ("q", "a", ["c"])


def test_other_traffic_is_no_case_and_its_attributes_are_not_kept(write):
    secret = {"http.request.header.authorization": "canary"}
    path = write(
        [request(span(1, **secret), span(2, trace=2, **secret), chain(3, 2, trace=2, input="q"))]
    )
    [case] = load_cases(path)
    assert case.id == f"{2:032x}"
    assert "canary" not in repr(case)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (request(span(1, **{"gen_ai.operation.name": "chat"})), "trace 0+1: No span records"),
        (request({"name": "x"}), "line 1: Not valid OTLP JSON: `traceid` is missing"),
        ({"resourceSpans": [3]}, "Not valid OTLP"),
        (
            {"run_type": "llm", "inputs": {}, "id": "1", "start_time": "noon"},
            "'noon' is not a time",
        ),
    ],
)
def test_a_bad_trace_is_refused_with_its_place(write, row, cause):
    with pytest.raises(InputError, match=cause):
        load_cases(write([row]))


def test_langfuse_s_other_layouts(tmp_path):
    steps = rows("langfuse")
    root = steps[-1]
    trace = {"id": root["traceId"], "timestamp": root["startTime"], "tags": ["web"]}
    trace |= {"input": json.loads(root["input"]), "output": json.loads(root["output"])}
    for data in (
        {"data": steps, "meta": {}},
        {"trace": trace, "observations": steps},
        trace | {"observations": steps},
        {"data": [trace | {"observations": steps}]},
    ):
        (path := tmp_path / "a.json").write_text(json.dumps(data, indent=1))
        [case] = load_cases(path)
        tells_the_story(case)
    with (path := tmp_path / "a.csv").open("w", newline="") as file:
        (writer := csv.DictWriter(file, steps[0] | root)).writeheader()
        writer.writerows(steps)
    tells_the_story(*load_cases(path))


def test_a_trace_without_its_steps_is_read_from_its_result(write):
    root = rows("langsmith")[-1]
    fused = {"id": "1", "timestamp": None, "bookmarked": False, "label": 1}
    fused |= {"input": root["inputs"], "output": root["outputs"]}
    for row in (root, fused):
        [case] = load_cases(write([row]))
        assert case.actual_output == "The pool opens at 7."
        assert [call.name for call in case.tools_called] == ["search", "hours"]
    assert case.metadata["label"] == 1


def test_langsmith_s_runs_may_be_nested(write):
    runs = {run["dotted_order"]: run | {"child_runs": []} for run in rows("langsmith")}
    for order, run in runs.items():
        del run["trace_id"], run["dotted_order"]
        run.pop("parent_run_id", None)
        if parent := runs.get(order.rpartition(".")[0]):
            parent["child_runs"].append(run)
    assert load_cases(write([runs[min(runs)]])) == load_cases(TRACES / "langsmith.jsonl")


def test_a_file_may_be_bare_lists_of_messages(write):
    messages = rows("langchain")[0]["messages"]
    for path, count in ((write([messages], "a.json"), 1), (write([messages] * 2), 2)):
        cases = load_cases(path)
        assert len(cases) == count
        tells_the_story(cases[-1])


def test_a_payload_nested_past_the_limit_stays_text(write):
    deep = '{"input":' * 900 + '"q"' + "}" * 900
    [case] = load_cases(write([request(chain(1, input=deep, output="a"))]))
    assert case.input == deep


def test_traces_are_read_in_flat_memory(write):
    spans = (chain(1, trace=n, input="q" * 4000, output="a") for n in range(1, 1001))
    file = CaseFile(write(map(request, spans)))
    tracemalloc.start()
    count, peak = sum(1 for _ in file), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < 1_500_000  # The file has 4 MB.


def test_a_single_turn_metric_takes_a_conversation_of_one_exchange():
    [talk] = load_cases(TRACES / "anthropic.jsonl")
    metric = PatternMatchMetric(".*opens at 8.*")
    assert metric.measure(talk) == 0
    assert [item.id for item in metric.result.evidence] == ["turns.1"]
    talk.turns *= 2
    with pytest.raises(InputError, match="ConversationalTestCase"):
        metric.measure(talk)


def chat(id, trace, *said):
    texts = dict(zip(("gen_ai.input.messages", "gen_ai.output.messages"), said, strict=False))
    return span(id, trace=trace, **{"gen_ai.operation.name": "chat"}, **texts)


@pytest.mark.parametrize("task", [None, lambda text: "Hello"])
def test_a_trace_without_content_is_an_error_and_the_others_are_scored(write, task):
    path = write([request(chat(1, 1)), request(chat(2, 2, "Hi", "Hello"))])
    metric = PatternMatchMetric("Hello")
    empty, whole = evaluate(path, [metric], task=task, skip_missing=True).test_results
    assert (empty.id, empty.success, whole.success) == (f"{1:032x}", False, True)
    assert "No span records" in empty.metrics_data[0].error
    with pytest.raises(InputError, match="No span records"):
        metric.measure(load_cases(path)[0])


def test_what_a_model_says_with_a_tool_call_is_kept(write):
    asks = [{"role": "assistant", "content": "Looking.", "tool_calls": [{"name": "find"}]}]
    spans = chat(1, 1, "Hi", "a greeting"), chat(2, 1, "Hi", asks), chat(3, 1, "Hi", "Hello")
    [case] = load_cases(write([request(*spans)]))
    assert (case.interim_outputs, case.actual_output) == (["Looking."], "Hello")


def test_every_item_of_a_reply_of_the_responses_api_is_read(write):
    """OpenInference logs the reasoning, the text and each call as a message of its own."""
    items = {
        "0.message.contents.0.message_content.type": "reasoning",
        "0.message.contents.0.message_content.text": "Hmm.",
        "1.message.contents.0.message_content.type": "text",
        "1.message.contents.0.message_content.text": "Looking.",
        "2.message.tool_calls.0.tool_call.function.name": "find",
        "3.message.tool_calls.0.tool_call.function.name": "refund",
    }
    attributes = {f"llm.output_messages.{key}": value for key, value in items.items()}
    attributes |= {"input.value": "Hi", "output.value": {"object": "response"}}
    attributes["openinference.span.kind"] = "LLM"
    [case] = load_cases(write([request(span(1, **attributes))]))
    assert [call.name for call in case.tools_called] == ["find", "refund"]
    assert case.interim_outputs == ["Looking."]


@pytest.mark.parametrize(("flags", "code"), [([], 3), (["--dry-run"], 0)])
def test_the_command_goes_past_a_trace_without_content(write, cli, standin, flags, code):
    path = write([request(chat(1, 1)), request(chat(2, 2, "Hi", "Hello"))])
    judge = ["--model", "local:m", "--base-url", standin.base_url]
    assert cli("run", str(path), *judge, *flags)[0] == code
