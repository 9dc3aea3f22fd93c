import re

import pytest
from fastapi.testclient import TestClient
from sample_runs import plain, result, run_of, save, scored, varied

from adjudge.analysis.compare import compare
from adjudge.spans import Span
from adjudge.store import RunWriter, find_run, marks
from adjudge.test_case import ConversationalTestCase, LLMTestCase
from adjudge.viewer.app import create_app


@pytest.fixture
def client():
    return TestClient(create_app(), base_url="http://localhost")


def names(response):
    return re.findall(r'title="(case-\d+)"', response.text)


def test_an_empty_store_says_how_to_start(client):
    assert "adjudge run" in client.get("/").text


def test_pages_of_cases_follow_on_and_keep_their_filter(client):
    save(run_of(plain([n / 200 for n in range(120)])))
    page = client.get("/runs/latest?outcome=failed&sort=best&page=2")
    assert names(page) == [f"case-{n}" for n in range(49, -1, -1)]
    assert "51 to 100 of 100" in page.text
    assert "cases/48?outcome=failed" in client.get("/runs/latest/cases/49?outcome=failed").text
    assert names(client.get("/runs/latest?page=99"))[-1] == "case-119"


def test_marking_a_case_keeps_its_place_among_the_unmarked(client):
    save(run_of(plain([0, 0.1, 0.2])))
    assert "Case 2 of 3" in client.post("/runs/latest/cases/1/wrong?mark=none").text
    assert names(client.get("/runs/latest?mark=none")) == ["case-0", "case-2"]
    assert names(client.get("/runs/latest?mark=wrong")) == ["case-1"]


def test_the_queue_shows_nothing_that_the_judge_said(client):
    save(run_of(varied()))
    for _ in range(4):
        page = client.get("/runs/latest/queue").text
        assert not re.search("<mark|badge|chip|Faithfulness|GEval|Refinement|✓", page)
        last = client.post(re.search('formaction="([^"]+/right)"', page)[1])
    assert "Every case is marked" in last.text
    assert [mark.random for mark in marks("latest")] == [True] * 4


