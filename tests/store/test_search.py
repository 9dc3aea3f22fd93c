from collections import Counter

import pytest
from sample_runs import plain, run_of, save, varied

from adjudge.store import find_run
from adjudge.store.outcome import band, outcome
from adjudge.store.search import Search, distributions, matching


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        (Search(), [2, 0, 1, 3]),
        (Search(sort="best"), [1, 0, 2, 3]),
        (Search(sort="input"), [0, 1, 2, 3]),
        (Search(outcome="error"), [1]),
        (Search(metric="Tone [GEval]", outcome="passed"), [0, 1]),
        (Search(metric="Tone [GEval]", band=9, sort="best"), [1, 0]),
        (Search(text=" FREE helmet "), [0]),
        (Search(text="商店"), [2]),
        (Search(text="503"), [1]),
        (Search(text="%"), []),
        (Search(text="' OR 1 --", metric="' OR 1 --"), []),
    ],
)
def test_cases_are_filtered_and_sorted(search, expected):
    save(run_of(varied()))
    assert list(matching(find_run("latest"), search)) == expected


def test_the_store_and_the_report_put_scores_in_the_same_bands():
    results = plain([n / 100 for n in range(101)] + [None])
    save(run_of(results))
    counted = Counter((band(one.metrics_data[0].score), outcome(one)) for one in results)
    assert distributions(find_run("latest")) == {"Faithfulness": counted}
    assert (counted[2, "failed"], counted[9, "passed"], counted[None, "error"]) == (10, 11, 1)
