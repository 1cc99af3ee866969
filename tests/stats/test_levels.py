from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchledger.stats.levels import bounded_level, pass_all_k, pass_chances, t_level
from benchledger.stats.paired import clustered


def test_level_gives_the_worked_example():
    found = bounded_level(np.repeat([1.0, 0.0], [47, 5]), 0, 1)
    assert (found.value, found.low, found.high) == approx((0.9038, 0.8030, 0.9747), abs=5e-5)


@pytest.mark.parametrize("n", [2, 10, 5000])
def test_a_perfect_score_still_has_an_interval_that_reaches_it(n):
    found = bounded_level(np.full(n, 5.0), 1, 5)
    assert 1 <= found.low < found.value == found.high == 5


def test_one_item_has_no_interval():
    found = bounded_level(np.array([0.5]), 0, 1)
    assert (found.value, found.low, found.p) == (0.5, None, None)


def test_a_score_outside_the_range_is_refused():
    with pytest.raises(ValueError, match="outside"):
        bounded_level(np.array([0.5, 50]), 0, 1)


def test_an_unbounded_level_takes_the_t_interval():
    scores = np.array([3.0, 9, 4, 12])
    found = t_level(scores)
    assert (found.low, found.high) == approx(stats.t.interval(0.95, 3, 7, stats.sem(scores)))


def test_a_clustered_level_is_clipped_to_its_range():
    scores = np.repeat([1.0, 1, 1, 1, 0], 20)
    found = clustered(bounded_level(scores, 0, 1), scores, np.arange(100) // 20, bounds=(0, 1))
    assert (found.low, found.high) == approx((0.8 - 0.2 * stats.t.ppf(0.975, 4), 1))


@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("rule", [any, all])
def test_pass_rates_average_over_every_choice_of_k_attempts(rule, k):
    successes, attempts = np.array([0, 2, 2, 5, 4]), np.array([4, 6, 6, 5, 7])
    per_item = [
        np.mean([rule(chosen) for chosen in combinations(np.arange(tried) < passed, k)])
        for passed, tried in zip(successes, attempts, strict=True)
    ]
    assert pass_chances(successes, attempts, k, rule is all) == approx(per_item)
    if rule is all:
        assert pass_all_k(successes, attempts, k) == approx(np.mean(per_item))
