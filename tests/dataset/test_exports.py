"""Rows as other tools write them, and cells as Python and spreadsheets print them."""

import datetime
from pathlib import Path

import pytest

from adjudge.dataset import load_cases, save_cases, to_case
from adjudge.errors import InputError
from adjudge.metrics import ToolCorrectnessMetric
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn

EXPORTS = Path(__file__).with_name("exports")
ASKED, SAID = "When does the pool open?", "The pool opens at 7."


def fields(case):
    return {name: value for name, value in vars(case).items() if value and name != "metadata"}


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "azure_agent.jsonl": LLMTestCase(
            ASKED,
            SAID,
            tools_called=[ToolCall("hours", None, None, '{"opens": 7}', {"place": "pool"})],
            system_prompt="You help swimmers.",
        ),
        "azure_conversation.jsonl": ConversationalTestCase(
            [Turn("user", ASKED), Turn("assistant", "At 7.", [SAID])]
        ),
        "bedrock.jsonl": LLMTestCase(ASKED, "It opens at 7.", "At 7."),
        "deepeval_bars.csv": LLMTestCase(
            ASKED, "At 7.", SAID, None, ["Parking costs 2 euros.", "Towels are for hire.", SAID]
        ),
        "listed_ideal.jsonl": LLMTestCase("Is the depot in Leeds?", "Yes", ["Yes", "yes"]),
        "listed_reference.csv": LLMTestCase("Where is the depot?", *["The depot is in Leeds."] * 2),
        "mlflow_table.json": LLMTestCase(ASKED, "It opens at 7.", "At 7."),
        "promptfoo_expected.csv": LLMTestCase(
            "Say hello in French", "Bonjour", checks=["icontains:bonjour"]
        ),
        "trailing_space.csv": LLMTestCase("hi", "Hello", tags=["web", "chat"]),
    }.items(),
)
def test_an_export_loads_as_its_author_meant(name, expected):
    [case] = load_cases(EXPORTS / name)
    assert fields(case) == fields(expected)
    assert case.metadata is None


def test_a_wrong_argument_under_kwargs_counts():
    metric = ToolCorrectnessMetric(evaluation_params=["input_parameters"])
    assert [metric.measure(case) for case in load_cases(EXPORTS / "tool_kwargs.jsonl")] == [1, 0]


def text(words):
    return {"content": [{"text": words}]}


