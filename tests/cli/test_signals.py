import json
import signal
import subprocess
import sys

import pytest

APPLICATION = """
import time

def answer(question):
    if question == "slow":
        print("waiting", flush=True)
        time.sleep(60)
    return question
"""


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_writes_the_results_so_far(tmp_path, sent):
    (tmp_path / "app.py").write_text(APPLICATION)
    (tmp_path / "cases.csv").write_text("input,expected_output\nquick,quick\nslow,slow\n")
    arguments = "run cases.csv -m exact-match --task app:answer --max-concurrent 1 -o run.json"
    with subprocess.Popen(
        [sys.executable, "-m", "adjudge", *arguments.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A background job has none.
    ) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.send_signal(sent)
        process.communicate(timeout=30)
    run = json.loads((tmp_path / "run.json").read_bytes())
    assert (process.returncode, run["stopped"]) == (130, "Interrupted.")
    assert [result["test_case"]["input"] for result in run["test_results"]] == ["quick"]
