from math import log2

import pytest

from adjudge import InputError
from adjudge.metrics import HitRateMetric, MRRMetric, NDCGMetric
from adjudge.test_case import LLMTestCase


@pytest.mark.parametrize(
    ("retrieved", "expected", "k", "scores"),
    [
        ("ab", "ba", None, (1, 1, 1)),
        ("xy", "a", None, (0, 0, 0)),
        ("", "a", None, (0, 0, 0)),
        ("xab", "ab", None, (1, 1 / 2, (1 / log2(3) + 1 / 2) / (1 + 1 / log2(3)))),
        ("xxa", "a", 2, (0, 0, 0)),
        ("a", "abc", None, (1, 1, 1 / (1 + 1 / log2(3) + 1 / 2))),
        ("ax", "abc", 1, (1, 1, 1)),
        ("aaa", "aa", None, (1, 1, 1)),
        ("a", "", None, (None, None, None)),
    ],
)
def test_worked_scores(retrieved, expected, k, scores):
    case = LLMTestCase("Q", retrieved_ids=list(retrieved), expected_ids=list(expected))
    for kind, score in zip((HitRateMetric, MRRMetric, NDCGMetric), scores, strict=True):
        assert kind(k).measure(case) == pytest.approx(score)
        assert kind(k, strict_mode=True).measure(case) == (score and int(score))


def test_numbers_are_ids_and_k_is_in_the_name():
    metric = MRRMetric(k=5)
    assert metric.measure(LLMTestCase("Q", retrieved_ids=[7, 8], expected_ids=["8"])) == 0.5
    assert metric.result.name == "MRR@5"
    with pytest.raises(InputError, match="`k`"):
        MRRMetric(0)


def test_an_id_that_became_a_float_is_still_that_id():
    assert MRRMetric().measure(LLMTestCase("q", retrieved_ids=[1.5, 7.0], expected_ids=[7])) == 0.5
