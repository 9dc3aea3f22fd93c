"""Agents written by hand: observed functions, and a tool loop that returns its messages."""

import random

import pytest

from adjudge import InputError, evaluate
from adjudge.dataset import ConversationalGolden, Golden, load_cases, save_cases, to_case
from adjudge.metrics import PIILeakageMetric, ToolCorrectnessMetric, ToolPermissionMetric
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
        "find(id=A 1, n=2) | book",
        "[find(id=\u2018A 1\u2019, n=2), book]",
        "find (id=“A 1”, n=2),\r\n  book",
    ],
)
def test_calls_may_be_typed_as_code(cell):
    find = ToolCall("find", input_parameters={"id": "A 1", "n": 2})
    assert to_tool_calls(cell) == [find, ToolCall("book")]


def test_bare_words_in_a_typed_call_are_text_or_json_constants():
    [call] = to_tool_calls("get-trip(from=Oslo, on=2024-10-11, id=007, fast=false, via=null)")
    wanted = {"from": "Oslo", "on": "2024-10-11", "id": "007", "fast": False, "via": None}
    assert (call.name, call.input_parameters) == ("get-trip", wanted)
    assert to_tool_calls("None") == []
    assert to_tool_calls("Search (web)") == [ToolCall("Search (web)")]


def test_printed_arguments_read_back_the_same():
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("a ,;|=:()[]{}'\"“”\\\n", k=rng.randrange(8)))
        value = rng.choice([text, [text, True, None], {text: rng.uniform(-1e20, 1e20)}])
        assert to_tool_calls(f"f(x={value!r})") == [ToolCall("f", input_parameters={"x": value})]


@pytest.mark.parametrize(
    "cell",
    [
        *("book('Milo')", "book(Milo)", "book(pet='Milo'", "book pet=Milo", "book(pet=...)"),
        *('book: {"pet": "Milo"}', "book(a=O'Brien, b=D'Arcy)", "find then book(pet=Milo)"),
    ],
)
def test_a_typed_call_that_is_unclear_is_refused_with_its_place(cell):
    with pytest.raises(InputError, match=r"row 2, column 'expected_tools'.*book\(pet='Milo', "):
        to_case({"input": "Book.", "expected_tools": cell}, place="row 2")


@pytest.mark.parametrize("params", [None, ["input_parameters"]])
@pytest.mark.parametrize(
    ("given", "expected", "passes"),
    [
        ({}, {}, True),
        ({}, {"urgent": False}, True),
        ({}, {"urgent": True}, False),
        ({"urgent": True}, {"urgent": False}, False),
    ],
)
def test_an_argument_left_at_its_default_has_that_value(params, given, expected, passes, tmp_path):
    @observe(type="tool")
    def reserve(pet, urgent=False, api_key="sk-default-0123456789"):
        return "booked"

    calls = [ToolCall("reserve", input_parameters={"pet": "Milo", **expected})]
    metrics = [ToolCorrectnessMetric(evaluation_params=params)]
    chat = ConversationalGolden(user_turns=["Book."], expected_tools=calls)
    for golden in (chat, Golden("Book.", expected_tools=calls)):
        result = result_of(lambda text: reserve("Milo", **given), metrics, golden)
        assert result.status == "scored"
        assert result.success is passes and "sk-default" not in repr(result)
    save_cases([result.test_case], tmp_path / "cases.csv")
    assert evaluate(tmp_path / "cases.csv", metrics).test_results[0].success is passes


def test_a_name_will_do_for_an_expected_call():
    assert Golden("When?", expected_tools=["find"]).expected_tools == [ToolCall("find")]


def test_an_observed_model_call_keeps_its_words_before_a_tool_call():
    @observe(type="llm")
    def model():
        update_current_span(output=LEAK, tools_called=[ToolCall("find")])

    assert not result_of(lambda text: model() or "At nine.", ["pii-patterns"]).success
