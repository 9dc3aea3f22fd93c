import json
from dataclasses import replace

import pytest
from sample_runs import plain, run_of, save

from adjudge import evaluate
from adjudge.analysis.calibrate import calibrate
from adjudge.metrics.function import FunctionMetric
from adjudge.store import find_run
from adjudge.store.marking import Marks
from adjudge.test_case import LLMTestCase


@pytest.fixture
def book():
    results = plain([n % 2 for n in range(40)])
    for one in results:
        one.test_case.metadata = {"Label": ("billing", "no", 2)[one.index % 3]}
    return Marks(find_run(save(run_of(results)).run_id))


def test_a_label_column_of_categories_does_not_block_the_marks(cli, book):
    assert cli("calibrate", "latest")[0] == 2
    for _ in range(13):
        book.answer(book.offered(), True)
    code, printed = cli("calibrate", "latest")
    assert code == 0
    assert "13 of 40 scored cases have labels" in printed
    assert "without the `label` column" in printed
    assert "mark 7 more scored cases" in printed
    assert cli("calibrate", "latest", "--label", "label")[0] == 2


def test_marks_are_used_when_a_file_has_the_name_of_the_run(cli, book, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "support.csv").touch()
    book.set(0, True)
    printed = cli("calibrate", "support.csv", "--json")[1]
    found, _ = json.JSONDecoder().raw_decode(printed)
    assert (found["Faithfulness"]["labelled"], found["Faithfulness"]["labels_missing"]) == (1, 20)


def test_a_long_name_keeps_its_parameter(cli):
    name = "tests/support/test_refund_policy.py::TestAnswers::test_is_grounded_in_policy[late-7]"
    Marks(find_run(save(run_of([replace(plain([1])[0], name=name)])).run_id)).set(0, False)
    assert "test_is_grounded_in_policy[late-7]: scored 1.00" in cli("calibrate", "latest")[1]


def test_all_metrics_together_give_the_cases_own_verdict():
    def sure(name, score):
        return FunctionMetric(lambda case: score, name, ["actual_output"])

    shown = sure("shown", 0)
    shown.report_only = True
    answers = {"Fine.": "pass", "": "fail"}
    cases = [LLMTestCase("q", text, metadata={"label": label}) for text, label in answers.items()]
    found = calibrate(evaluate(cases, [sure("deciding", 1), shown]))["All metrics"]
    assert (found.pass_rate, found.disagreements) == (0.5, [])