def test_a_run_can_be_read_while_it_is_written(client):
    run, writer = run_of(plain([0, 1])), RunWriter()
    writer.open(run)
    assert "Running" in client.get("/").text
    assert "still going" in client.get("/runs/latest").text
    for one in run.test_results:
        writer.add(one)
    writer.close(run)
    assert names(client.get("/runs/latest")) == ["case-0", "case-1"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/unknown", 404),
        ("/runs/latest/cases/7", 404),
        (f"/runs/latest/cases/{10**30}", 404),
        ("/runs/latest/cases/x", 400),
        ("/runs/latest?sort=other", 400),
        ("/runs/latest?band=10", 400),
        ("/runs/latest?metric=' OR 1 --", 400),
        ("/?sort=other", 400),
        ("/experiments/latest", 404),
        ("/grid?run=latest&by=other", 400),
        ("/compare/latest", 404),
        ("/compare?run=latest", 400),
        ("/elsewhere", 404),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(client, path, status):
    save(run_of(plain([1])))
    response = client.get(path)
    assert response.status_code == status
    assert "Back to the runs" in response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_another_host_name_is_refused(client):
    assert client.get("/", headers={"host": "rebound.example"}).status_code == 403


def test_two_runs_are_compared_oldest_first(client):
    old = save(run_of(plain([1] * 12)))
    new = save(run_of(plain([0.3] * 8 + [0.1, None, 1]), 1))
    path = f"/compare?run={new.run_id}&run={old.run_id}"
    page = client.get(path)
    assert "Faithfulness fell significantly" in page.text
    assert names(client.get(f"{path}&show=removed")) == ["case-11"]
    assert names(client.get(f"{path}&sort=-score:Faithfulness"))[-1] == "case-8"
    assert names(page)[:2] == ["case-8", "case-0"]
    assert names(client.get(f"{path}&show=unscored")) == ["case-9"]
    assert names(client.get(f"{path}&show=same")) == ["case-10"]


def test_runs_of_different_judges_are_tested_only_on_request(client):
    old, new = save(run_of(plain([1]), 0, "embedded")), save(run_of(plain([0]), 1))
    path = f"/compare?run={old.run_id}&run={new.run_id}"
    assert "was judged by embedded" in client.get(path).text
    assert "Collapsed" in client.get(f"{path}&force=true").text


def test_a_stored_table_compares_exactly_as_the_whole_run_does():
    runs = [save(run_of(varied())), save(run_of(varied()[:3] + plain([1] * 5)[4:], 1))]
    assert compare(*(find_run(run.run_id).table() for run in runs)) == compare(*runs)


@pytest.mark.parametrize("later", [run_of(plain([1] * 3 + [None] * 37), 1), None])
def test_a_comparison_with_errors_or_a_run_still_going_never_passes(client, later):
    old, writer = save(run_of(plain([1] * 40))), RunWriter()
    new = later or run_of(plain([1] * 40), 1)
    writer.open(new)
    for one in new.test_results:
        writer.add(one)
    writer.close(new) if later else writer._commit()
    page = client.get(f"/compare?run={old.run_id}&run={new.run_id}").text
    if not later:
        writer.close(new)
    assert "Gate failed" in page
    assert ("37 of 40 cases had errors" if later else "The run is unfinished") in page


def test_a_pair_that_another_judge_scored_is_not_listed_as_worse(client):
    def judged(minute, *verdicts):
        results = plain([score for _, score in verdicts])
        for one, (judge, score) in zip(results, verdicts, strict=True):
            one.metrics_data[:] = [scored(score, evaluation_model=judge)]
        return save(run_of(results, minute)).run_id

    old, new = judged(0, *[("a", 1)] * 3), judged(1, ("a", 1), ("a", 0.9), ("b", 0))
    assert names(client.get(f"/compare?run={old}&run={new}")) == ["case-1"]
    assert names(client.get(f"/compare?run={old}&run={new}&show=unscored")) == ["case-2"]


def test_a_stopped_run_counts_the_cases_that_it_never_reached(client):
    save(run_of(plain([1] * 10), planned=40, stopped="Interrupted."))
    assert "10 of 40 cases passed, 30 not run." in client.get("/runs/latest").text
    assert "10 of 40" in client.get("/").text


def test_runs_are_filtered_and_sorted_over_all_their_pages(client):
    ids = [save(run_of(plain([n / 60]), n, identifier="ab"[n % 2])).run_id for n in range(55)]

    def listed(query):
        return re.findall(r'name="run" value="([^"]+)"', client.get(f"/?{query}").text)

    assert listed("sort=mean") == ids[:50]
    assert listed("name=a&verdict=passed&sort=-mean") == ids[30::2][::-1]
    counts = re.findall(r'>(\w+)</span> <span class="count">(\d+)', client.get("/?name=a").text)
    assert {("a", "28"), ("b", "27"), ("Passed", "13"), ("Failed", "15")} <= set(counts)


def test_odd_steps_and_an_unplayed_conversation_open_on_every_page(client):
    texts = [
        *("", "[]", "{}", "[[]]", '{"cut": "', '["\\ud83d"]', "{(1, 2): {3}}", "[{(1, 2): b'x'}]"),
        *('[{"role": "robot"}]', '[{"role": "user"}]', "[" * 5000 + "]" * 5000, "[NaN]"),
    ]
    spans = [
        Span(
            id=f"{kind}{n}", parent_id=f"{kind}{n + 1}", name="", kind=kind, input=text, output=text
        )
        for kind in ("llm", "tool", "function")
        for n, text in enumerate(texts)
    ]
    cases = LLMTestCase("Why?", trace=spans), ConversationalTestCase([], scenario="A repair")
    for minute in range(2):
        run = save(run_of([result(n, case, scored(0)) for n, case in enumerate(cases)], minute))
    assert client.get("/runs/latest/cases/0").text.count('<details class="step') == len(spans)
    for path in (
        "/runs/latest",
        "/runs/latest/cases/1",
        "/runs/latest/queue",
        f"/grid?run={run.run_id}",
    ):
        assert client.get(path).status_code == 200
