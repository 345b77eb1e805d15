import random
from fractions import Fraction
from math import comb, floor

import numpy as np
import pytest

from research_assistant.errors import SettingsError
from research_assistant.review.stopping import compute_p_value


def try_every_run(labels, total, recall):
    """The published formula, in whole numbers."""
    chances = [1]
    for n in range(1, len(labels) + 1):
        k, urn = sum(labels[-n:]), total - len(labels) + n
        relevant = floor(sum(labels) / recall) + 1 - sum(labels[:-n])
        if relevant > urn:
            return 0
        ways = sum(comb(relevant, i) * comb(urn - relevant, n - i) for i in range(k + 1))
        chances.append(ways / comb(urn, n))
    return min(chances)


@pytest.mark.parametrize("recall", ["0.5", "0.55", "0.8", "0.95", "1"])
def test_it_is_the_published_formula(recall):
    rng = random.Random(recall)
    for _ in range(30):
        labels = [rng.random() < 8 / (at + 8) for at in range(rng.randrange(1, 80))]
        total = len(labels) + rng.randrange(60)
        expected = try_every_run(labels, total, Fraction(recall))
        assert compute_p_value(labels, total, float(recall)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "total", "expected"),
    [
        ([], 100, 1),
        ([], 0, 0),
        ([False] * 60, 100, 0.4),
        ([False] * 100, 100, 0),
        ([True] * 5, 100, 1),
        ([True] * 19, 20, 0),
    ],
)
def test_none_read_none_found_and_too_few_left_to_matter(labels, total, expected):
    assert compute_p_value(labels, total, np.float64(0.95)) == pytest.approx(expected)


def test_excludes_that_a_person_picked_are_no_evidence():
    labels = [True] * 10 + [False] * 980
    assert compute_p_value(labels, 1000, 0.95) < 0.05
    assert compute_p_value(labels, 1000, 0.95, picked=range(20, 990)) == pytest.approx(0.5)


def test_an_include_that_a_person_picked_still_counts_against_stopping():
    labels = [True] * 10 + [False] * 980 + [True]
    assert compute_p_value(labels, 1000, 0.95, picked=[990]) == pytest.approx(
        compute_p_value(labels, 1000, 0.95)
    )
    assert compute_p_value(labels, 1000, 0.95) > compute_p_value(labels[:-1], 1000, 0.95)


@pytest.mark.parametrize("recall", [0, -0.5, 95, float("nan"), "0.95", None, True])
def test_a_recall_that_is_no_share_is_refused(recall):
    with pytest.raises(SettingsError, match="above 0 and at most 1"):
        compute_p_value([True], 10, recall)
