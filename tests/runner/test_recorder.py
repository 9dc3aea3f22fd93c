import asyncio
import inspect
import json
import pickle
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import pytest

from adjudge import AsyncConfig, a_evaluate, evaluate
from adjudge._internal.paths import home_dir
from adjudge.errors import OutputError
from adjudge.metrics import ExactMatchMetric
from adjudge.runner.recorder import Recorder
from adjudge.runner.run import Run
from adjudge.store import find_run, list_runs, load_run
from adjudge.test_case import LLMTestCase

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")


def cases(count):
    return [LLMTestCase(str(number), "A.", "A.") for number in range(count)]


def results(count):
    return evaluate(cases(count), [ExactMatchMetric()]).test_results


def wait_for(count):
    while not any(stored.run.cases.total == count for stored in list_runs()[0]):
        time.sleep(0.05)


@linux
@pytest.mark.parametrize("name", ["SIGHUP", "SIGKILL"])
def test_results_behind_a_hung_task_outlive_the_process(name, tmp_path):
    rows = (json.dumps({"input": str(number), "expected_output": "A."}) for number in range(500))
    (tmp_path / "cases.jsonl").write_text("\n".join(rows))
    (tmp_path / "app.py").write_text(
        "import time\ndef answer(text):\n    time.sleep(999 * (text == '0'))\n    return 'A.'"
    )
    arguments = "run cases.jsonl -m exact_match --task app:answer -o out.jsonl".split()  # noqa: SIM905
    with subprocess.Popen(
        [sys.executable, "-m", "adjudge", *arguments],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(499)
            process.send_signal(getattr(signal, name))
            assert process.wait(30) != 0
        finally:
            process.kill()
    run = load_run("latest")
    assert ([r.index for r in run.test_results], run.success) == (list(range(1, 500)), False)
    if name == "SIGHUP":
        assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 499


def test_results_are_stored_in_any_order_and_read_in_input_order(tmp_path):
    done = results(4)
    with Recorder(list, save=True, output=tmp_path / "run.json") as recorder:
        recorder.add(done[3])
        recorder.add(done[1])
        wait_for(2)
        early = find_run("latest")
        recorder.add(done[0])
        wait_for(3)
        assert find_run("latest") != early
        assert list(early.results()) == early.pick([0, 1, 3]) == [done[1], done[3]]
        assert list(early.table().indexes) == [1, 3]
        recorder.add(done[2])
    assert load_run("latest") == load_run(tmp_path / "run.json") == recorder.run
    assert recorder.run.test_results == done


@linux
@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "xml", "html", "md"])
def test_a_full_disk_under_one_output_is_named_and_costs_no_other(kind, tmp_path):
    full, other = tmp_path / f"full.{kind}", tmp_path / "other.json"
    full.symlink_to("/dev/full")
    with pytest.raises(OutputError, match=rf"full\.{kind}: No space left") as raised:
        evaluate(cases(200), [ExactMatchMetric()], output=[full, other], save=True)
    assert raised.value.run == load_run(other) == load_run("latest")
    assert (raised.value.run.cases.passed, raised.value.run.stopped) == (200, None)


def test_a_failed_write_leaves_the_older_file_and_no_draft(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "run.jsonl").write_text("older")
    monkeypatch.setattr("adjudge.report.data.to_json", fail)
    with pytest.raises(OutputError, match=r"run\.jsonl"):
        evaluate(cases(2), [ExactMatchMetric()], output=path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "older")]


@linux
@pytest.mark.parametrize("remove", [shutil.rmtree, lambda home: find_run("latest").path.unlink()])
def test_a_store_that_is_removed_during_a_run_is_written_again(remove, caplog):
    done = results(3)
    with Recorder(list, save=True) as recorder:
        recorder.add(done[0])
        wait_for(1)
        remove(home_dir())
        recorder.add(done[1])
        recorder.add(done[2])
    assert load_run("latest") == recorder.run and "was removed" in caplog.text
    assert [path.suffix for path in home_dir().glob("runs/2*")] == [".sqlite3"]


@pytest.mark.parametrize(
    "name", ["::error::broken", "a\n  ::stop-commands::x", "##[error]x", "##vso[task.complete]"]
)
def test_a_case_name_is_no_command_to_a_ci_system(name, capsys):
    evaluate([LLMTestCase("q \u202edrow", "B.", "A.", name=name)], ["exact_match"], display=True)
    printed = capsys.readouterr().out
    assert not [line for line in printed.splitlines() if line.strip().startswith("::")]
    assert "drow" in printed and "##" not in printed and "\u202e" not in printed


def test_a_pytest_id_is_printed_as_it_is(capsys):
    name = "test_a.py::TestB::test_c"
    evaluate([replace(cases(1)[0], name=name, actual_output="B.")], ["exact_match"], display=True)
    assert name in capsys.readouterr().out


async def test_a_throttle_pauses_only_between_cases(monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    await a_evaluate(cases(3), ["exact_match"], async_config=AsyncConfig(throttle_value=60))
    assert pauses == [60, 60]


def test_evaluate_is_a_plain_function_that_documents_every_argument():
    assert pickle.loads(pickle.dumps((evaluate, a_evaluate))) == (evaluate, a_evaluate)
    defaults = {name: one.default for name, one in inspect.signature(evaluate).parameters.items()}
    assert all(f"    {name}: " in evaluate.__doc__ for name in defaults)
    del defaults["test_cases"]
    internal = {"variant": None}  # Set by an experiment.
    assert defaults | internal == {field.name: field.default for field in fields(Run)[1:]}


def test_a_run_leaves_the_thread_pool_as_it_found_it():
    submit = ThreadPoolExecutor.submit
    assert evaluate(cases(3), ["exact_match"], task=lambda text: "A.").success
    assert ThreadPoolExecutor.submit is submit


def test_a_missing_extra_names_its_packages_and_never_ours(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "httptools", None)
    code, printed = cli("serve")
    assert code == 2 and '"httptools>=' in printed and "adjudge[" not in printed
