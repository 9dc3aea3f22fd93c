import json
import logging
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest
from fakes import FakeJudge

from adjudge import evaluate
from adjudge._internal.paths import home_dir
from adjudge.analysis.summary import Tally
from adjudge.errors import InputError
from adjudge.metrics import FaithfulnessMetric, GEval
from adjudge.store import RunWriter, find_run, list_runs, load_run
from adjudge.test_case import ConversationalTestCase, LLMTestCase, Turn


def run_of(count=3, **options):
    cases = [
        LLMTestCase(f"Question {n} \0 商店", "Open at 9. Free.", retrieval_context=["Open at 9."])
        for n in range(count)
    ]
    metric = FaithfulnessMetric(model=FakeJudge(["supported", "contradicted"]))
    return evaluate(cases, [metric], **{"save": True, **options})


PROGRAM = """
import sys, time
from adjudge import evaluate
from adjudge.metrics import FaithfulnessMetric
from adjudge.models import ScriptedModel
from adjudge.store import RunWriter
from adjudge.test_case import LLMTestCase

cases = [LLMTestCase("q", "Open.", retrieval_context=["Open." * (1 - n % 2)]) for n in range(10)]
run = evaluate(cases, [FaithfulnessMetric(model=ScriptedModel("supported"))])
print("ready", flush=True)
sys.stdin.readline()
writer = RunWriter()
writer.open(run)
for result in run.test_results[:int(sys.argv[1])]:
    writer.add(result)
if sys.argv[1] != "10":
    time.sleep(200)
writer.close(run)
"""


def start(count):
    command = [sys.executable, "-c", PROGRAM, str(count)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_a_saved_run_reads_back_equal_from_one_file():
    run = run_of(450, identifier="nightly", hyperparameters={"top_k": 3})
    assert load_run(run.run_id) == run
    assert find_run(run.run_id).state == "finished"
    assert [path.name for path in home_dir().glob("runs/2*")] == [f"{run.run_id}.sqlite3"]


def test_a_conversation_reads_back_as_one():
    case = ConversationalTestCase([Turn("user", "Hi"), Turn("assistant", "Hello")])
    run = run_of(1, save=False)
    run = replace(run, test_results=[replace(run.test_results[0], test_case=case)])
    writer = RunWriter()
    writer.open(run)
    writer.add(run.test_results[0])
    writer.close(run)
    assert load_run("latest").test_results[0].test_case == case


def test_generated_steps_are_stored():
    def script(question):
        return {"steps": ["Read.", "Weigh.", "Rate."]} if hasattr(question, "schema") else None

    metric = GEval(
        name="Tone", criteria="Polite?", evaluation_params=["input"], model=FakeJudge(script)
    )
    evaluate([LLMTestCase("q", "a")], [metric], save=True)
    assert load_run("latest").metrics[0].options["evaluation_steps"][0] == "Read."


def test_a_killed_run_keeps_its_results_and_shows_as_interrupted():
    with start(7) as process:
        try:
            process.stdin.close()
            while not any(stored.last_index == 6 for stored in list_runs()[0]):
                assert process.poll() is None
                time.sleep(0.05)
            assert find_run("latest").state == "running"
            with pytest.raises(InputError, match="still running"):
                find_run("latest").delete()
        finally:
            process.kill()
    run, tally = load_run("latest"), Tally()
    for result in run.test_results:
        tally.add(result)
    assert (run.cases.total, run.cases.passed, run.stopped) == (7, 4, "Interrupted.")
    assert tally.onto(run) == run
    find_run("latest").delete()
    assert not list(home_dir().glob("runs/2*"))


def test_processes_create_the_store_at_the_same_moment():
    processes = [start(10) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    for process in processes:
        with process:
            assert process.wait() == 0
    assert [len(list(stored.results())) for stored in list_runs()[0]] == [10, 10, 10]


def test_a_store_that_cannot_be_written_warns_once(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ADJUDGE_HOME", str(tmp_path / "file" / "home"))
    with caplog.at_level(logging.WARNING):
        assert run_of().cases.total == 3
    assert ["without saving" in message for message in caplog.messages] == [True]


def test_a_disk_that_fills_midway_warns_once_and_keeps_a_readable_run(caplog):
    run, writer = run_of(200, save=False), RunWriter()
    writer.open(run)
    writer._connection.execute("PRAGMA max_page_count = 10")
    for result in run.test_results:
        writer.add(result)
    writer.close(run)
    assert ["full" in message for message in caplog.messages] == [True]
    assert find_run("latest").state == "interrupted"


def test_a_newer_format_is_refused_and_left_alone():
    run_of()
    path = find_run(run_of().run_id).path
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    for ref in ("latest", path.stem):
        with pytest.raises(InputError, match="newer adjudge"):
            load_run(ref)
    runs, problems = list_runs()
    assert (len(runs), len(problems), path.read_bytes()) == (1, 1, before)


def test_the_commit_is_recorded_and_git_ignores_the_store(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ADJUDGE_HOME")
    git("init", "-q")
    (tmp_path / "app.py").touch()
    assert find_run(run_of().run_id).git_commit is None
    git("add", "app.py")
    git("commit", "-qm", "Start")
    assert find_run(run_of().run_id).git_commit == git("rev-parse", "HEAD")
    assert git("status", "--porcelain") == ""
    (tmp_path / "app.py").write_text("changed")
    assert find_run(run_of().run_id).git_commit.endswith("-dirty")


def test_runs_are_found_by_prefix_and_as_latest():
    with pytest.raises(InputError, match="no runs yet"):
        load_run("latest")
    assert not home_dir().exists()
    runs = [run_of(1) for _ in range(5)]
    assert load_run("latest") == runs[-1]
    assert load_run(runs[1].run_id[:-1]) == runs[1]
    for ref, message in (("2", "5 runs start with"), ("x", "No stored run"), ("", "No stored run")):
        with pytest.raises(InputError, match=message):
            load_run(ref)


def test_an_export_is_loaded_and_checked(tmp_path):
    path = tmp_path / "run.json"
    run = run_of(save=False, output=path)
    assert load_run(path) == run
    data = json.loads(path.read_bytes())
    for content, message in (
        ({"format": 2, "other": "shape"}, "newer adjudge"),
        ([{"input": "q"}], "is not a run"),
        ({**data, "test_results": []}, "holds 0 of 3"),
    ):
        path.write_text(json.dumps(content))
        with pytest.raises(InputError, match=message):
            load_run(path)
    with pytest.raises(InputError, match="Can't read"):
        load_run(tmp_path / "missing.json")
