from collections import Counter
from dataclasses import replace

import pytest
from sample_runs import plain, result, run_of, save, scored, varied

from adjudge.store import RunWriter, find_run
from adjudge.store.outcome import band, outcome
from adjudge.store.search import Search, distributions, matching
from adjudge.test_case import LLMTestCase


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        (Search(), [2, 0, 1, 3]),
        (Search(sort="best"), [1, 0, 2, 3]),
        (Search(sort="-input"), [3, 2, 1, 0]),
        (Search(sort="name"), [1, 2, 0, 3]),
        (Search(sort="-mark"), [3, 1, 0, 2]),
        (Search(sort="score:Tone [GEval]"), [2, 0, 1, 3]),
        (Search(sort="-score:Tone [GEval]"), [1, 0, 2, 3]),
        (Search(mark="none"), [2, 0]),
        (Search(text="not given away"), [0]),
        (Search(text="FIND_order"), [2, 1]),
        (Search(text="a-17"), [2, 1]),
        (Search(text="sql"), [1]),
        (Search(sort="input"), [0, 1, 2, 3]),
        (Search(outcome="error"), [1]),
        (Search(metric="Tone [GEval]", outcome="passed"), [0, 1]),
        (Search(metric="Tone [GEval]", band=9, sort="best"), [1, 0]),
        (Search(text=" FREE helmet "), [0]),
        (Search(text="商店"), [2]),
        (Search(text="503"), [1]),
        (Search(text="%"), []),
        (Search(text="' OR 1 --"), []),
    ],
)
def test_cases_are_filtered_and_sorted(search, expected):
    save(run_of(varied()))
    assert matching(find_run("latest"), search, {3: True, 1: False}).indexes == expected


@pytest.mark.parametrize("typed", ["Café opens at 9", "it's free", "IT’S  FREE"])
def test_a_phrase_is_found_as_the_page_shows_it(typed):
    case = LLMTestCase("When?", "The cafe\u0301 opens\n  at\xa09. It’s free.")
    save(run_of([result(0, case, scored(1))]))
    assert matching(find_run("latest"), Search(text=typed), {}).indexes == [0]


def test_the_store_and_the_report_put_scores_in_the_same_bands():
    results = plain([n / 100 for n in range(101)] + [None])
    save(run_of(results))
    counted = Counter((band(one.metrics_data[0].score), outcome(one)) for one in results)
    assert distributions(find_run("latest")) == {"Faithfulness": counted}
    assert (counted[2, "failed"], counted[9, "passed"], counted[None, "error"]) == (10, 11, 1)


def test_a_case_that_fails_and_has_an_error_is_found_as_both():
    results = plain([0.4, None, None, None, 1, None])
    results[2].metrics_data.append(scored(0, "Tone"))
    results[3].metrics_data.append(scored(0, "Length", report_only=True))
    results[5] = replace(results[5], failure="The answer is blank.")
    stored = find_run(save(run_of(results)).run_id)
    assert matching(stored, Search(), {}).indexes[:3] == [2, 0, 5]
    assert matching(stored, Search(outcome="error", sort="input"), {}).indexes == [1, 2, 3, 5]
    found = matching(stored, Search(outcome="failed"), {0: True})
    assert found.indexes == [2, 0, 5]
    assert found.counts == {
        "outcome": {"": 6, "passed": 1, "failed": 3, "error": 4, "not_applicable": 0},
        "metric": {"": 3, "Faithfulness": 1, "Tone": 1, "Length": 1},
        "mark": {"": 3, "none": 2, "right": 1, "wrong": 0},
    }


def test_a_result_that_was_replaced_is_found_by_its_last_outcome():
    run, writer = run_of(plain([1, 0])), RunWriter()
    writer.open(run)
    for draft in plain([1, 1]):
        writer.add(draft)
    writer.flush()
    assert matching(find_run("latest"), Search(outcome="failed"), {}).indexes == []
    writer.add(run.test_results[1], replaces=True)
    writer.close(run)
    assert matching(find_run("latest"), Search(outcome="failed"), {}).indexes == [1]


def test_names_sort_by_their_numbers():
    save(run_of(plain([1] * 12)))
    assert matching(find_run("latest"), Search(sort="-name"), {}).indexes[:3] == [11, 10, 9]
