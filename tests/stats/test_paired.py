import math

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

from benchledger.stats.estimate import Z
from benchledger.stats.paired import clustered, score_difference, t_difference
from benchledger.stats.power import resolvable_effect
from benchledger.stats.sample import differences


def pairs(gained, lost, n):
    return np.array([1.0] * gained + [-1.0] * lost + [0.0] * (n - gained - lost))


def defined_z(d, span, run_variance, theta):
    if theta > d.mean():
        d, theta = -d, -theta
    gaps, largest = d - theta, 1 / (theta + span)

    def balance(weight):
        return (gaps / (1 + weight * gaps)).sum()

    edge = largest * (1 - 1e-13)
    weight = optimize.brentq(balance, 0, edge) if balance(edge) < 0 else largest
    return gaps.mean() / math.sqrt(gaps.mean() / weight / d.size + run_variance)


def tango_z(gained, lost, n, theta):
    b = -gained - lost + (2 * n - gained + lost) * theta
    q = (math.sqrt(b * b + 8 * n * lost * theta * (1 - theta)) - b) / (4 * n)
    return (gained - lost - n * theta) / math.sqrt(n * (2 * q + theta * (1 - theta)))


@pytest.mark.parametrize(
    ("d", "expected"),
    [
        ([1, 1] + [2 / 3] * 4 + [-1 / 3] + [0] * 12, (0.2281, 0.0215, 0.4272, 0.0374)),
        (pairs(12, 3, 50), (0.18, 0.0314, 0.3299, 0.0201)),
        (pairs(0, 0, 20), (0, -0.1611, 0.1611, 1)),
    ],
)
def test_score_interval_gives_the_worked_examples(d, expected):
    found = score_difference(np.array(d), 1)
    assert (found.value, found.low, found.high, found.p) == approx(expected, abs=5e-5)


@pytest.mark.parametrize("counts", [(12, 3, 50), (5, 0, 9), (0, 4, 200), (7, 7, 14), (1, 2, 3)])
def test_pass_fail_pairs_give_tangos_interval_and_mcnemars_p(counts):
    found = score_difference(pairs(*counts), 1)
    gained, lost, _ = counts
    assert tango_z(*counts, found.low) == approx(Z)
    assert tango_z(*counts, found.high) == approx(-Z)
    assert found.p == approx(stats.chi2.sf((gained - lost) ** 2 / (gained + lost), 1))


@pytest.mark.parametrize("run_variance", [0, 0.02])
@pytest.mark.parametrize("n", [2, 7, 60, 3000])
def test_score_interval_and_p_follow_their_definition(n, run_variance):
    rng = np.random.default_rng(n)
    for d in (rng.uniform(-4, 4, n), rng.normal(1, 0.1, n), rng.integers(-2, 4, n) / 1.0):
        found = score_difference(d, 4, run_variance)
        assert defined_z(d, 4, run_variance, found.low) == approx(Z)
        assert defined_z(d, 4, run_variance, found.high) == approx(Z)
        for theta in rng.uniform(found.low - 0.02, found.high, 5):
            assert found.p_at(theta) == approx(
                2 * stats.norm.sf(defined_z(d, 4, run_variance, theta))
            )


def test_score_interval_stays_within_the_span():
    assert score_difference(pairs(5, 0, 5), 1).high == 1
    noisy = score_difference(pairs(3, 1, 8), 1, run_variance=4)
    assert (noisy.low, noisy.high, noisy.p_at(1.1)) == (-1, 1, 0)


@pytest.mark.parametrize("d", [[], [0, math.nan], [-math.inf, 0], [0, 1.5]])
def test_impossible_differences_are_refused(d):
    with pytest.raises(ValueError, match=r"finite|span"):
        score_difference(np.array(d), 1)


def test_t_interval_matches_scipy():
    d = np.random.default_rng(1).normal(0.4, 1, 12)
    found, expected = t_difference(d), stats.ttest_1samp(d, 0)
    assert (found.low, found.high) == approx(tuple(expected.confidence_interval()))
    assert found.p == approx(expected.pvalue)


def test_run_variance_adds_to_the_t_variance():
    found = t_difference(np.array([1.0, 2, 3]), run_variance=2)
    assert found.high == approx(2 + stats.t.ppf(0.975, 2) * math.sqrt(1 / 3 + 2))


@pytest.mark.parametrize("d", [[3.0], [2.0] * 5, [0.1 + 0.2, 0.3, 0.3], [1000.2 - 1000.1, 0.1]])
def test_differences_without_real_variance_give_no_t_interval(d):
    found = t_difference(np.array(d), run_variance=1)
    assert (found.low, found.high, found.p) == (None, None, None)


def test_rounding_is_not_a_difference():
    gaps = differences(np.array([0.3, 1000.3, 1e-9]), np.array([0.1 + 0.2, 1000.1 + 0.2, 2e-9]))
    assert gaps.tolist() == [0, 0, 1e-9]
    assert score_difference(np.array([0.1, 0.2, -0.3]), 1).value == 0


def test_real_groups_widen_the_interval_to_the_jackknifes():
    rng = np.random.default_rng(2)
    groups = rng.integers(0, 8, 400) * 3
    d = rng.normal(0, 0.2, 24)[groups] + rng.normal(0, 0.05, 400)
    moves = [d[groups != group].mean() - d.mean() for group in set(groups)]
    error = math.sqrt(7 / 8 * np.square(moves).sum() + 0.001)
    found = clustered(score_difference(d, 1, 0.001), d, groups, (-1, 1), 0.001)
    assert (found.low, found.high) == approx(stats.t.interval(0.95, 7, d.mean(), error))
    assert found.p == approx(2 * stats.t.sf(abs(d.mean()) / error, 7))
    assert found.method == "score+cluster"


@pytest.mark.parametrize("d", [pairs(0, 0, 20), pairs(6, 0, 20)])
def test_groups_that_agree_never_narrow_the_interval(d):
    plain = score_difference(d, 1)
    found = clustered(plain, d, np.arange(20) % 5, (-1, 1))
    assert found.low <= plain.low < plain.high <= found.high
    assert found.p >= plain.p


def test_fewer_than_five_groups_change_nothing():
    d = pairs(6, 1, 20)
    plain = score_difference(d, 1)
    assert clustered(plain, d, np.arange(20) // 5) is plain


def test_resolvable_effect_is_the_largest_of_its_three_limits():
    tied, mixed = pairs(0, 0, 20), pairs(12, 3, 50)
    assert resolvable_effect(tied, None, 0, score_difference(tied, 1)) == approx(0.1611, abs=5e-5)
    assert resolvable_effect(tied, 0.4, 0, score_difference(tied, 1)) == 0.4
    assert resolvable_effect(mixed, 0, 0.01, score_difference(mixed, 1, 0.01)) == approx(
        2.8 * math.sqrt(mixed.var(ddof=1) / 50 + 0.01)
    )
    assert resolvable_effect(tied, 0.4, 0, t_difference(tied)) is None
