from dataclasses import replace
from types import SimpleNamespace

import pytest

from adjudge import InputError
from adjudge._internal.serialize import from_json, to_json
from adjudge._internal.values import MAX_ITEMS, MAX_TEXT
from adjudge.test_case import ConversationalTestCase, LLMTestCase, MLLMImage, ToolCall


def test_one_text_is_one_chunk():
    assert LLMTestCase(input="q", retrieval_context="abc").retrieval_context == ["abc"]


def test_structured_values_become_json_and_nan_is_missing():
    case = LLMTestCase(input=7, actual_output={"a": [None]}, expected_output=float("nan"))
    assert (case.input, case.actual_output, case.expected_output) == ("7", '{"a": [null]}', None)


def test_half_a_surrogate_pair_is_replaced():
    assert LLMTestCase(input="a\ud83d").input == "a\ufffd"


def test_tool_calls_can_be_dicts():
    assert LLMTestCase(input="q", tools_called=[{"name": "a"}]).tools_called == [ToolCall("a")]


@pytest.mark.parametrize(
    "fields",
    [
        {"input": None},
        {"input": object()},
        {"input": "q", "context": b"bytes"},
        {"input": "q", "retrieved_ids": {"a", "b"}},
        {"input": "x" * (MAX_TEXT + 1)},
        {"input": "q", "context": [""] * (MAX_ITEMS + 1)},
        {"input": "q", "tools_called": [{"tool": "a"}]},
    ],
)
def test_bad_fields_are_refused(fields):
    with pytest.raises(InputError):
        LLMTestCase(**fields)


def test_a_conversation_needs_turns():
    with pytest.raises(InputError):
        ConversationalTestCase(turns=[])


def test_only_an_image_object_makes_an_image(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(b"png")
    assert LLMTestCase(input=f"See {path}").images == []
    [image] = LLMTestCase(input=f"See {MLLMImage(url=str(path))}").images
    assert (image.mimeType, image.data()) == ("image/png", "cG5n")


def test_any_metadata_can_be_written_as_json():
    case = LLMTestCase(input="q", metadata={"file": "caf\udce9", "size": float("nan")})
    assert from_json(LLMTestCase, to_json(case)).metadata == {"file": "caf?", "size": None}


def test_metadata_has_deepevals_other_name_too():
    case = LLMTestCase(input="q", additional_metadata={"id": 7})
    assert (case.additional_metadata, case.id) == ({"id": 7}, "7")


@pytest.mark.parametrize("new", [{}, {"id": 8}])
def test_replacing_metadata_leaves_none_of_the_old(new):
    case = LLMTestCase(input="q", metadata={"id": 7, "label": 1})
    assert replace(case, metadata=new).metadata == new


def test_deepevals_notes_are_kept_in_metadata():
    case = LLMTestCase(input="q", comments="ok", completion_time=0, multimodal=False)
    stored = from_json(LLMTestCase, to_json(replace(case, token_cost=0.5)))
    assert stored.metadata == {"comments": "ok", "completion_time": 0, "token_cost": 0.5}
    assert (stored.comments, stored.completion_time, case.token_cost) == ("ok", 0, None)


@pytest.mark.parametrize(
    "chunks", [[["a", "b"]], {"b", "a"}, [SimpleNamespace(page_content=text) for text in "ab"]]
)
def test_a_retrievers_own_shapes_are_read_as_chunks(chunks):
    assert LLMTestCase(input="q", retrieval_context=chunks).retrieval_context == ["a", "b"]


def test_a_tools_arguments_may_be_json_text_or_be_called_input():
    call = ToolCall("a", input_parameters={"n": 1})
    assert ToolCall("a", input_parameters='{"n": 1}') == ToolCall("a", input={"n": 1}) == call


def test_a_framework_s_message_and_nodes_are_read_as_their_text():
    from langchain_core.messages import AIMessage
    from llama_index.core.schema import NodeWithScore, TextNode

    nodes = [TextNode(text="We open at 9."), NodeWithScore(node=TextNode(text="Closed."), score=1)]
    case = LLMTestCase("When?", AIMessage("At 9."), retrieval_context=nodes)
    assert (case.actual_output, case.retrieval_context) == ("At 9.", ["We open at 9.", "Closed."])
