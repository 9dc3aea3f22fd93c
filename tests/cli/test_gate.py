"""A broken application turns the build red, and its healthy twin doesn't."""

import csv
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from fakes import FakeJudge
from fastapi.testclient import TestClient

from adjudge import Gate, InputError, JudgeError, assert_test, evaluate
from adjudge.dataset import save_cases
from adjudge.metrics import GEval, PIILeakageMetric, create_metric
from adjudge.models import FallbackModel
from adjudge.questions import Check
from adjudge.store import load_run
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn
from adjudge.viewer.app import create_app

CONTEXT = "The shop opens at 9 every day."
GOOD, INVENTED, DUNNO = "It opens at 9.", "It has a free helmet.", "I don't know."
GROUNDING = "-m", "faithfulness", "-m", "hallucination"


def verdicts(question):
    """The best verdict on each item, unless it is invented or claims nothing."""
    if not isinstance(question, Check):
        return {"steps": ["Check it."]} if getattr(question, "schema", None) else None
    best, bad, *_ = question.verdicts
    supports = "no_claim" in question.verdicts and best != "relevant"
    known = {DUNNO: "no_claim", INVENTED: bad} if supports else {"Cats purr.": bad}
    return [known.get(item, best) for item in question.items]


@pytest.fixture(autouse=True)
def judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    judge = FakeJudge(verdicts)
    monkeypatch.setattr("adjudge.cli.config.judge_from", lambda **_: judge)
    return judge


def cases(answers, question="q{}", column="contexts", **more):
    rows = (
        {"input": question.format(n), "answer": answer, column: CONTEXT}
        | {name: cells[n] for name, cells in more.items()}
        for n, answer in enumerate(answers)
    )
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "run", "cases.jsonl"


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


def test_the_floor_can_be_lowered_but_a_drop_in_the_share_scored_still_fails(cli):
    cli(*cases([GOOD] * 20), *GROUNDING, "-o", "base.json")
    command = *cases([GOOD] * 2 + [DUNNO] * 18), *GROUNDING
    assert "Faithfulness scored only 2 of 20 cases, and 50% is needed" in cli(*command)[1]
    assert cli(*command, "--min-scored", 0.1)[0] == 0
    code, printed = cli(*command, "--min-scored", 0.1, "--baseline", "base.json")
    assert code == 1 and "scored 2 of 20 paired cases, against 20 before" in printed


def test_answers_that_were_declined_and_are_now_invented_fail(cli):
    cli(*cases([GOOD] * 12 + [DUNNO] * 8), *GROUNDING)
    assert cli(*cases([GOOD] * 12 + [INVENTED] * 8), *GROUNDING, "--baseline", "latest")[0] == 1


@pytest.mark.parametrize("flags", [(), ("--skip-missing",)])
def test_an_empty_cell_is_a_blank_answer(cli, flags):
    Path("c.csv").write_text(f"question,answer,context\na,,{CONTEXT}\nb,{GOOD},{CONTEXT}\n")
    code, printed = cli("run", "c.csv", *GROUNDING, *flags)
    assert code == 1 and "The answer is blank." in printed
    assert cli("run", "c.csv", *GROUNDING, *flags, "--min-pass-rate", 0.5)[0] == 0


def test_a_column_of_empty_answers_is_not_judged_on_retrieval_alone(cli):
    Path("c.csv").write_text(f"question,Answer,contexts\na,,{CONTEXT}\nb,,{CONTEXT}\n")
    assert cli("run", "c.csv")[0] == 2
    assert cli("run", "c.csv", "-m", "contextual-relevancy")[0] == 0
    Path("c.csv").write_text(f"question,contexts\na,{CONTEXT}\n")
    assert cli("run", "c.csv")[0] == 0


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


REWORDED = "Could you tell me about {}?"


