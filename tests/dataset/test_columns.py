import pytest

from adjudge.dataset import to_case
from adjudge.errors import InputError
from adjudge.test_case import LLMTestCase, MLLMImage, ToolCall, Turn


@pytest.mark.parametrize(
    "names",
    [
        ("question", "answer", "ground_truth", "contexts"),
        ("user_input", "response", "reference", "retrieved_contexts"),
        ("Input", "actualOutput", "Expected Output", "RETRIEVAL-CONTEXT"),
        ("post", "output", "normalized claim", "passage"),
    ],
)
def test_the_names_that_people_use_are_fields(names):
    row = dict(zip(names, "qaec", strict=True))
    assert to_case(row) == LLMTestCase("q", "a", "e", retrieval_context=["c"])


def test_a_field_s_own_name_wins_and_two_aliases_are_ambiguous():
    assert to_case({"prompt": "p", "input": "q"}) == LLMTestCase("q", metadata={"prompt": "p"})
    row = {"prompt": "p", "Query": "q"}
    with pytest.raises(InputError, match="'prompt' and 'Query' could each be `input`"):
        to_case(row)
    assert to_case(row, {"input": "query"}) == LLMTestCase("q", metadata={"prompt": "p"})


def test_a_mapping_overrides_the_usual_names():
    row = {"q": "q", "answer": "e", "reference": "r", "chunks": "3", "key": "1"}
    columns = {"input": "q", "expected_output": "answer", "retrieval_context": None, "id": "key"}
    metadata = {"reference": "r", "chunks": "3", "id": "1"}
    assert to_case(row, columns) == LLMTestCase("q", expected_output="e", metadata=metadata)
    with pytest.raises(InputError, match="'q' is not a field"):
        to_case(row, {"q": "input"})


def test_a_lone_context_is_also_the_retrieved_chunks():
    def contexts(**row):
        case = to_case({"input": "q", **row})
        return case.context, case.retrieval_context

    assert contexts(Context="c") == (["c"], ["c"])
    assert contexts(context="c", contexts="r") == (["c"], ["r"])
    assert contexts(context="c", retrieval_context=None) == (["c"], None)
    assert contexts(reference_contexts="c") == (["c"], None)


def test_other_columns_are_metadata():
    row = {"input": "q", "ID": "007", "Label": 0, "Topic": "N/A", "metadata": '{"k": [1]}'}
    metadata = {"id": "007", "label": 0, "Topic": "N/A", "k": [1], "trace": "see log"}
    assert to_case(row | {"trace": "see log", "none": None}).metadata == metadata


@pytest.mark.parametrize(
    ("cell", "chunks"),
    [
        ("['a', 'b']", ["a", "b"]),
        ("['a'\n \"it's\" 'c\\nd']", ["a", "it's", "c\nd"]),
        ('["\\ud83d\\ude00"]', ["😀"]),
        ("[]", []),
        ("", None),
        ("a | b; c, d", ["a | b; c, d"]),
        ("[1] Smith says so [2]", ["[1] Smith says so [2]"]),
        ('{"city": "Oslo"}', ['{"city": "Oslo"}']),
    ],
)
def test_list_cells(cell, chunks):
    assert to_case({"input": "q", "contexts": cell}).retrieval_context == chunks


@pytest.mark.parametrize("cell", ["[7, 12]", "[ 7 12]", "7, 12", "7;12", [7, 12]])
def test_document_ids(cell):
    case = to_case({"input": "q", "retrieved_doc_ids": cell, "relevant_ids": "Paris, Texas USA"})
    assert (case.retrieved_ids, case.expected_ids) == (["7", "12"], ["Paris, Texas USA"])


def test_a_list_that_pandas_cut_short_is_refused():
    for cell in ("['a' ... 'z']", "['a', ..., 'z']"):
        with pytest.raises(InputError, match="column 'contexts'"):
            to_case({"input": "q", "contexts": cell})


CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"n": 1}'}}


@pytest.mark.parametrize(
    ("cell", "calls"),
    [
        ("find, book", [ToolCall("find"), ToolCall("book")]),
        ([CALL], [ToolCall("find", input_parameters={"n": 1})]),
        ("[{'name': 'f', 'inputParameters': {}, 'output': 2}]", [ToolCall("f", None, None, 2, {})]),
    ],
)
def test_tool_calls(cell, calls):
    case = to_case({"input": "q", "tools_called": cell, "expected_tools": cell})
    assert case.tools_called == case.expected_tools == calls


def test_openai_messages_fold_into_turns():
    parts = [{"type": "text", "text": "Where?"}, {"type": "image_url", "image_url": {"url": "x"}}]
    messages = [
        {"role": "system", "content": "Be a guide."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [CALL, CALL | {"id": "2"}]},
        {"role": "tool", "tool_call_id": "2", "content": "two"},
        {"role": "tool", "tool_call_id": "1", "content": "one"},
        {"role": "assistant", "content": "Oslo."},
        {"role": "User", "content": "Thanks"},
    ]
    case = to_case({"messages": messages, "response": "Welcome", "id": 1})
    calls = [ToolCall("find", output=out, input_parameters={"n": 1}) for out in ("one", "two")]
    assert (case.chatbot_role, case.metadata) == ("Be a guide.", {"id": 1})
    assert case.turns == [
        Turn("user", "Where?\n[image_url]"),
        Turn("assistant", "Oslo.", tools_called=calls),
        Turn("user", "Thanks"),
        Turn("assistant", "Welcome"),
    ]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "narrator", "content": "x"}, "role is"),
        ({"role": "user", "text": "x"}, "needs `content`"),
        ({"role": "tool", "tool_call_id": "9"}, "matches no earlier call"),
        ({"role": "assistant", "tool_calls": [{"name": "f", "arguments": "{oops"}]}, "object"),
        ("Hello", "object"),
    ],
)
def test_a_bad_message_is_named(message, cause):
    with pytest.raises(InputError, match=f"here, column 'turns': Message 1: .*{cause}"):
        to_case({"turns": [message]}, place="here")


def test_a_row_brings_no_images():
    image = MLLMImage(url="https://example.com/a.png")
    case = to_case({"input": f"{image}", "images": [{"url": "a.png", "local": True}]})
    assert case.images == []
