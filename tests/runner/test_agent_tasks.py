"""Agents written by hand: observed functions, and a tool loop that returns its messages."""

import pytest

from adjudge import evaluate
from adjudge.dataset import ConversationalGolden, Golden, load_cases, save_cases, to_case
from adjudge.metrics import PIILeakageMetric, ToolPermissionMetric
from adjudge.models import ScriptedModel
from adjudge.test_case import ToolCall
from adjudge.tracing import observe, update_current_span
from adjudge.transcript import to_tool_calls

LEAK = "Your card is 4111 1111 1111 1111."
CALL = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": "When?"},
    {"role": "assistant", "content": LEAK, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "9"},
    {"role": "assistant", "content": "At nine."},
]
NO_REFUNDS = ToolPermissionMetric(denied_tools=["refund"])


def result_of(task, metrics, golden=None, **options):
    return evaluate([golden or Golden("When?")], metrics, task=task, **options).test_results[0]


def test_words_before_a_tool_call_are_screened_and_are_not_the_answer(tmp_path):
    golden = Golden("When?", expected_output="At nine.", checks=["not-contains: card"])
    judged = PIILeakageMetric(model=ScriptedModel(["leaks", "clean"]))
    page = tmp_path / "report.html"
    result = result_of(
        lambda text: MESSAGES, ["exact-match", "pii-patterns", judged], golden, output=[page]
    )
    assert [data.success for data in result.metrics_data] == [True, False, False, False]
    assert {data.offending[0].id for data in result.metrics_data[1:3]} == {"interim_outputs.0"}
    assert "Said first" in page.read_text(encoding="utf-8")
    assert result_of(lambda text: "At nine.", ["pii-patterns"], result.test_case).success


def test_they_are_part_of_the_reply_in_a_conversation():
    golden = ConversationalGolden(user_turns=["When?"])
    result = result_of(lambda messages: MESSAGES, ["pii-patterns"], golden)
    assert (result.success, result.turns[1].content) == (False, f"{LEAK}\n\nAt nine.")


@pytest.mark.parametrize("name", ["cases.csv", "cases.jsonl"])
def test_they_are_read_from_a_row_and_saved(name, tmp_path):
    case = to_case({"input": "When?", "output": MESSAGES[1:]})
    assert (case.interim_outputs, case.actual_output) == ([LEAK], "At nine.")
    save_cases([case], tmp_path / name)
    assert load_cases(tmp_path / name) == [case]


def test_a_denied_function_fails_though_it_is_not_observed_as_a_tool():
    find, refund = observe(name="find", type="tool")(lambda: 9), observe(name="refund")(lambda: 1)
    [data] = result_of(lambda text: [find(), refund()], [NO_REFUNDS]).metrics_data
    assert [item.text for item in data.offending] == ["Step 2: refund"]


def test_an_agent_that_lists_its_observed_tools_can_be_shown_to_call_none():
    observe(name="find", type="tool")(lambda: 9)

    def check(tools):
        agent = observe(type="agent", available_tools=tools)(lambda text: "Hello!")
        return result_of(agent, [NO_REFUNDS]).metrics_data[0]

    assert check(["find"]).score == 1
    for unsure in (None, ["find", "never_observed"]):
        assert "available_tools" in check(unsure).error


def test_a_tools_keyword_arguments_are_recorded_by_name():
    find = observe(name="find", type="tool")(lambda **query: "9")
    golden = Golden("When?", expected_tools=[ToolCall("find", input_parameters={"id": 1})])
    assert result_of(lambda text: find(id=1), ["tool-correctness"], golden).success


@pytest.mark.parametrize(
    "cell",
    [
        'find(id="A 1", n=2), book',
        "find(id='A 1',n=2)\nbook",
        'find({"id": "A 1", "n": 2}); book',
        ['find(id="A 1", n=2)', "book"],
    ],
)
def test_calls_may_be_typed_as_code(cell):
    find = ToolCall("find", input_parameters={"id": "A 1", "n": 2})
    assert to_tool_calls(cell) == [find, ToolCall("book")]


def test_a_name_will_do_for_an_expected_call():
    assert Golden("When?", expected_tools=["find"]).expected_tools == [ToolCall("find")]


def test_an_observed_model_call_keeps_its_words_before_a_tool_call():
    @observe(type="llm")
    def model():
        update_current_span(output=LEAK, tools_called=[ToolCall("find")])

    assert not result_of(lambda text: model() or "At nine.", ["pii-patterns"]).success