@pytest.mark.parametrize(
    ("size", "answers", "question", "reason"),
    [
        (5, [INVENTED] * 5, "q{}", "collapsed"),
        (5, [GOOD] * 2 + [INVENTED] * 3, "q{}", "collapsed"),
        (5, [GOOD] + [""] * 4, "q{}", "collapsed"),
        (100, [GOOD] + [INVENTED] * 99, None, "only 1 of the baseline's 100 cases"),
        (100, [INVENTED] * 100, REWORDED, "no case passed"),
        (100, [GOOD] * 100, REWORDED, "no case in common"),
        (40, [GOOD] * 10, "q{}", "only 10 of the baseline's 40 cases"),
        (5, [GOOD] * 4 + [INVENTED], "q{}", None),
        (100, [GOOD] * 97 + [INVENTED] * 3, "q{}", None),
        (40, [GOOD] * 36, "q{}", None),
        (40, [GOOD] * 80, "q{}", None),
    ],
)
def test_a_baseline_fails_a_collapse_however_often_it_is_run(cli, size, answers, question, reason):
    cli(*cases([GOOD] * size), *GROUNDING)
    command = cases(answers, question or REWORDED)
    if not question:
        Path("cases.jsonl").write_text(
            Path("cases.jsonl").read_text().replace(REWORDED.format(0), "q0")
        )
    for _ in range(2):
        code, printed = cli(*command, *GROUNDING, "--baseline", "latest")
        assert code == bool(reason) and (reason or "not clearly worse") in printed


def test_latest_passes_over_failed_partial_and_unrelated_runs(cli):
    code, printed = cli(*cases([GOOD] * 10), *GROUNDING, "--baseline", "latest")
    assert code == 2 and "No stored run" in printed
    cli(*cases([GOOD] * 10), *GROUNDING)
    wanted = load_run("latest").run_id
    cli(*cases([INVENTED] * 10), *GROUNDING)
    cli(*cases([GOOD]), *GROUNDING)
    cli(*cases([GOOD] * 10), "-m", "faithfulness")
    cli(*cases([GOOD] * 10, "other {}"), *GROUNDING)
    cli(*cases([GOOD] * 10), *GROUNDING, "--baseline", "latest")
    assert load_run("latest").verdict.comparison.baseline == wanted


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


@pytest.mark.parametrize(
    ("answers", "code"),
    [([INVENTED, GOOD, GOOD], 0), ([GOOD, INVENTED, GOOD], 1), ([GOOD] * 3 + [INVENTED], 1)],
)
def test_any_new_failure_fails_on_request(cli, answers, code):
    cli(*cases([INVENTED, GOOD, GOOD]), *GROUNDING, "-o", "base.json")
    command = *cases(answers), *GROUNDING, "--fail-on-new-failure"
    assert cli(*command, "--baseline", "base.json")[0] == code
    assert cli(*command)[0] == 2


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


def test_a_context_that_has_gone_since_the_baseline_fails(cli, monkeypatch):
    cli(*cases([GOOD] * 8), "-o", "base.json")
    emptied = *cases([INVENTED] * 8, contexts=[None] * 8), "--baseline", "base.json"
    assert cli(*emptied)[0] == 2
    code, printed = cli(*emptied, "--column", "retrieval_context=")
    assert code == 1 and "Hallucination decided the baseline's cases, and was not run" in printed
    assert cli("run", "cases.jsonl", "-m", "answer-relevancy", "--baseline", "base.json")[0] == 0
    monkeypatch.delitem(sys.modules, "gate_app", raising=False)
    Path("gate_app.py").write_text(f"def answer(question): return {INVENTED!r}")
    code, printed = cli(
        "run", "cases.jsonl", "--task", "gate_app:answer", "--baseline", "base.json"
    )
    assert code == 1 and "Hallucination scored 0 of 8 paired cases" in printed


def test_criteria_about_sources_are_never_rated_without_them(cli, judge):
    command = *cases([GOOD], column="Belege"), "--criteria"
    assert cli(*command, "Is the answer supported by the sources?")[0] == 2
    assert cli(*command, "Does it match the ground truth?")[0] == 2
    assert cli(*command, "Does it stick to the facts that it was given?")[0] == 2
    assert cli(*command, "Is it polite?", "--column", "retrieval_context=")[0] == 0
    cli(*command, "Is it supported by the sources?", "--column", "retrieval_context=Belege")
    assert judge.questions[-1].material["retrieval_context"] == [CONTEXT]