PASSAGES = {"retrievalResults": [{"content": {"text": chunk}} for chunk in "cd"]}
BEDROCK_TURN = {"prompt": text("q"), "referenceResponses": [text("e")]}
BEDROCK_OUTPUT = {"output": {"text": "a", "retrievedPassages": PASSAGES}}
USER, REPLY = {"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}
QAE, QAEC = LLMTestCase("q", "a", "e"), LLMTestCase("q", "a", "e", None, ["c", "d"])


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"conversationTurns": [BEDROCK_TURN | BEDROCK_OUTPUT]}, QAEC),
        ({"conversationTurns": [{"inputRecord": BEDROCK_TURN} | BEDROCK_OUTPUT]}, QAEC),
        (
            {
                "inputRecord": {"prompt": "q", "referenceResponse": "e"},
                "modelResponses": [{"response": "a"}],
            },
            QAE,
        ),
        (
            {
                "inputs": {"question": "q", "user": "7"},
                "outputs": {"response": "a"},
                "expectations": {"expected_response": "e"},
            },
            QAE,
        ),
        (
            {"inputs.query": "q", "inputs.response": "a", "inputs.ground_truth": "e"}
            | {"inputs.context": '["c", "d"]', "outputs.relevance.score": 5},
            QAEC,
        ),
        ({"inputs.question": "q", "outputs.answer": "a", "reference.answer": "e"}, QAE),
        (
            {"inputs": {"text": "q"}, "outputs": {"answer": "e"}, "dataset_id": "1"},
            LLMTestCase("q", expected_output="e"),
        ),
        (
            {"request": {"messages": [USER]}, "response": {"choices": [{"message": REPLY}]}},
            LLMTestCase("q", "a"),
        ),
        (
            {"query": "q", "__expected1": "is-json", "__expected2": None, "__expected3": "Oslo"},
            LLMTestCase("q", checks=["is-json", "Oslo"]),
        ),
        (
            {
                "Input": "q",
                "Actual Output": "a",
                "Expected Output": "e",
                "Retrieval Context": "c|d",
            },
            QAEC,
        ),
        ({"input": "q", "output": [REPLY | {"content": [{"type": "text"}]}]}, LLMTestCase("q", "")),
        ({"query": "q", "__expected": ""}, LLMTestCase("q")),
        (
            {"vars": {"topic": "q"}, "assert": [{"type": "contains-any", "value": ["x", "y"]}]},
            LLMTestCase("q", checks=['contains-any: ["x", "y"]']),
        ),
        (
            {
                "vars": {"topic": "q"},
                "assert": [{"type": "rouge-n", "value": "x", "threshold": 0.8}],
            },
            LLMTestCase("q", checks=["rouge-n(0.8): x"]),
        ),
        ({"input": "q", "checks": "is-json\n\nOslo"}, LLMTestCase("q", checks=["is-json", "Oslo"])),
        (
            {"id": 1, "language": "French", "text": "Hi", "__expected": "Salut\ntoi"},
            LLMTestCase("language: French\ntext: Hi", checks=["Salut\ntoi"]),
        ),
        ({"text": "Hi", "__expected": None}, LLMTestCase("text: Hi")),
        (
            {"input": [USER, REPLY, USER], "output": "b"},
            LLMTestCase("q", "b", history=[Turn("user", "q"), Turn("assistant", "a")]),
        ),
        (
            {
                "input": str([USER]),
                "output": str([USER, REPLY]),
                "expected": REPLY | {"content": "e"},
            },
            QAE,
        ),
    ],
)
def test_a_known_export_s_row(row, expected):
    assert fields(to_case(row)) == fields(expected)


def test_the_user_s_columns_override_an_export_and_may_be_paths():
    row = {"inputs": {"question": "q", "doc": "c"}, "outputs": "e"}
    case = to_case(row, {"expected_output": "outputs", "retrieval_context": "inputs.doc"})
    assert fields(case) == fields(LLMTestCase("q", None, "e", None, ["c"]))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            {"prompt": "q", "modelResponses": [{"response": "a"}, {"response": "b"}]},
            "`modelResponses.response` in this Bedrock .* holds 2 values",
        ),
        ({"conversationTurns": [BEDROCK_TURN] * 2}, "Bedrock RAG .* holds 2 values"),
        ({"input": [{"role": "system", "content": "s"}], "output": "a"}, "none from the user"),
        ({"input": [USER, REPLY | {"role": "narrator"}]}, "'input': Message 2: A role is"),
        ({"input": "q", "tool_calls": [{"name": "f", "payload": {"n": 1}}]}, "in `payload`"),
        ({"input": "q", "expected_ids": "Refund policy, Price list"}, "one id or several"),
        ({"input": "q", "contexts": "[Document(page_content='a'), Docum"}, "broken or cut"),
        ({"input": "q", "reference": "['The depot is in"}, "broken or cut"),
    ],
)
def test_what_can_t_be_read_for_sure_is_refused_by_name(row, cause):
    with pytest.raises(InputError, match=cause):
        to_case(row)


