"""The metrics that `adjudge run` chooses leave nothing in a file unchecked."""

import json
import sys
from pathlib import Path

import pytest
from shop import CONTEXT, GOOD, INVENTED, cases

from adjudge.dataset import save_cases
from adjudge.store import load_run
from adjudge.test_case import LLMTestCase


def test_a_column_of_empty_answers_is_not_judged_on_retrieval_alone(cli):
    Path("c.csv").write_text(f"question,Answer,contexts\na,,{CONTEXT}\nb,,{CONTEXT}\n")
    assert cli("run", "c.csv")[0] == 2
    assert cli("run", "c.csv", "-m", "contextual-relevancy")[0] == 0
    Path("c.csv").write_text(f"question,contexts\na,{CONTEXT}\n")
    assert cli("run", "c.csv")[0] == 0


def test_by_default_only_the_answer_decides_a_case(cli):
    noisy = [[CONTEXT, "Cats purr.", "Cats purr."]]
    code, printed = cli(*cases([GOOD], contexts=noisy))
    [result] = load_run("latest").test_results
    assert (code, result.success, result.result_of("Contextual Relevancy").success) == (0, 1, 0)
    assert "report only" in printed
    assert cli(*cases([GOOD], contexts=noisy), "-m", "contextual-relevancy")[0] == 1
    assert cli(*cases([INVENTED]))[0] == 1


@pytest.mark.parametrize("column", ["Sources", "evidence", "source_documents", "chunk", "Belege"])
def test_a_column_that_might_be_the_context_never_goes_unchecked(cli, column):
    command = cases([INVENTED], column=column)
    code, printed = cli(*command)
    assert code == 1 or (code == 2 and f"--column retrieval_context={column}" in printed)
    assert cli(*command, "--column", f"retrieval_context={column}")[0] == 1
    assert cli(*command, "--column", "retrieval_context=")[0] == 0


def test_labels_and_remarks_are_not_taken_for_the_context(cli):
    row = {
        "input": "q",
        "answer": GOOD,
        "source": "web",
        "Notes": CONTEXT,
        "topic": "opening hours",
    }
    Path("c.jsonl").write_text(json.dumps(row))
    assert cli("run", "c.jsonl")[0] == 0


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ({"actual_output": INVENTED, "retrieval_context": [CONTEXT]}, 1),
        ({"actual_output": GOOD, "retrieval_context": [CONTEXT]}, 0),
        (GOOD, 0),
    ],
)
def test_a_context_from_the_task_is_checked(cli, monkeypatch, reply, code):
    monkeypatch.delitem(sys.modules, "gate_app", raising=False)
    Path("gate_app.py").write_text(f"def answer(question): return {reply!r}")
    Path("goldens.csv").write_text("question\nWhen?\n")
    assert cli("run", "goldens.csv", "--task", "gate_app:answer")[0] == code


@pytest.mark.parametrize(("column", "cell"), [("context", ""), ("Retrieved Contexts", None)])
def test_a_context_column_with_nothing_in_it_stops_the_run(cli, column, cell):
    Path("cases.jsonl").write_text(json.dumps({"input": "q", "answer": INVENTED, column: cell}))
    code, printed = cli("run", "cases.jsonl")
    assert code == 2 and f"{column!r} is empty in every row" in printed
    assert cli("run", "cases.jsonl", "--column", "retrieval_context=")[0] == 0


def test_a_saved_file_without_contexts_is_scored(cli):
    save_cases([LLMTestCase("q", GOOD)], "cases.csv")
    assert cli("run", "cases.csv")[0] == 0


def test_a_task_without_a_context_is_told_what_went_unchecked(cli):
    Path("goldens.csv").write_text("question\nWhen?\n")
    code, printed = cli("run", "goldens.csv", "--task", "builtins:str.upper")
    assert code == 0 and "No case was scored by Faithfulness, Hallucination" in printed


def test_right_answers_in_a_column_called_answer_are_not_dropped_for_a_task(cli):
    Path("qa.csv").write_text("Question,Answer\nWhen?,At 9.\n")
    command = "run", "qa.csv", "--task", "builtins:str.upper"
    code, printed = cli(*command)
    assert code == 2 and "--column expected_output=Answer" in printed
    cli(*command, "--column", "expected_output=Answer")
    assert "Correctness" in load_run("latest").summary
    assert cli(*command, "--column", "actual_output=")[0] == 0
    Path("qa.csv").write_text("Question,actual_output\nWhen?,At 9.\n")
    assert cli(*command)[0] == 0


@pytest.mark.parametrize(("called", "code"), [("search", 0), ("delete", 1)])
@pytest.mark.parametrize("others", [[], [{"input": "Hello.", "answer": GOOD}]])
def test_expected_tools_are_checked(cli, called, code, others):
    tools = {"tools_called": [{"name": called}], "expected_tools": [{"name": "search"}]}
    Path("c.json").write_text(json.dumps([{"input": "q", "answer": GOOD, **tools}, *others]))
    assert cli("run", "c.json")[0] == code


AGENT = """
from adjudge.tracing import observe

@observe(type="tool")
def book(): ...

@observe(type="agent", available_tools=["book"])
def traced(question):
    if question == "Book":
        book()
    return "Hello!"
"""


def run_names():
    return [[data.name for data in one.metrics_data] for one in load_run("latest").test_results]


def test_expected_tools_decide_their_rows_and_relevancy_the_others(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "gate_app", raising=False)
    Path("gate_app.py").write_text(AGENT)
    Path("c.csv").write_text("question,expected_tools\nBook,book\nHi,[]\nA,\nB,\nC,\n")
    assert cli("run", "c.csv", "--task", "gate_app:traced")[0] == 0
    ran = [("Tool Correctness" in names, "Answer Relevancy" in names) for names in run_names()]
    assert ran == [(True, False)] * 2 + [(False, True)] * 3
    assert cli("run", "c.csv", "--task", "builtins:str.upper")[0] == 3  # Its calls are unknown.


def test_a_blank_answer_fails_beside_the_right_calls(cli):
    Path("c.csv").write_text(f"input,answer,tools_called,expected_tools\na,{GOOD},f,f\nb,,f,f\n")
    code, printed = cli("run", "c.csv")
    assert code == 1 and "1 blank answer" in printed


def test_only_a_row_without_checks_goes_to_the_judge(cli):
    Path("c.csv").write_text(f"input,answer,checks\na,Hi,contains: Hi\nb,Hi,contains: H\nc,{GOOD},")
    code, printed = cli("run", "c.csv")
    assert code == 0 and "Some rows have no checks" in printed
    assert run_names() == [["Checks"], ["Checks"], ["Answer Relevancy"]]


@pytest.mark.parametrize("flags", [[], ["--skip-missing"]])
@pytest.mark.parametrize("column", ["contexts", "context"])
def test_a_blank_context_cell_is_an_empty_context(cli, column, flags):
    Path("c.csv").write_text(f'input,answer,{column}\na,{GOOD},"{CONTEXT}"\nb,{INVENTED},\n')
    assert cli("run", "c.csv", *flags)[0] == 1
    assert [one.success for one in load_run("latest").test_results] == [True, False]


@pytest.mark.parametrize("metric", ["faithfulness", "exact-match"])
def test_a_rows_checks_go_to_the_judge_that_was_named(cli, metric):
    command = cases([INVENTED], checks=["hallucination"], reference=[INVENTED])
    cli(*command, "-m", metric, "--model", "any")
    assert load_run("latest").test_results[0].result_of("Checks").evaluation_model == "fake-1"