@pytest.mark.parametrize(
    ("criteria", "shown"),
    [
        ("Is the answer supported by the context?", {"retrieval_context"}),
        ("Does it stick to the Sources?", {"retrieval_context"}),
        ("Does it match the expected answer?", {"expected_output"}),
        ("Compare it with the ground-truth.", {"expected_output"}),
        ("Is it as good as the reference?", {"expected_output"}),
        ("Is it polite?", set()),
    ],
)
def test_g_eval_sees_the_fields_that_its_criteria_talk_about(judge, criteria, shown):
    case = LLMTestCase("q", GOOD, "At 9.", [CONTEXT], [CONTEXT])
    GEval("G", criteria=criteria, model=judge).measure(case)
    assert judge.questions[-1].material.keys() == {"input", "actual_output", *shown}


def test_g_eval_needs_a_field_only_if_its_criteria_can_mean_nothing_else(judge):
    case = LLMTestCase("q", GOOD)
    with pytest.raises(InputError, match="`context` or `retrieval_context`"):
        GEval("G", criteria="Is it true to the context?", model=judge).measure(case)
    assert GEval("G", criteria="Apt in the context of a shop?", model=judge).measure(case) == 1


def test_every_report_shows_the_one_verdict(cli):
    cli(*cases([GOOD] * 12), *GROUNDING, "-o", "base.json")
    outputs = [part for end in ("md", "html", "xml", "json") for part in ("-o", f"pr.{end}")]
    command = cases([GOOD] * 4 + [INVENTED] * 8)
    code, printed = cli(*command, *GROUNDING, "--baseline", "base.json", *outputs)
    stored = load_run("latest")
    assert (code, stored.success, stored.gate) == (1, False, load_run("pr.json").gate)
    assert cli("runs", "export", "latest", "later.md")[0] == 0
    again, compared = cli("compare", "base.json", "latest", "-o", "c.md", "-o", "c.html")
    viewer = TestClient(create_app(), base_url="http://localhost").get("/runs/latest").text
    files = [Path(name).read_text("utf-8") for name in ("pr.md", "pr.html", "c.html")]
    for text in (printed, compared, viewer, *files):
        for part in ("Gate failed", "fell significantly", "-0.667", "8 cases newly fail", "q11"):
            assert part in text
    assert again == 1 and str(stored.verdict) in Path("pr.xml").read_text("utf-8")
    assert Path("c.md").read_bytes() == Path("later.md").read_bytes() == Path("pr.md").read_bytes()
    assert files[0].index("Gate failed") < files[0].index("newly fail") < files[0].index("Mean")


def test_junit_and_csv_are_not_green_when_the_gate_is_red(cli):
    cli(*cases([GOOD, DUNNO, DUNNO]), *GROUNDING, "-o", "out.xml")
    assert ElementTree.parse("out.xml").getroot().get("failures") == "1"
    cli(*cases([GOOD, ""]), "-m", "faithfulness", "-o", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[1]["case_success"], rows[1]["case_failure"]) == ("false", "The answer is blank.")


def test_compare_and_calibrate_say_that_a_run_was_interrupted(cli):
    cli(*cases([GOOD, INVENTED], label=[1, 0]), *GROUNDING, "-o", "whole.json")
    whole = json.loads(Path("whole.json").read_text())
    Path("cut.json").write_text(json.dumps(whole | {"stopped": "Interrupted.", "gate": None}))
    for pair in (("cut.json", "whole.json"), ("whole.json", "cut.json")):
        code, printed = cli("compare", *pair)
        assert code == 3 and "is unfinished" in printed
    assert "unfinished" in cli("calibrate", "cut.json")[1]


def test_a_run_is_labelled_with_the_judge_that_answered(capsys, judge):
    from adjudge.metrics import FaithfulnessMetric

    class Primary(FakeJudge):
        def get_model_name(self):
            return "primary"

    metric = FaithfulnessMetric(model=FallbackModel(Primary(JudgeError("Down.")), judge))
    evaluate([LLMTestCase("q", GOOD, retrieval_context=[CONTEXT])], metric, save=True, display=True)
    viewer = TestClient(create_app(), base_url="http://localhost").get("/runs/latest").text
    assert "Judge: fake-1;" in capsys.readouterr().out
    assert "Judge: fake-1;" in viewer and "primary" not in viewer


