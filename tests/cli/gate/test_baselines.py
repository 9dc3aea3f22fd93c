"""A run fails against its baseline if it got worse, and only then."""

import json
import sys
from pathlib import Path

import pytest
from fakes import FakeJudge
from shop import DUNNO, GOOD, GROUNDING, INVENTED, cases, verdicts

from adjudge import Gate, InputError, evaluate
from adjudge.metrics import create_metric
from adjudge.store import load_run
from adjudge.test_case import LLMTestCase

REWORDED = "Could you tell me about {}?"


def test_the_floor_can_be_lowered_but_a_drop_in_the_share_scored_still_fails(cli):
    cli(*cases([GOOD] * 20), *GROUNDING, "-o", "base.json")
    command = *cases([GOOD] * 2 + [DUNNO] * 18), *GROUNDING
    assert "Faithfulness scored only 2 of 20 cases, and 50% is needed" in cli(*command)[1]
    assert "lower --min-scored" in cli(*command)[1]
    assert cli(*command, "--min-scored", 0.1)[0] == 0
    code, printed = cli(*command, "--min-scored", 0.1, "--baseline", "base.json")
    assert code == 1 and "scored 2 of 20 paired cases, against 20 before" in printed


def test_answers_that_were_declined_and_are_now_invented_fail(cli):
    cli(*cases([GOOD] * 12 + [DUNNO] * 8), *GROUNDING)
    assert cli(*cases([GOOD] * 12 + [INVENTED] * 8), *GROUNDING, "--baseline", "latest")[0] == 1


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
    ("answers", "code"),
    [([INVENTED, GOOD, GOOD], 0), ([GOOD, INVENTED, GOOD], 1), ([GOOD] * 3 + [INVENTED], 1)],
)
def test_any_new_failure_fails_on_request(cli, answers, code):
    cli(*cases([INVENTED, GOOD, GOOD]), *GROUNDING, "-o", "base.json")
    command = *cases(answers), *GROUNDING, "--fail-on-new-failure"
    assert cli(*command, "--baseline", "base.json")[0] == code
    assert cli(*command)[0] == 2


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


def test_python_takes_a_gate_and_a_baseline():
    def run(right, **options):
        given = [LLMTestCase(f"q{n}", "a", "a" if n < right else "b") for n in range(10)]
        return evaluate(given, "exact-match", **options)

    before = run(9, gate=Gate(min_pass_rate=0.9))
    assert before.success and not before.passes(1)
    assert run(8, baseline=before).success and not run(2, baseline=before).passes(0)
    with pytest.raises(InputError, match="from 0 to 1"):
        Gate(min_scored=50)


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


def test_small_losses_add_up_against_the_latest_run_without_them(cli):
    cli(*cases([GOOD] * 30), *GROUNDING)
    losses = (cases([INVENTED] * lost + [GOOD] * (30 - lost)) for lost in range(1, 7))
    codes = [cli(*command, *GROUNDING, "--baseline", "latest")[0] for command in losses]
    assert codes == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("answers", [[GOOD, INVENTED, INVENTED], [INVENTED] * 2 + [GOOD] * 2])
def test_a_run_with_a_gain_or_a_new_case_becomes_the_latest(cli, answers):
    cli(*cases([GOOD] * 9 + [INVENTED, GOOD, GOOD]), *GROUNDING, "--min-pass-rate", 0.5)
    command = *cases([GOOD] * 9 + answers), *GROUNDING, "--baseline", "latest"
    assert "not clearly worse than its baseline, though" in cli(*command)[1]
    wanted = load_run("latest").run_id
    cli(*command)
    assert load_run("latest").verdict.comparison.baseline == wanted


def test_a_passing_verdict_counts_the_new_cases_that_fail():
    before = evaluate(facts(range(30)), "exact-match")
    after = facts(range(22)) + facts(range(30, 38), answer="Wood")
    verdict = evaluate(after, "exact-match", baseline=before).verdict
    assert verdict.passed and str(verdict).endswith("though 8 cases newly failed.")
