import random

import pytest

from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn
from adjudge.transcript import (
    case_from_trace,
    exchange_fields,
    find_messages,
    from_sdk_span,
    read_messages,
    to_turns,
    transcript_of,
)


def test_a_conversation_s_turns_and_calls_have_ids_that_evidence_shares():
    calls = [ToolCall("find"), ToolCall("book", error="Full")]
    turns = [Turn("user", "q"), Turn("assistant", "a", ["c"], calls)] * 2
    told = transcript_of(ConversationalTestCase(turns, chatbot_role="A guide."))
    assert [(turn.number, turn.id) for turn in told.turns][-1] == (4, "turns.3")
    last = told.steps[-1]
    assert (last.number, last.id, last.error) == (4, "turns.3.tools_called.1", "Full")
    assert all(each.passage("text").id == each.id for each in (*told.turns, *told.steps))
    assert (told.system_prompt, told.answer, told.retrieval_context) == ("A guide.", "a", ["c"] * 2)


def test_steps_go_by_start_under_their_parents_and_history_is_not_judged():
    spans = [
        Span(id="t", parent_id="a", name="find", kind="tool", start=3),
        Span(id="m", parent_id="a", name="model", kind="llm", start=2),
        Span(id="a", parent_id="c", name="agent", start=1),
        Span(id="j", parent_id="c", name="Bias", kind="metric", start=4),
        Span(id="c", name="case 0", kind="case"),
    ]
    earlier = [Turn("assistant", "Hi", tools_called=[ToolCall("greet")])]
    calls = [ToolCall("untraced"), ToolCall("find")]
    told = transcript_of(LLMTestCase("q", "a", tools_called=calls, history=earlier), spans)
    assert [turn.id for turn in told.turns] == ["history.0", "input", "actual_output"]
    assert [(s.number, s.id, s.parent, s.leaf, s.call_id) for s in told.steps] == [
        (2, "trace.2", None, False, None),
        (3, "trace.1", 2, True, None),
        (4, "trace.0", 2, True, "tools_called.1"),
        (5, "tools_called.0", None, True, "tools_called.0"),
    ]
    assert told.tools_called == calls


def test_every_span_is_one_step_whatever_its_parent():
    rng = random.Random(0)
    for _ in range(200):
        spans = [Span(id=str(n), parent_id=str(rng.randrange(9)), name="s") for n in range(8)]
        steps = transcript_of(LLMTestCase("q", trace=spans)).steps
        assert sorted(step.index for step in steps) == list(range(8))


N = {"n": 1}
SHAPES = {
    "ragas": [
        {"type": "human", "content": "q", "metadata": None},
        {"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": N}]},
        {"type": "tool", "content": "r"},
        {"type": "ai", "content": "a", "tool_calls": None},
    ],
    "openai functions": [
        {"role": "user", "content": "q"},
        {"role": "assistant", "function_call": {"name": "f", "arguments": '{"n": 1}'}},
        {"role": "function", "name": "f", "content": "r"},
        {"role": "assistant", "content": "a"},
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": "q"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "f", "args": N}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": "r"}}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "a"}]},
    ],
    "bedrock": [
        {"role": "user", "content": [{"text": "q"}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "1", "name": "f", "input": N}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "r"}]}}],
        },
        {"role": "assistant", "content": [{"text": "a"}]},
    ],
    "anthropic's own tools": [
        ("user", "q"),
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Let me look."},
                {"type": "server_tool_use", "id": "1", "name": "f", "input": N},
                {"type": "web_search_tool_result", "tool_use_id": "1", "content": "r"},
                {"type": "text", "text": "a"},
            ],
        },
    ],
    "responses with mcp": [
        ("user", "q"),
        {"type": "mcp_call", "id": "1", "name": "f", "arguments": '{"n": 1}', "output": "r"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_messages_reads_the_same(shape):
    call = ToolCall("f", output="r", input_parameters=N)
    expected = {"input": "q", "actual_output": "a", "tools_called": [call]}
    if shape == "anthropic's own tools":
        expected["interim_outputs"] = ["Let me look."]
    assert exchange_fields(find_messages(SHAPES[shape])) == expected


def test_a_failed_or_garbled_call_is_kept():
    use = {"type": "tool_use", "id": "1", "name": "f", "input": "{oops"}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "Bad JSON", "is_error": True}
    again = {"type": "text", "text": "Well?"}
    turns = to_turns(read_messages([("assistant", [use]), ("user", [result, again])]))
    call = ToolCall("f", input_parameters={"input": "{oops"}, error="Bad JSON")
    assert turns == [Turn("assistant", "", tools_called=[call]), Turn("user", "Well?")]


def test_hosted_file_search_gives_the_context():
    search = {"type": "file_search_call", "id": "1", "queries": ["q"], "results": [{"text": "c"}]}
    fields = exchange_fields(find_messages([("user", "q"), search, ("assistant", "a")]))
    assert (fields["retrieval_context"], fields["tools_called"][0].name) == (["c"], "file_search")


def mangled(value, rng):
    if rng.random() < 0.06:
        return rng.choice([None, 3, "", "x", [], {}, [[]], [None], {"type": 1}, True])
    if isinstance(value, dict):
        return {key: mangled(item, rng) for key, item in value.items() if rng.random() > 0.04}
    return [mangled(item, rng) for item in value] if isinstance(value, list | tuple) else value


def test_mangled_messages_are_read_or_refused():
    rng, outcomes = random.Random(0), set()
    for _ in range(2000):
        try:
            turns = to_turns(read_messages(mangled(rng.choice([*SHAPES.values()]), rng)))
            outcomes.add(all(isinstance(turn.content, str) for turn in turns))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_the_sdk_s_own_spans_become_a_case():
    sdk = pytest.importorskip("opentelemetry.sdk.trace")
    tracer = sdk.TracerProvider().get_tracer("app")
    asked = {"openinference.span.kind": "AGENT", "input.value": "q", "output.value": "a"}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": '{"n": 1}'}
    with tracer.start_as_current_span("agent", attributes=asked) as root:
        opened = tracer.start_as_current_span("execute_tool f", attributes=tool)
        with pytest.raises(KeyError), opened as child:
            raise KeyError("n")
    case = case_from_trace([from_sdk_span(child), from_sdk_span(root)])
    assert (case.input, case.actual_output) == ("q", "a")
    assert case.tools_called == [ToolCall("f", input_parameters=N, error="KeyError: 'n'")]
