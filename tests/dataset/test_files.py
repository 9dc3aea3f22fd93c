import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adjudge.dataset import EvaluationDataset, Golden, load_cases, save_cases
from adjudge.dataset.cells import escape_cell
from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.test_case import ConversationalTestCase, LLMTestCase, MLLMImage, ToolCall, Turn

FORMATS = ["csv", "tsv", "json", "jsonl"]
pieces = [*"'\"=+-@,;|\t\r\n []{}\\\0é\ufeff\u2028", "input", "answer", "sep=", "null"]
text = st.text(max_size=8) | st.lists(st.sampled_from(pieces), max_size=6).map("".join)
maybe, texts = st.none() | text, st.none() | st.lists(text, max_size=2)
data = st.dictionaries(text, text | st.integers() | st.none() | st.lists(text), min_size=1)
tools = st.none() | st.lists(st.builds(ToolCall, text, maybe, maybe, maybe, st.none() | data))
labels = {"name": maybe, "tags": texts, "metadata": st.none() | data, "images": st.just([])}
turn = st.builds(Turn, st.sampled_from(["user", "assistant"]), text, texts, tools, st.none() | data)
case = st.builds(
    LLMTestCase, text, maybe, maybe, texts, texts, tools, retrieved_ids=texts, **labels
) | st.builds(
    ConversationalTestCase,
    st.lists(turn, min_size=1, max_size=3),
    chatbot_role=maybe,
    context=texts,
    **labels,
)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.lists(case, min_size=1, max_size=3))
def test_any_cases_load_back_the_same(tmp_path_factory, cases):
    for kind in FORMATS:
        path = tmp_path_factory.getbasetemp() / f"any.{kind}"
        save_cases(cases, path)
        assert load_cases(path) == cases


@pytest.mark.parametrize("kind", FORMATS)
def test_lists_and_text_that_looks_missing_survive(tmp_path, kind):
    trace = [Span(id="1", name="step", attributes={"k": 1})]
    cases = [
        LLMTestCase("q", expected_output=expected, context=["a | b; c", "d"], trace=trace)
        for expected in ("007", "N/A", "null", "", None)
    ]
    save_cases(cases, tmp_path / f"a.{kind}")
    assert load_cases(tmp_path / f"a.{kind}") == cases


def test_formulas_are_saved_as_text(tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1"]
    save_cases(map(LLMTestCase, formulas), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["input"] for row in csv.DictReader(file)] == [f"'{f}" for f in formulas]
    assert [escape_cell(text) for text in ("", "a=b", "'tis")] == ["", "a=b", "'tis"]


def test_an_apostrophe_in_someone_else_s_file_stays(tmp_path):
    (tmp_path / "a.csv").write_text("input\n'-ing' means what?\n")
    assert load_cases(tmp_path / "a.csv")[0].input == "'-ing' means what?"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_failed_save_keeps_the_earlier_file(tmp_path, kind):
    save_cases([LLMTestCase("old")], path := tmp_path / f"a.{kind}")
    image = MLLMImage(dataBase64="AAAA", mimeType="image/png")
    with pytest.raises(InputError, match="images"):
        save_cases([LLMTestCase("new"), LLMTestCase(f"{image}")], path)
    assert load_cases(path) == [LLMTestCase("old")]
    assert list(tmp_path.iterdir()) == [path]


METADATA_FIELDS = {"source_file": "a.md", "comments": "ok", "custom_column_key_values": {"k": "v"}}


def test_goldens_keep_their_notes_through_a_file(tmp_path):
    dataset = EvaluationDataset(
        goldens=[Golden(input="q", context=["a|b"], id="7", **METADATA_FIELDS)]
    )
    again = EvaluationDataset()
    again.add_goldens_from_csv_file(dataset.save_as("csv", tmp_path / "new"))
    assert list(again) == dataset.goldens
    assert {name: getattr(again.goldens[0], name) for name in METADATA_FIELDS} == METADATA_FIELDS
    again.add_test_case(LLMTestCase("q", "a"))
    assert list(again) == [LLMTestCase("q", "a")]


def test_deepeval_s_arguments_name_columns_and_delimiters(tmp_path):
    (tmp_path / "a.csv").write_text("q,a,docs\nWhy?,So.,one;two\n")
    dataset = EvaluationDataset()
    options = {"retrieval_context_col_name": "docs", "retrieval_context_col_delimiter": ";"}
    dataset.add_test_cases_from_csv_file(tmp_path / "a.csv", "q", "a", "expected_output", **options)
    assert dataset.test_cases == [LLMTestCase("Why?", "So.", retrieval_context=["one", "two"])]
    with pytest.raises(TypeError, match="inptu_col_name"):
        dataset.add_test_cases_from_csv_file(tmp_path / "a.csv", inptu_col_name="q")


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl"])
def test_files_that_deepeval_saved_load(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("DEEPEVAL_TELEMETRY_OPT_OUT", "1")
    monkeypatch.chdir(tmp_path)
    theirs = pytest.importorskip("deepeval.dataset")
    fields = {
        "input": "q",
        "context": ["a", "b"],
        "retrieval_context": ["c", "d"],
        "tools_called": [{"name": "f", "input_parameters": {"n": 1}}, {"name": "g"}],
    }
    golden = theirs.Golden(**fields, **METADATA_FIELDS, additional_metadata={"x": 1})
    path = theirs.EvaluationDataset([golden]).save_as(kind, str(tmp_path))
    dataset = EvaluationDataset()
    getattr(dataset, f"add_goldens_from_{kind}_file")(path)
    assert dataset.goldens == [Golden(**fields, **METADATA_FIELDS, additional_metadata={"x": 1})]


def test_printed_ids_and_scored_documents_are_their_values(tmp_path):
    (file := tmp_path / "cases.csv").write_text(
        "sep=;\ninput;expected_ids;contexts\nq;[UUID('1-a')];[(Document(page_content='A'), 0.3)]\n"
        * 2
    )
    found = [(case.expected_ids, case.retrieval_context) for case in load_cases(file)]
    assert found == [(["1-a"], ["A"])] * 2


@pytest.mark.parametrize("error", ["#NV", "#WERT!", "#¡VALOR!", "#N/D", "#NOM?", "#ДЕЛ/0!"])
def test_a_spreadsheets_error_is_refused_in_any_language(tmp_path, error):
    (file := tmp_path / "cases.csv").write_text(f"input,answer\nq,{error}\n", "utf-8")
    with pytest.raises(InputError, match="spreadsheet's error"):
        load_cases(file)
