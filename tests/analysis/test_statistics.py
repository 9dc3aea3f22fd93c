import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from adjudge.analysis.agreement import agreement
from adjudge.analysis.paired_test import p_values, paired_interval
from adjudge.analysis.summary import mean_interval
from adjudge.analysis.true_rate import true_rate


def test_the_interval_of_zeros_and_ones_is_agresti_and_coulls():
    assert mean_interval(20, 15, 15) == pytest.approx((0.5275, 0.8919), abs=1e-4)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_the_interval_holds_the_mean_and_is_never_a_point(scores):
    low, high = mean_interval(len(scores), sum(scores), sum(score**2 for score in scores))
    assert 0 <= low <= sum(scores) / len(scores) <= high <= 1
    assert low < high


def test_a_few_changed_cases_get_an_exact_p_value():
    assert p_values([[-1]] * 5 + [[0]] * 95) == [2 / 2**5]
    assert (paired_interval([0] * 10), p_values([[0]] * 10)) == ((0, 0), [1])


@pytest.mark.parametrize("cases", [2, 3, 5, 30, 1000, 100_000])
def test_the_paired_interval_is_a_t_interval(cases):
    values = np.random.default_rng(0).normal(0, 0.01, cases)
    expected = tuple(ttest_1samp(values, 0).confidence_interval())
    assert paired_interval(values) == pytest.approx(expected, rel=1e-5)


def test_a_few_changes_among_many_small_ones_are_not_taken_for_normal():
    table = np.zeros((5000, 2))
    table[:4, 0], table[:, 1] = -1, np.resize([0.1, -0.1], 5000)
    assert p_values(table)[0] > 2 / 2**4 - 0.02


def test_metrics_that_move_together_or_not_at_all_hide_no_regression():
    assert p_values([[-1, 0, -0.5, -0.9, 0]] * 7) == [2 / 2**7, 1, 2 / 2**7, 2 / 2**7, 1]


def test_unrelated_metrics_are_corrected_for_each_other():
    table = [[-1, 0]] * 6 + [[0, -1]] * 6
    assert p_values(table) == pytest.approx([1 - (1 - 2 / 2**6) ** 2] * 2)


@pytest.mark.parametrize("cases", [200, 20_000])
def test_many_cases_get_the_p_value_of_a_t_test(cases):
    values = np.random.default_rng(0).normal(size=cases)
    values += 2 / cases**0.5 - values.mean()
    assert p_values(values[:, None]) == pytest.approx([ttest_1samp(values, 0).pvalue], abs=0.015)


@pytest.mark.parametrize(
    ("metrics", "cases", "trials"), [(1, 100, 1500), (4, 100, 600), (1, 20, 300)]
)
def test_false_alarms_come_about_one_time_in_twenty(metrics, cases, trials):
    random = np.random.default_rng(1)
    alarms = 0
    for _ in range(trials):
        quality = random.beta(4, 2, cases)
        before, after = np.clip(quality + random.normal(0, 0.15, (2, metrics, cases)), 0, 1)
        alarms += min(p_values((after - before).T)) < 0.05
    assert 0.025 < alarms / trials < 0.075


@pytest.mark.parametrize(("truth", "lenience"), [(0.6, 0.25), (0.85, -0.3), (0.5, 0)])
def test_the_corrected_interval_covers_the_truth_with_a_biased_judge(truth, lenience):
    random = np.random.default_rng(2)
    covered, raw_errors, errors = 0, [], []
    for _ in range(1000):
        good = random.random(1000) < truth
        scores = np.clip(random.normal(0.3 + 0.4 * good + lenience, 0.2), 0, 1)
        drawn = random.choice(1000, 100, replace=False)
        rate = true_rate(scores, list(zip(scores[drawn], good[drawn], strict=True)))
        covered += rate.interval[0] <= good.mean() <= rate.interval[1]
        errors.append(rate.estimate - good.mean())
        raw_errors.append(good[drawn].mean() - good.mean())
    assert 930 <= covered <= 975
    assert abs(np.mean(errors)) < 0.005
    assert np.std(errors) < np.std(raw_errors)


def test_agreement_on_a_worked_example():
    scores = [0.9, 0.8, 0.4, 0.6, 0.2]
    found = agreement(scores, [s >= 0.5 for s in scores], [True, True, True, False, False])
    assert (found.good_passed, found.good_failed, found.bad_passed, found.bad_failed) == (
        2,
        1,
        1,
        1,
    )
    assert (found.auc, found.kappa) == pytest.approx((5 / 6, 1 / 6))


def test_the_threshold_is_judged_on_rows_that_did_not_choose_it():
    separable = agreement([0.9] * 6 + [0.7] * 6, [True] * 12, [True] * 6 + [False] * 6)
    assert (separable.best_threshold, separable.best_balanced_accuracy) == (pytest.approx(0.8), 1)
    random = np.random.default_rng(3)
    noise = [agreement(random.random(30), [True] * 30, [True, False] * 15) for _ in range(20)]
    assert np.mean([found.best_balanced_accuracy for found in noise]) < 0.56
    assert sum(found.best_threshold is not None for found in noise) <= 1


def test_no_threshold_is_offered_when_the_present_one_is_as_good():
    good = [True] * 10 + [False] * 10
    assert agreement([0.9] * 10 + [0.1] * 10, good, good).best_threshold is None
