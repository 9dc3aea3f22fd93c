import os
import subprocess
import sys


def test_a_dry_run_prints_an_estimate_with_no_key_and_no_call(standin, tmp_path):
    (tmp_path / "cases.csv").write_text("input,actual_output\nWhen?,At 9.\nWhere?,Here.\n")
    command = [sys.executable, "-c", "from adjudge.cli import main; main()", "run", "cases.csv"]
    command += ["-m", "answer-relevancy", "--model", "gpt-6-luna", "--repeats", "3", "--dry-run"]
    environment = {**os.environ, "OPENAI_BASE_URL": standin.base_url}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, standin.count) == (0, 0), done.stderr
    [total] = [line.split() for line in done.stdout.splitlines() if line.startswith("Total")]
    assert total[1] == "6"
    assert total[-1].startswith("$0.000")
