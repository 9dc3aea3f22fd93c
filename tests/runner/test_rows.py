import numpy as np
import pandas as pd
import pytest

from adjudge import evaluate

ROWS = [{"id": 7, "Question": "Where?", "answer": "Oslo", "ground_truth": "Oslo", "team": "a"}]


@pytest.mark.parametrize("rows", [ROWS, pd.DataFrame(ROWS)])
def test_dicts_and_frames_take_a_files_column_names(rows):
    [result] = evaluate(rows, ["exact-match"]).test_results
    assert (result.id, result.input, result.metadata["team"]) == ("7", "Where?", "a")
    assert result.metrics_data[0].score == 1


@pytest.mark.parametrize("others", [{}, {"id": [1, 2]}])
@pytest.mark.parametrize("chunks", [np.array(["p", "q"]), '["p", "q"]'])
def test_a_frames_lists_are_read_whatever_its_other_columns(chunks, others):
    texts = dict.fromkeys(("input", "actual_output", "expected_output"), ("a", "b"))
    frame = pd.DataFrame(texts | {"retrieval_context": [chunks, pd.NA]} | others)
    results = evaluate(frame, ["exact-match"]).test_results
    assert [result.retrieval_context for result in results] == [["p", "q"], None]