def test_python_takes_a_gate_and_a_baseline():
    def run(right, **options):
        given = [LLMTestCase(f"q{n}", "a", "a" if n < right else "b") for n in range(10)]
        return evaluate(given, "exact-match", **options)

    before = run(9, gate=Gate(min_pass_rate=0.9))
    assert before.success and not before.passes(1)
    assert run(8, baseline=before).success and not run(2, baseline=before).passes(0)
    with pytest.raises(InputError, match="from 0 to 1"):
        Gate(min_scored=50)


@pytest.mark.parametrize(("column", "cell"), [("context", ""), ("Retrieved Contexts", None)])
def test_a_context_column_with_nothing_in_it_stops_the_run(cli, column, cell):
    Path("cases.jsonl").write_text(json.dumps({"input": "q", "answer": INVENTED, column: cell}))
    code, printed = cli("run", "cases.jsonl")
    assert code == 2 and f"{column!r} is empty in every row" in printed
    assert cli("run", "cases.jsonl", "--column", "retrieval_context=")[0] == 0


def facts(numbers, question="What is item {} made of?", answer="Steel {}"):
    return [LLMTestCase(question.format(n), answer.format(n), f"Steel {n}") for n in numbers]


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (facts(range(8), "Item {}: which material?", "Wood") + facts(range(8, 30)), "fell"),
        (facts(range(8), "Item {}: which material?") + facts(range(8, 30)), None),
        (facts(range(30)) + facts(range(30, 70), answer="Wood"), "40 of 70 cases are new and fail"),
        (facts(range(30)) + facts(range(30, 38), answer="Wood"), None),
    ],
)
def test_failures_do_not_hide_among_reworded_or_added_cases(after, reason):
    before = evaluate(facts(range(30)), "exact-match")
    verdict = evaluate(after, "exact-match", baseline=before).verdict
    assert reason in str(verdict) if reason else verdict.passed


@pytest.mark.parametrize(
    ("total", "lost", "passes"), [(10, 5, False), (6, 3, False), (10, 4, True)]
)
def test_half_of_a_small_suite_is_a_collapse(total, lost, passes):
    after = facts(range(lost), answer="Wood") + facts(range(lost, total))
    before = evaluate(facts(range(total)), "exact-match")
    assert evaluate(after, "exact-match", baseline=before).success == passes


@pytest.mark.parametrize("in_jury", [False, True])
def test_a_baseline_that_was_scored_by_other_rules_is_refused(judge, in_jury):
    spec = {"metric": "prompt-alignment", "prompt_instructions": ["Be brief."]}
    if in_jury:
        spec = {"metric": "jury", "base_metric": spec, "models": [judge, FakeJudge(verdicts)]}
    metric = create_metric(spec, model=judge)
    evaluate(facts(range(3)), metric, output="base.json")
    assert evaluate(facts(range(3)), metric, baseline="base.json").success
    older = json.loads(Path("base.json").read_text())
    [stored] = older["metrics"]
    del stored["options"].get("base_metric", stored)["scoring_version"]
    Path("base.json").write_text(json.dumps(older))
    with pytest.raises(InputError, match="base_metric" if in_jury else "from version 1 to 2"):
        evaluate(facts(range(3)), metric, baseline="base.json")
    assert evaluate(facts(range(3)), metric, baseline="base.json", gate=Gate(force=True)).success


def test_a_saved_file_without_contexts_is_scored(cli):
    save_cases([LLMTestCase("q", GOOD)], "cases.csv")
    assert cli("run", "cases.csv")[0] == 0


def test_a_frames_empty_answers_are_blank_and_never_skipped():
    frame = pd.DataFrame({"input": list("abc"), "answer": ["A", "A", None], "expected_output": "A"})
    run = evaluate(frame, "exact-match", skip_missing=True)
    assert (run.success, run.blank_answers) == (False, 1)
