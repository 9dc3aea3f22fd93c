import pandas as pd
import pytest

from adjudge import evaluate

ROWS = [{"id": 7, "Question": "Where?", "answer": "Oslo", "ground_truth": "Oslo", "team": "a"}]


@pytest.mark.parametrize("rows", [ROWS, pd.DataFrame(ROWS)])
def test_dicts_and_frames_take_a_files_column_names(rows):
    [result] = evaluate(rows, ["exact-match"]).test_results
    assert (result.id, result.input, result.metadata["team"]) == ("7", "Where?", "a")
    assert result.metrics_data[0].score == 1
