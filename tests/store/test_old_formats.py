"""Every release must open these files. Never write them again: add a folder for a new format.

One run is examples/support.csv on the embedded judge, with model-labelled marks. The other is
scripted, to use every field.
"""

import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from adjudge._internal.paths import home_dir
from adjudge.analysis.compare import compare
from adjudge.store import Mark, find_run, list_runs, load_run, marks
from adjudge.store.marking import Marks
from adjudge.viewer.app import create_app

REAL, SCRIPTED = "20270101-111154-2ea41f", "20270101-090000-5eed00"


@pytest.fixture(autouse=True)
def store(isolated):
    shutil.copytree(Path(__file__).with_name("format-1"), home_dir())


def test_a_run_keeps_its_scores_and_evidence():
    run = load_run(REAL)
    assert (run.cases.passed, run.cases.total, len(run.metrics)) == (4, 5, 7)
    [sentence] = run.test_results[0].result_of("Faithfulness").offending
    assert sentence.text.startswith("Every return also earns you a free helmet")
    assert find_run(REAL).git_commit.startswith("38250d8")
    assert [stored.state for stored in list_runs()[0]] == ["finished", "interrupted"]


def test_marks_are_kept_and_the_queue_goes_on_in_the_same_order():
    assert marks(REAL) == [Mark(0, False, True), Mark(1, True, False), Mark(2, True, True)]
    assert Marks(find_run(REAL)).offered() == 1


def test_every_kind_of_case_is_kept_in_the_store_and_in_an_export():
    run = load_run(SCRIPTED)
    rag, agent, conversation, claim = run.test_results
    assert rag.metrics_data[0].repeats.unstable
    assert (agent.spans[0].error, agent.tools_called[0].name) == ("Locked.", "find_order")
    assert conversation.turns[0].content.endswith("商店几点开门？")
    assert claim.metadata["refinement_history"][1]["score"] == 0.9
    assert load_run(home_dir() / "export.json") == run


def test_the_viewer_searches_them():
    client = TestClient(create_app(), base_url="http://localhost")
    assert "Cases 1 to 1 of 1" in client.get(f"/runs/{REAL}?text=norway&metric=Correctness").text


def test_an_old_run_is_compared_from_its_results():
    comparison = compare(find_run(REAL).table(), load_run(REAL))
    assert (comparison.pairs, comparison.regressed, len(comparison.metrics)) == (5, False, 7)
