import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from adjudge._internal.serialize import from_json
from adjudge.run_record import EvaluationResult

OWN_METRIC = """
from adjudge.metrics import Outcome, metric

@metric
def stated(case):
    return Outcome(float(case.actual_output), case.input)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("own_metrics.py").write_text(OWN_METRIC)
    Path("rag.csv").write_text("question,answer,contexts\nWhen?,At 9.,It opens at 9.\n")


def scores(*values, name="scores.jsonl", question="q"):
    rows = (json.dumps({"input": f"{question}{n}", "answer": v}) for n, v in enumerate(values))
    Path(name).write_text("\n".join(rows))
    return "run", name, "-m", "own_metrics:stated"


def llm(standin):
    return "--model", "local:judge", "--base-url", standin.base_url


@pytest.mark.parametrize(
    ("values", "flags", "code"),
    [
        ((1, 0.6), (), 0),
        ((1, 0.2), (), 1),
        ((1, 0.2), ("--min-pass-rate", 0.5), 0),
        ((1, 0.2), ("--min-pass-rate", "50%"), 0),
        ((1, 0.2), ("--min-pass-rate", "50.1 %"), 1),
        ((1, 1, 0.2), ("--min-pass-rate", "2/3"), 0),
        ((1, 0.6), ("--threshold", 0.7), 1),
        ((1, "x"), ("--min-pass-rate", 0), 3),
        ((), (), 2),
        ((1,), ("-m", "faithfulnes"), 2),
        ((1,), ("--model", "llama"), 2),
        ((1,), ("--output", "out.pdf"), 2),
        ((1,), ("--output", "scores.jsonl"), 2),
    ],
)
def test_exit_codes(cli, values, flags, code):
    assert cli(*scores(*values), *flags)[0] == code


@pytest.mark.parametrize("flag", ["--min-pass-rate", "--min-scored", "--min-paired", "--threshold"])
@pytest.mark.parametrize("share", ["80", "0,8", "101%", "nan", "1/0"])
def test_a_share_that_is_unclear_is_refused_with_a_hint(cli, flag, share):
    code, printed = cli(*scores(1), flag, share)
    assert code == 2 and "0.8 or 80%" in printed


def test_a_config_file_takes_a_percentage(cli):
    Path("gate.yaml").write_text("min_pass_rate: 50%")
    assert cli(*scores(1, 0), "--config", "gate.yaml")[0] == 0


def test_the_columns_choose_the_metrics_and_json_has_the_python_shape(cli, standin):
    code, printed = cli("run", "rag.csv", *llm(standin), "-o", "out/run.json")
    run = from_json(EvaluationResult, Path("out/run.json").read_bytes())
    names = ["Faithfulness", "Hallucination", "Answer Relevancy", "Contextual Relevancy"]
    assert (code, list(run.summary)) == (0, names)
    assert run.test_results[0].metrics_data[0].evidence[0].text == "At 9."
    assert "1 of 1 scored" in printed


def test_a_missing_cell_is_named_before_any_call(cli, standin):
    Path("rag.csv").write_text("question,answer,reference\nWhen?,At 9.,9\nWhere?,Here.,\n")
    code, printed = cli("run", "rag.csv", *llm(standin))
    assert (code, standin.requests) == (2, [])
    assert "rag.csv, row 3" in printed and "expected_output" in printed


def test_a_formula_stays_text_in_csv(cli):
    cli(*scores(1, question="=SUM(A1)"), "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert row["score"] == "1.0"
    assert row["input"] == row["reason"] == "'=SUM(A1)0"


def test_markup_and_escape_sequences_stay_text(cli):
    _, printed = cli(*scores(0, question="[/red]\x1b[2J"))
    assert "[/red]" in printed and "\x1b" not in printed


def test_a_narrow_console_encoding_does_not_raise():
    done = subprocess.run(
        [sys.executable, "-m", "adjudge", *scores(0, question="商店"), "-o", "out.jsonl"],
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert "商店" in Path("out.jsonl").read_text("utf-8")


def test_an_unwritable_store_and_cache_do_not_stop_a_run(cli, standin, monkeypatch):
    monkeypatch.setenv("ADJUDGE_HOME", "rag.csv/home")
    monkeypatch.setenv("ADJUDGE_CACHE_DIR", "rag.csv/cache")
    assert cli("run", "rag.csv", *llm(standin))[0] == 0


def test_a_config_file_defines_the_judge_and_metrics(cli, standin, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "secret-key")
    Path("c.toml").write_text(f"""
        [judge]
        model = "local:judge"
        base_url = "{standin.base_url}"
        api_key_env = "JUDGE_KEY"
        [[metrics]]
        name = "Tone"
        evaluation_steps = ["Is it polite?"]
        [[metrics]]
        metric = "faithfulness"
        threshold = 0.9
    """)
    assert cli("run", "rag.csv", "--config", "c.toml", "-o", "run.json")[0] == 0
    saved = Path("run.json").read_text()
    assert list(json.loads(saved)["summary"]) == ["Tone [GEval]", "Faithfulness"]
    assert "secret-key" in str(standin.requests[0].headers) and "secret-key" not in saved
    standin.requests.clear()
    cli("run", "rag.csv", "--config", "c.toml", "--base-url", standin.base_url, "--no-cache")
    assert "secret-key" not in str(standin.requests[0].headers)


@pytest.mark.parametrize("text", ["metric: [a]", "metrics: 3", "judge: {api_key: k}", "a: ["])
def test_a_bad_config_is_bad_input(cli, text):
    Path("c.yaml").write_text(text)
    assert cli("run", "rag.csv", "--config", "c.yaml")[0] == 2


def test_criteria_show_their_steps_and_a_baseline_lends_them(cli, standin):
    command = "run", "rag.csv", "--criteria", "Is it polite?", *llm(standin), "--no-cache"
    assert "evaluation_steps = [" in cli(*command)[1]
    assert len(standin.requests) == 2
    assert cli(*command, "--baseline", "latest")[0] == 0
    assert len(standin.requests) == 3
    code, printed = cli(*command, "--baseline", "latest", "--model", "local:other")
    assert (code, len(standin.requests)) == (2, 3)
    assert "--force" in printed


def test_a_regression_fails_compare_and_the_baseline_gate(cli):
    cli(*scores(*[0.9] * 12, 0), "-o", "a.json")
    assert cli(*scores(*[0.9] * 11, 0.2, 0), "--baseline", "a.json")[0] == 0
    assert cli(*scores(*[0.4] * 12), "--baseline", "a.json")[0] == 1
    assert cli(*scores(*[0.4] * 12), "--baseline", "a.json", "-o", "a.json")[0] == 2
    code, printed = cli("compare", "a.json", "latest")
    assert code == 1 and "12 cases newly fail" in printed and "Removed: q12" in printed
    assert cli("compare", "latest", "a.json")[0] == 0


def test_calibrate_corrects_only_from_a_random_sample(cli):
    rows = [f"q{n},{n % 10 / 10},{('no', 'Yes')[n % 10 > 6] if n < 40 else ''}" for n in range(80)]
    Path("labelled.csv").write_text("\n".join(["input,answer,Label", *rows]))
    cli("run", "labelled.csv", "-m", "own_metrics:stated")
    code, printed = cli("calibrate", "latest")
    assert code == 0 and "AUC 1.00" in printed and "corrected pass rate" not in printed
    assert "corrected pass rate is 30.0%" in cli("calibrate", "latest", "--random-sample")[1]


@pytest.mark.parametrize(
    "arguments", [("run", "scores.jsonl", "-m", "own_metrics:stated"), ("runs", "--json")]
)
def test_a_closed_pipe_changes_neither_the_ending_nor_the_exit_code(arguments):
    scores(1, 1)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from adjudge.cli import main; main()", *arguments]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_unfinished_baseline_is_refused(cli):
    cli(*scores(1, 1), "-o", "old.json")
    old = json.loads(Path("old.json").read_text())
    Path("old.json").write_text(json.dumps(old | {"stopped": "Interrupted."}))
    assert cli(*scores(1, 1), "--baseline", "old.json")[0] == 2
    assert cli(*scores(1, 1), "--baseline", "old.json", "--force")[0] == 0


def test_an_output_that_cannot_be_written_is_only_an_error(cli):
    code, printed = cli(*scores(1), "-o", "rag.csv/run.json")[:2]
    assert code == 2 and "cases passed" not in printed


def test_a_private_output_stays_private_when_it_is_replaced(cli):
    Path("run.json").touch(mode=0o600)
    before = Path("run.json").stat().st_mode
    cli(*scores(1), "-o", "run.json")
    assert Path("run.json").stat().st_mode == before


@pytest.mark.parametrize(
    "header",
    ["Bot Reply,Retrieved Docs,Notes", "answer,Context 1,Context 2", "reply,chunk_1,chunk_2"],
)
def test_typed_column_names_reach_the_judge(cli, standin, header):
    Path("typed.csv").write_text(f"question,{header}\nWhen?,At 9.,It opens at 9.,It shuts at 5.\n")
    cli("run", "typed.csv", *llm(standin), "-o", "run.json")
    run = from_json(EvaluationResult, Path("run.json").read_bytes())
    chunks = ["It opens at 9.", "It shuts at 5."][: 1 if "Notes" in header else 2]
    assert (run.test_results[0].retrieval_context, "Faithfulness" in run.summary) == (chunks, True)


@pytest.mark.parametrize(
    ("header", "flags", "refused"),
    [
        ("answer,Quellen", (), True),
        ("answer,Quellen", ("--column", "context="), False),
        ("Antwort,contexts", (), True),
        ("answer,Quellen", ("-m", "faithfulness"), True),
    ],
)
def test_a_column_that_is_no_field_is_named_when_a_field_is_missing(
    cli, standin, header, flags, refused
):
    Path("odd.csv").write_text(f"question,{header}\nWhen?,At 9.,It opens at 9.\n")
    code, printed = cli("run", "odd.csv", *llm(standin), *flags)
    assert (code == 2) == refused
    assert ("'Quellen'" if "Quellen" in header else "'Antwort'") in printed


def test_flags_win_over_a_metrics_own_settings(cli, standin):
    Path("c.toml").write_text('[[metrics]]\nmetric="faithfulness"\nthreshold=0.9\nmodel="gpt-4o"')
    cli("run", "rag.csv", "--config", "c.toml", "--threshold", 0, *llm(standin), "-o", "run.json")
    [metric] = from_json(EvaluationResult, Path("run.json").read_bytes()).metrics
    assert (metric.judge, metric.options["threshold"]) == ("judge", 0)


def test_an_export_never_replaces_the_runs_input(cli):
    cli(*scores(1))
    before = Path("scores.jsonl").read_bytes()
    assert cli("runs", "export", "latest", "scores.jsonl")[0] == 2
    assert Path("scores.jsonl").read_bytes() == before
