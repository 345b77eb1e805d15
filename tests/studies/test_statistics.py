import random
from fractions import Fraction

import pytest
from scipy import stats

from benchmarks.false_alarms import called_different
from research_assistant.studies.comparison.statistics import (
    adjust_holm,
    compute_paired_interval,
    compute_paired_p_value,
    compute_wilson_interval,
    estimate_sample_size,
)


def flips(gains, losses, ties=0):
    return [Fraction(1)] * gains + [Fraction(-1)] * losses + [Fraction(0)] * ties


@pytest.mark.parametrize(("k", "n"), [(0, 1), (0, 20), (7, 20), (20, 20), (5100, 10000)])
def test_wilson_and_mcnemar_agree_with_scipy(k, n):
    result = stats.binomtest(k, n)
    assert compute_wilson_interval(k, n) == pytest.approx(
        tuple(result.proportion_ci(method="wilson"))
    )
    assert compute_paired_p_value(flips(k, n - k, 5)) == pytest.approx(result.pvalue)


@pytest.mark.parametrize("seed", range(5))
def test_with_repeats_it_is_the_exact_permutation_test(seed):
    rng = random.Random(seed)
    steps = [rng.randint(-2, 3) for _ in range(10)]
    exact = stats.permutation_test(
        (steps,), lambda x, axis: x.sum(axis), permutation_type="samples", vectorized=True
    )
    assert compute_paired_p_value([Fraction(step, 3) for step in steps]) == pytest.approx(
        exact.pvalue
    )


def test_the_paired_interval_is_wilsons_where_they_must_meet():
    assert compute_paired_p_value(flips(0, 0, 20)) == 1
    assert compute_paired_interval(flips(0, 0, 20)) == pytest.approx(
        (-compute_wilson_interval(0, 20)[1], compute_wilson_interval(0, 20)[1])
    )
    for gains, losses in [(14, 6), (20, 0)]:
        expected = [2 * limit - 1 for limit in compute_wilson_interval(gains, 20)]
        assert compute_paired_interval(flips(gains, losses)) == pytest.approx(expected)


def test_holm():
    assert adjust_holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(("arms", "repeats", "affinity"), [(2, 1, 0), (2, 5, 0.7), (5, 3, 0.7)])
def test_equal_arms_are_rarely_called_different(arms, repeats, affinity):
    # 5%, and two standard errors of 2,000 trials.
    assert called_different(2000, 30, arms, repeats, affinity) <= 0.06


def test_a_real_difference_is_found():
    assert called_different(50, 100, repeats=3, gap=0.2) >= 0.9


def test_the_questions_said_to_be_needed_are_about_enough():
    rng, n = random.Random(0), estimate_sample_size(0.2, 0.3)
    samples = (rng.choices(flips(1, 1, 1), (0.25, 0.05, 0.7), k=n) for _ in range(400))
    assert 0.75 <= sum(compute_paired_p_value(sample) < 0.05 for sample in samples) / 400 <= 0.92
