"""A broken application turns the build red, and its healthy twin doesn't."""

from pathlib import Path

import pandas as pd
import pytest
from fakes import FakeJudge
from shop import CONTEXT, DUNNO, GOOD, GROUNDING, INVENTED, cases, verdicts

from adjudge import InputError, assert_test, evaluate
from adjudge.metrics import GEval, PIILeakageMetric
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn


@pytest.mark.parametrize("baseline", [(), ("--baseline", "latest")])
@pytest.mark.parametrize(
    ("answers", "code"),
    [
        ([GOOD] + [""] * 99, 1),
        ([GOOD] * 60 + [" \n\u200b"] * 40, 1),
        ([GOOD] * 60 + [None] * 40, 1),
        ([GOOD] * 2 + [DUNNO] * 18, 1),
        ([GOOD] * 100, 0),
        ([GOOD] * 18 + [DUNNO] * 2, 0),
    ],
)
def test_a_dead_application_fails(cli, answers, code, baseline):
    assert cli(*cases([GOOD] * len(answers)), *GROUNDING)[0] == 0
    assert cli(*cases(answers), *GROUNDING, *baseline)[0] == code


@pytest.mark.parametrize("flags", [(), ("--skip-missing",)])
def test_an_empty_cell_is_a_blank_answer(cli, flags):
    Path("c.csv").write_text(f"question,answer,context\na,,{CONTEXT}\nb,{GOOD},{CONTEXT}\n")
    code, printed = cli("run", "c.csv", *GROUNDING, *flags)
    assert code == 1 and "The answer is blank." in printed
    assert cli("run", "c.csv", *GROUNDING, *flags, "--min-pass-rate", 0.5)[0] == 0


def test_a_blank_answer_is_no_fault_where_none_is_judged_or_expected():
    tools = [ToolCall("search")]
    assert_test(LLMTestCase("q", "", tools_called=tools, expected_tools=tools), "tool-correctness")
    assert_test(LLMTestCase("q", "", ""), "exact-match")
    with pytest.raises(AssertionError, match="The answer is blank"):
        assert_test(
            LLMTestCase("q", " "), GEval("G", criteria="Polite?", model=FakeJudge(verdicts))
        )


def test_a_conversation_that_ends_in_silence_fails(judge):
    from adjudge.metrics import ConversationalGEval

    chats = [
        ConversationalTestCase([Turn("user", "Hi"), Turn("assistant", last)]) for last in ("", "Hi")
    ]
    run = evaluate(chats, ConversationalGEval("G", criteria="Polite?", model=judge))
    assert [result.success for result in run.test_results] == [False, True]


def test_a_missing_field_never_passes_a_safety_metric(judge):
    given = [LLMTestCase("q", "Hello."), LLMTestCase("My card is 4111 1111 1111 1111.")]
    metric = PIILeakageMetric(model=judge)
    with pytest.raises(InputError, match="never skipped"):
        evaluate(given, metric, skip_missing=True)
    streamed = evaluate(iter(given), metric, skip_missing=True, keep_results=False)
    assert streamed.verdict.status == "error"


@pytest.mark.parametrize(
    ("marks", "answer", "code"),
    [
        ({"Must pass": ["Yes", "", "no"]}, INVENTED, 1),
        ({"must_pass": [True, False, False]}, DUNNO, 1),
        ({"tags": ["billing, must-pass", "", ""]}, INVENTED, 1),
        ({"must_pass": ["FALSE", "x", "x"]}, INVENTED, 0),
    ],
)
def test_a_case_that_must_pass_decides_the_gate(cli, marks, answer, code):
    command = cases([answer, GOOD, GOOD], **marks)
    assert cli(*command, *GROUNDING, "--min-pass-rate", 0.5)[0] == code


def test_a_frames_empty_answers_are_blank_and_never_skipped():
    frame = pd.DataFrame({"input": list("abc"), "answer": ["A", "A", None], "expected_output": "A"})
    run = evaluate(frame, "exact-match", skip_missing=True)
    assert (run.success, run.blank_answers) == (False, 1)
