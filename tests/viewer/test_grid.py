import html
import json
import re

import pytest
from fastapi.testclient import TestClient
from sample_runs import experiment, plain, run_of, save

from adjudge.experiment import Matrix, run_experiment
from adjudge.metrics import metric
from adjudge.test_case import LLMTestCase
from adjudge.viewer.app import create_app


@pytest.fixture
def get():
    client = TestClient(create_app(), base_url="http://localhost")
    return lambda path: client.get(path).raise_for_status().text


def names(page):
    return [int(number) for number in re.findall(r'title="case-(\d+)"', page)]


def test_rows_are_filtered_by_how_they_differ_and_sorted_by_any_variant(get):
    weak, strong = experiment([1, 0.2, 0, 0.9, 0.1], [1, 0.2, 1, 0.5, 0.4])
    path = f"/experiments/{weak.variant.experiment}"
    assert path in get("/") and path in get(f"/runs/{weak.run_id}")
    page = get(path)
    assert "<b>variant-2</b> scores highest" in page
    assert re.findall(r"<h4>(variant-\d)", page)[:2] == ["variant-2", "variant-1"]
    assert names(page) == [2, 3, 4, 0, 1]
    assert re.findall(r'class="count">(\d+)', page) == ["5", "3", "1", "2"]
    assert names(get(f"{path}?show=answers&sort=input")) == [2, 3, 4]
    assert names(get(f"{path}?show=outcomes")) == [2]
    assert names(get(f"{path}?show=failed&sort=-{strong.run_id}")) == [4, 1]
    both = get(re.search(r'href="(/compare/[^"]+)', page)[1])
    assert "Answer worth 1." in both and "Answer worth 0." in both


def test_a_variant_that_broke_or_never_started_leaves_the_others_in_view(get):
    experiment([1, 0, 1], [None] * 3, [], [1, 1])
    page = get("/experiments/latest")
    assert "Only 3 of the 4 variants" in page and "1 left out" in page
    assert "Not ranked" in page and "Timed out." in page
    assert names(page) == [1, 0]


def test_three_ticked_runs_are_ranked_unless_their_judges_differ(get):
    runs = [save(run_of(plain([1, n / 2]), n, "ab"[n == 2])) for n in range(3)]
    query = "&".join(f"run={run.run_id}" for run in runs)
    page = get(f"/compare?{query}")
    assert "was judged by a, then b" in page and "scores highest" not in page
    assert names(page) == [1, 0]
    assert f"<b>{runs[2].run_id}</b> scores highest" in get(f"/grid?{query}&force=true")


def test_an_experiment_is_ranked_by_its_own_metric_wherever_it_is_shown(get, cli):
    @metric
    def brevity(case):
        return 0.6 if len(case.actual_output) < 3 else 0.5

    @metric
    def detail(case):
        return len(case.actual_output) > 3

    def app(question, words):
        return "w" * words

    matrix = Matrix(tasks=[{"task": app, "words": [1, 5]}])
    found = run_experiment([LLMTestCase("q")], matrix, [brevity, detail], by="Brevity", save=True)
    assert found.ranking.best.name == "app,words=1"
    page = get(f"/experiments/{found.id}")
    assert "<b>app,words=1</b> scores highest" in page
    [every] = re.findall(r'href="([^"]+)" ?><span class="line">By all metrics', page)
    assert "<b>app,words=5</b> scores highest" in get(html.unescape(every))
    _, printed = cli("compare", found.id, "--json")
    assert json.loads(printed)["metrics"] == ["brevity"]
