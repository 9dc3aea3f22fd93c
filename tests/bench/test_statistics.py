import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from adjudge.bench import statistics
from adjudge.bench.comparison import ALL, MEAN, compare
from adjudge.bench.datasets import Row
from adjudge.bench.families import baselines
from adjudge.bench.frameworks import RowResult

FIELDS = {"input": "q", "actual_output": "a", "expected_output": "e"}


def rows(labels, groups=None, sources=None):
    return [
        Row(str(n), str(sources[n] if sources else n), groups[n] if groups else "", label, FIELDS)
        for n, label in enumerate(labels)
    ]


def compared(cases, **scores):
    results = {
        name: [RowResult(error=x) if isinstance(x, str) else RowResult(x) for x in values]
        for name, values in scores.items()
    }
    return compare("set", "correctness", cases, results)


def test_a_worked_example():
    labels, scores = np.array([0, 0, 1, 0, 1, 1]), np.array([0.1, 0.2, 0.3, 0.6, 0.7, 0.9])
    assert statistics.agreement(labels, scores, np.array([*"abbaba"]), False) == pytest.approx(
        {
            "auc": 8 / 9,  # One of nine pairs is out of order.
            "spearman": 10.5 / math.sqrt(17.5 * 13.5),
            "best_f1": 6 / 7,  # Failing the lowest four finds all three, with one false alarm.
            "held_out_f1": 4 / 7,  # b's threshold, 0.25, misses 0.6; a's, 0.75, fails two good.
            "balanced_accuracy": 2 / 3,
            "best_balanced_accuracy": 5 / 6,
        }
    )


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=20), st.booleans())
def test_weighted_draws_equal_the_libraries_on_repeated_rows(triples, graded):
    labels, scores, counts = np.array(triples).T
    labels = labels if graded else labels % 2
    y, x = labels.repeat(counts), scores.repeat(counts)
    [found] = statistics.redrawn(labels, scores, counts[None], graded)
    if len(set(y)) < 2 or (graded and len(set(x)) < 2):
        assert np.isnan(found)
    else:
        assert found == pytest.approx(spearmanr(y, x).statistic if graded else roc_auc_score(y, x))


def test_copies_of_a_source_do_not_narrow_the_interval():
    chance = np.random.default_rng(0)
    labels = [0, 1] * 15
    scores = [(label + 2 * chance.random()) / 3 for label in labels]
    once = compared(rows(labels), a=scores).agreement[ALL]["a"]
    copies = compared(rows(labels * 5, sources=[*range(30)] * 5), a=scores * 5).agreement[ALL]["a"]
    assert once["low"] < once["auc"] < once["high"]
    assert (copies["low"], copies["high"]) == pytest.approx((once["low"], once["high"]))


def test_too_few_sources_give_no_interval():
    figures = compared(rows([0, 1] * 4, sources="aabbccdd"), a=[0, 1] * 4).agreement[ALL]["a"]
    assert figures["auc"] == 1
    assert "low" not in figures


def test_the_paired_test_tells_a_worse_framework_from_an_equal_one():
    labels = [0, 1] * 20
    table = compared(rows(labels), a=labels, same=labels, worse=[0, 1, 1, 0] * 10).agreement[ALL]
    assert table["a"]["leader"]
    assert table["same"]["p"] == 1
    assert table["worse"]["p"] == pytest.approx(5 * 2 / 1001)  # Holm's, over five comparisons.
    assert table["baseline: always pass"]["auc"] == 0.5


def test_errors_are_counted_and_everyone_is_compared_on_common_rows():
    result = compared(
        rows([0, 1, 0, 1, 1]), a=[0, 1, 0, "lost", None], b=[0, 1, 0, 0, 0], dead=["down"] * 5
    )
    assert result.common_rows == 3
    assert result.agreement[ALL]["a"]["auc"] == result.agreement[ALL]["b"]["auc"] == 1
    assert "dead" not in result.agreement[ALL]
    assert [result.work["a"][name] for name in ("scored", "errors", "not_applicable")] == [3, 1, 1]
    assert "dead, 5 x error: down" in result.notes


def test_groups_have_their_own_figures_and_a_mean():
    result = compared(rows([0, 1, 0, 1, 0, 1, 1], "xxyyyyz"), a=[0, 1, 0.5, 0.5, 0.5, 0.5, 1])
    found = {part: table["a"]["auc"] for part, table in result.agreement.items() if part != ALL}
    assert found == {"group: x": 1, "group: y": 0.5, MEAN: 0.75}
    assert "Left out, with one class only: group: z." in result.notes


def test_too_few_sources_for_an_interval_are_explained():
    result = compared(rows([0, 1, 0, 1]), a=[0, 1, 0, 1])
    assert "low" not in result.agreement[ALL]["a"]
    assert "need 5 sources, and these rows have 4" in result.notes[0]


def test_graded_labels_are_compared_by_rank():
    result = compared(rows([0, 0.25, 0.5, 0.75, 1]), a=[0.1, 0.3, 0.2, 0.8, 0.9])
    assert result.main == "spearman"
    assert result.agreement[ALL]["a"]["spearman"] == pytest.approx(1 - 6 * 2 / 120)
    assert "auc" not in result.agreement[ALL]["a"]


def test_baselines():
    context = {"retrieval_context": ["The cat sat", "down."]}
    cases = [context | {"actual_output": text} for text in ("the CAT ran", "sat down", "")]
    found = baselines("faithfulness", cases)
    assert found["word overlap"] == pytest.approx([(2 / 3 + 1 / 2) / 2, 1, 0])
    assert found["answer length"] == pytest.approx([1 / 6, 3 / 6, 5 / 6])


def test_holm():
    assert statistics.holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
