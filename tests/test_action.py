"""The GitHub Action's own steps, run here. GitHub's cache is played by a folder that stays."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))


@pytest.fixture
def job(tmp_path):
    def run(right, **inputs):
        rows = (f"q{n},{'a' if n < right else 'b'},a\n" for n in range(10))
        (tmp_path / "my cases.csv").write_text("question,answer,reference\n" + "".join(rows))
        inputs = {"file": "my cases.csv", "args": "-m 'exact match'"} | inputs
        defaults = {name: spec.get("default") for name, spec in ACTION["inputs"].items()}
        values = {f"inputs.{name}": value for name, value in (defaults | inputs).items()}
        outputs, summary = tmp_path / "outputs", tmp_path / "summary.md"
        summary.write_text("")

        def expression(found):
            return next(filter(None, (values[name] for name in found[1].split(" || "))), "")

        for step in ACTION["runs"]["steps"]:
            if step.get("shell") == "python":
                outputs.write_text("")
                env = {k: re.sub(r"\$\{\{ (.*?) }}", expression, v) for k, v in step["env"].items()}
                env |= {"GITHUB_OUTPUT": outputs, "GITHUB_STEP_SUMMARY": summary}
                env |= {"GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": tmp_path / "temp"}
                command = [sys.executable, "-c", step["run"]]
                done = subprocess.run(command, cwd=tmp_path, env=os.environ | env)
                for line in outputs.read_text("utf-8").splitlines():
                    name, _, value = line.partition("=")
                    values[f"steps.{step['id']}.outputs.{name}"] = value
        return done.returncode, summary.read_text("utf-8")

    return run


def test_a_passing_run_becomes_the_baseline_and_a_failing_one_does_not(job, tmp_path):
    code, summary = job(10)
    assert code == 0 and "no baseline yet" in summary and "Gate passed" in summary
    for right, inputs in ((2, {}), (9, {"fail-on-new-failure": "true"})):
        code, summary = job(right, **inputs)
        assert code == 1 and "Gate failed" in summary and "newly fail" in summary
    code, summary = job(10, args="-m $(touch${IFS}ran)")
    assert code == 2 and "Nothing was scored" in summary and not (tmp_path / "ran").exists()


def test_a_run_that_only_lost_cases_leaves_the_baseline_as_it_was(job):
    assert [job(right)[0] for right in (10, 7, 4)] == [0, 0, 1]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_workflows_and_the_steps(tmp_path):
    """It reads an action's steps only as a workflow's, and its inputs only if it is local."""
    folder = tmp_path / ".github" / "workflows"
    folder.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    shutil.copy(ROOT / ".github" / "workflows" / "ci.yml", folder)
    example = (ROOT / "examples" / "workflow.yml").read_text("utf-8")
    (folder / "example.yml").write_text(example.replace("OWNER/adjudge@main", "./"))
    steps = {
        "on": {
            "workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}
        },
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
    }
    (folder / "steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
