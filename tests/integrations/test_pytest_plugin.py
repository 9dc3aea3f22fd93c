import json
import os
import subprocess
import sys

from adjudge.analysis.compare import compare
from adjudge.store import load_run

TESTS = """
import pytest
from adjudge import assert_test
from adjudge.metrics import FaithfulnessMetric
from adjudge.models import ScriptedModel
from adjudge.test_case import LLMTestCase

CASE = LLMTestCase("q", "It is in Paris. It has moons.", retrieval_context=["It is in Paris."])
"""
MANY = """
@pytest.mark.parametrize("n", range(20))
def test_many(n):
    assert_test(CASE, [FaithfulnessMetric(n / 20, ScriptedModel(["supported", "unsupported"]))])
"""
MIXED = """
def test_low():
    assert_test(CASE, [FaithfulnessMetric(0.9, ScriptedModel(["supported", "unsupported"]))])

def test_outage():
    class Mine:
        def generate(self, prompt, key="SECRET" + "-KEY"):
            raise OSError("refused")

    assert_test(CASE, [FaithfulnessMetric(model=Mine())])

def test_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert_test(CASE, [FaithfulnessMetric(model=ScriptedModel())])
"""


def start(folder, *arguments):
    environment = {**os.environ, "ADJUDGE_HOME": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-B", "-m", "pytest", "-p", "adjudge", "-p", "no:cacheprovider"]
    return subprocess.Popen(
        [*command, *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def stored(folder, monkeypatch):
    monkeypatch.setenv("ADJUDGE_HOME", str(folder / ".adjudge"))
    return [load_run(path.stem) for path in folder.glob(".adjudge/runs/*.sqlite3")]


def test_each_session_has_one_summary_and_one_run_also_under_xdist(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"test_{name}.py").write_text(TESTS + MANY)
    sessions = [start(tmp_path, "--tb=no", "-p", "xdist", "-n", count) for count in "40"]
    for session in sessions:
        printed = session.communicate()[0]
        assert printed.count("= adjudge =") == 1 and "22 of 40 cases passed" in printed
    first, second = stored(tmp_path, monkeypatch)
    assert len(first.test_results) == len(second.test_results) == 40 and not first.stopped
    assert first.metrics == second.metrics
    assert {result.id for result in first.test_results} >= {"test_b.py::test_many[19]"}
    comparison = compare(first, second)
    assert (comparison.metrics["Faithfulness"].pairs, comparison.regressed) == (40, False)
    assert not comparison.metrics["Faithfulness"].flips


def test_a_failure_is_explained_and_an_error_is_told_apart(tmp_path, monkeypatch):
    (tmp_path / "test_it.py").write_text(TESTS + MIXED)
    printed = start(tmp_path, "--adjudge-output", "out.json").communicate()[0]
    assert "AssertionError: Faithfulness scored 0.50, under its threshold of 0.9." in printed
    assert "Reason: 1 of 2" in printed and "[unsupported] It has moons." in printed
    assert "JudgeError: Mine failed" in printed and "SECRET-KEY" not in printed
    assert "1 x Mine failed" in printed and "2 of 4 cases passed, 1 had errors" in printed
    [run] = stored(tmp_path, monkeypatch)
    assert run.test_results[-1].id == "test_it.py::test_twice (2)"
    assert json.loads((tmp_path / "out.json").read_text())["run_id"] == run.run_id


def test_a_session_that_stops_early_is_marked(tmp_path, monkeypatch):
    (tmp_path / "test_it.py").write_text(TESTS + MIXED)
    start(tmp_path, "-x").communicate()
    [run] = stored(tmp_path, monkeypatch)
    assert run.stopped and run.cases.total == 1


def test_a_suite_that_does_not_use_it_pays_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    assert 'adjudge.integrations.pytest_plugin' in sys.modules\n"
        "    assert not {'asyncio', 'pydantic', 'adjudge.runner'} & set(sys.modules)\n"
    )
    printed = start(tmp_path, "-q").communicate()[0]
    assert "1 passed" in printed and "adjudge" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["test_it.py"]


def test_a_report_that_cannot_be_written_is_a_usage_error(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS + MIXED)
    (tmp_path / "out.json").mkdir()
    session = start(tmp_path, "--adjudge-output=out.json")
    assert "it is a folder" in session.communicate()[0] and session.returncode == 4


GRADED = """
import os
from adjudge.metrics import metric

@metric
def stated(case):
    return float(case.actual_output)

@pytest.mark.parametrize("n", range(10))
def test_graded(n):
    assert_test(LLMTestCase(f"q{n}", os.environ["SCORE"]), [stated])

@pytest.mark.xfail
def test_known():
    assert_test(LLMTestCase("hard", "0"), [stated])
"""


def test_a_baseline_fails_a_session_whose_tests_all_pass(tmp_path, monkeypatch):
    (tmp_path / "test_it.py").write_text(TESTS + GRADED)

    def session(score, *arguments):
        monkeypatch.setenv("SCORE", score)
        process = start(tmp_path, *arguments)
        return process.communicate()[0], process.returncode

    printed, code = session("0.9")
    assert code == 0 and "100% is needed; that leaves out 1 expected failure." in printed
    printed, code = session("0.6", "--adjudge-baseline=latest", "--adjudge-output=pr.md")
    assert code == 1 and "10 passed" in printed
    for text in (printed, (tmp_path / "pr.md").read_text("utf-8")):
        assert "Gate failed" in text and "fell significantly" in text
    printed, code = session("0.9", "--adjudge-baseline=latest")
    assert code == 0 and "not clearly worse" in printed
    assert session("0.9", "--adjudge-baseline=absent.json")[1] == 4


KNOWN = """
@pytest.mark.parametrize("error", [RuntimeError, AssertionError])
@pytest.mark.parametrize("raises", [None, AssertionError, Exception])
def test_crash(request, raises, error):
    def crash(question):
        raise error("down")

    request.applymarker(pytest.mark.xfail(raises=raises))
    assert_test(LLMTestCase("q", checks=["a"]), task=crash)

@pytest.mark.xfail(raises=AssertionError, strict=True)
def test_wrong():
    assert_test(LLMTestCase("q", "b", checks=["a"]))
"""


def test_a_crash_is_no_expected_failure_unless_the_mark_names_it(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS + KNOWN)
    session = start(tmp_path, "--tb=no")
    printed = session.communicate()[0]
    assert session.returncode == 1 and "4 failed, 3 xfailed" in printed
    assert "Gate failed: 4 of 4 cases had errors" in printed


def test_a_metric_that_scores_too_few_tests_fails_the_session(tmp_path):
    (tmp_path / "test_it.py").write_text(
        TESTS + "def test_it():\n"
        "    silent = FaithfulnessMetric(model=ScriptedModel('no_claim'))\n"
        "    assert_test(CASE, [FaithfulnessMetric(model=ScriptedModel()), silent])\n"
    )
    strict, lenient = start(tmp_path), start(tmp_path, "--adjudge-min-scored=0%")
    assert "scored only 0 of 1 case" in strict.communicate()[0] and strict.returncode == 1
    assert "Gate passed" in lenient.communicate()[0] and lenient.returncode == 0