@pytest.mark.parametrize(
    "cell",
    [
        """["['a', \\"it's\\"]"]""",
        ["['a']", '["it\'s"]'],
        "[Document(metadata={'n': np.float32(0.5), 'at': datetime.date(2024, 1, 1)}, "
        "page_content='a'), Document(page_content=\"it's\")]",
        [{"page_content": "a", "metadata": {}}, {"page_content": "it's"}],
        "[“a”, “it's”]",
        "[‘a’, ‘it's’]",
        "[np.str_('a'), np.str_(\"it's\")]",
        "array(['a', \"it's\"], dtype=object)",
        "[['a' \"it's\"]]",
    ],
)
def test_a_printed_list_is_its_chunks(cell):
    assert to_case({"input": "q", "contexts": cell}).retrieval_context == ["a", "it's"]


@pytest.mark.parametrize(
    "cell", ["| a | b |\n|---|---|\n|1|2|", "Home | About", '["a|b"]', "[print(1)]", "[note]"]
)
def test_some_bars_and_brackets_are_only_text(cell):
    case = to_case({"input": "q", "actual_output": "a", "retrieval_context": cell})
    assert len(case.retrieval_context) == 1


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        ("7.0", ["7"]),
        (7.0, ["7"]),
        ("[7. 12.]", ["7", "12"]),
        ("[np.int64(3), np.float64(4.0)]", ["3", "4"]),
        ("('d1', 'd2')", ["d1", "d2"]),
        ("1.10, v2.0", ["1.10", "v2.0"]),
        ("User Guide.pdf, FAQ.pdf", ["User Guide.pdf", "FAQ.pdf"]),
        ("Refund policy; Price list", ["Refund policy", "Price list"]),
        ("Refund policy, Price list", ["Refund policy", "Price list"]),
        ("Paris, Texas USA", ["Paris, Texas USA"]),
    ],
)
def test_ids_as_they_are_written(cell, ids):
    row = {"input": "q", "retrieved_ids": cell, "expected_ids": "Price list"}
    assert to_case(row).retrieved_ids == ids


@pytest.mark.parametrize(
    ("answer", "cell", "references"),
    [
        ("a", "['x', 'y']", ["x", "y"]),
        ("a", ["x", "", 7], ["x", "7"]),
        ("a", "['x'].sort()", ["['x'].sort()"]),
        ("a", "[1, 2]", ["[1, 2]"]),
        ("a", "[]", [None]),
        ('["x"]', '["x", "y"]', ['["x", "y"]']),
        (["x"], ["x", "y"], ['["x", "y"]']),
    ],
)
def test_a_listed_reference_is_several_unless_the_answer_is_a_list(answer, cell, references):
    case = to_case({"input": "q", "answer": answer, "ground_truth": cell})
    assert (case.expected_outputs or [case.expected_output]) == references


@pytest.mark.parametrize(
    "answer", [{"type": "phone_call"}, {"type": "model", "value": 3}, {"message": "Hi"}]
)
def test_a_structured_answer_is_not_taken_for_a_message(answer):
    assert to_case({"input": "q", "output": answer}) == LLMTestCase("q", answer)


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_text_that_looks_like_a_list_or_a_message_is_saved_as_text(tmp_path, kind):
    cases = [
        LLMTestCase(str([USER]), str(REPLY), '["x"]', None, ["['c']"], retrieved_ids=["1.0"]),
        LLMTestCase("q", "a", ["x", "y"], system_prompt="s", history=[Turn("user", "Hi")]),
        ConversationalTestCase([Turn("user", "q")], system_prompt="s", expected_tools=[]),
    ]
    for case in cases:
        save_cases([case], path := tmp_path / f"a.{kind}")
        assert load_cases(path) == [case]


def test_parquet_reads_like_json(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow.parquet import write_table

    rows = [
        {"question": "q", "contexts": ["c", "d"], "tool_calls": [{"name": "f", "args": {name: 1}}]}
        | {"answer": answer, "day": datetime.date(2024, 3, 1)}
        for name, answer in (("n", "a"), ("m", None))
    ]
    write_table(pyarrow.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    assert load_cases(path) == [to_case(row | {"day": "2024-03-01"}) for row in rows]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="not Parquet"):
        load_cases(path)
