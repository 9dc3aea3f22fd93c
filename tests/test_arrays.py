"""numpy's and pandas's values, wherever users put them."""

import json

import numpy as np
import pandas as pd
import pytest

from adjudge import InputError, evaluate
from adjudge._internal.serialize import from_json, to_json
from adjudge.metrics import ToolCorrectnessMetric
from adjudge.test_case import LLMTestCase, ToolCall
from adjudge.tracing import observe

MANY = list(range(2000))


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (np.array(MANY), MANY),
        (np.int64(3), 3),
        (np.True_, True),
        (np.longdouble(1.5), "1.5"),
        (np.datetime64("2027-01-02T03:04:05.000000006"), "2027-01-02T03:04:05.000000006"),
        (pd.Series(MANY, name="n"), {"name": "n", "index": MANY, "data": MANY}),
        (pd.DataFrame({"n": MANY}), {"columns": ["n"], "index": MANY, "data": [[n] for n in MANY]}),
    ],
)
def test_they_are_judged_and_stored_whole(value, data):
    case = LLMTestCase("q", {"v": value}, metadata={"v": value})
    stored = from_json(LLMTestCase, to_json(case))
    assert json.loads(stored.actual_output) == stored.metadata == {"v": data}


@pytest.mark.parametrize("ids", [np.array([3, 1]), np.array([[3, 1]]), [[3, 1]]])
def test_an_index_searchs_ids_are_a_ranking(ids):
    case = LLMTestCase("q", retrieved_ids=ids, expected_ids=[np.int64(1)])
    assert evaluate([case], ["mrr"]).test_results[0].metrics_data[0].score == 0.5


@pytest.mark.parametrize("field", ["retrieved_ids", "expected_ids"])
@pytest.mark.parametrize("ids", [np.array([[3, 1], [2, 4]]), [np.array([3, 1]), np.array([2])]])
def test_the_ids_of_several_queries_are_refused(field, ids):
    with pytest.raises(InputError, match="one query"):
        LLMTestCase("q", **{field: ids})


@pytest.mark.parametrize(
    "gap", [pd.NA, pd.NaT, np.nan, np.float32("nan"), np.datetime64("NaT", "s")]
)
def test_every_kind_of_gap_is_a_missing_value(gap):
    assert LLMTestCase("q", gap, context=gap, tools_called=gap) == LLMTestCase("q")


@pytest.mark.parametrize(
    ("cell", "chunks"),
    [(np.array(["p", "q"]), ["p", "q"]), (pd.Series(["p", "q"]), ["p", "q"]), (pd.NA, None)],
)
def test_a_rows_cells_are_read(cell, chunks):
    row = {"question": "a", "answer": "b", "ground_truth": "b", "contexts": cell}
    assert evaluate([row], ["exact-match"]).test_results[0].retrieval_context == chunks


@pytest.mark.parametrize(("ids", "score"), [([1, 2], 1), ([1, 3], 0)])
def test_a_tools_array_is_compared_as_a_list(ids, score):
    called, expected = (
        [ToolCall("get", input={"ids": given})] for given in (np.array(ids), [1, 2])
    )
    case = LLMTestCase("q", tools_called=called, expected_tools=expected)
    assert ToolCorrectnessMetric(evaluation_params=["input_parameters"]).measure(case) == score


def test_a_span_holds_an_arrays_items():
    search = observe(name="search")(lambda: np.arange(1500))
    case = LLMTestCase("q", expected_output="1500")
    run = evaluate([case], ["exact-match"], task=lambda text: str(len(search())))
    [span] = (span for span in run.test_results[0].spans if span.name == "search")
    assert json.loads(span.output) == MANY[:1500]
