import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchledger.stats import ranks, timing
from benchledger.stats.paired import t_difference


def test_hodges_lehmann_gives_the_worked_example():
    base, arm = np.array([100.0, 102, 104, 106, 108]), np.array([90.0, 91, 93, 95, 101])
    found = timing.hodges_lehmann_ratio(base, arm)
    ratios = np.exp([found.value, found.low, found.high])
    assert (*ratios, found.p) == approx((0.8962, 0.8491, 0.9712, 0.0159), abs=5e-5)


@pytest.mark.parametrize(
    ("n", "m", "decimals", "method"),
    [
        (5, 9, 12, "exact"),
        (49, 31, 12, "exact"),
        (60, 7, 12, "asymptotic"),
        (20, 25, 0, "asymptotic"),
    ],
)
def test_p_is_mann_whitneys(n, m, decimals, method):
    rng = np.random.default_rng(n)
    base, arm = rng.normal(0, 2, n).round(decimals), rng.normal(0.3, 2, m).round(decimals)
    found = ranks.hodges_lehmann_shift(base, arm)
    for theta in (0, 4, -2.5):
        expected = stats.mannwhitneyu(arm - theta, base, method=method)
        assert found.p_at(theta) == approx(expected.pvalue)


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize(("n", "m"), [(700, 900), (6, 30_000), (30_000, 6)])
def test_large_samples_select_the_same_values_as_the_full_table(n, m, decimals):
    rng = np.random.default_rng(n)
    base, arm = rng.lognormal(0, 1, n).round(decimals), rng.lognormal(0.1, 1, m).round(decimals)
    table = np.sort(np.subtract.outer(arm, base), axis=None)
    ties = sum((t**3 - t).sum() for t in (np.unique_counts(x).counts for x in (base, arm)))
    deviation = math.sqrt(n * m / 12 * (n + m + 1 - ties / ((n + m) * (n + m - 1))))
    k = (stats.norm.cdf(np.arange(n * m) + 0.5, n * m / 2, deviation) <= 0.025).sum()
    found = ranks.hodges_lehmann_shift(base, arm)
    expected = (np.median(table), table[k - 1], table[-k])
    assert (found.value, found.low, found.high) == approx(expected, abs=1e-12)


def test_four_samples_give_a_shift_but_no_interval():
    found = ranks.hodges_lehmann_shift(np.arange(4.0), np.arange(9.0))
    assert (found.value, found.low, found.p) == (2.5, None, None)


def test_times_equal_but_for_rounding_do_not_differ():
    base, arm = np.full(80, 0.3), np.full(80, 0.1 + 0.2)
    for found in (
        timing.hodges_lehmann_ratio(base, arm),
        ranks.hodges_lehmann_shift(base, arm),
        timing.paired_median_ratio(np.log(arm / base)),
        timing.tail_ratio(base, arm, 0.95),
    ):
        assert (found.value, found.low, found.high, found.p) == (0, 0, 0, 1)


@pytest.mark.parametrize(("q", "needed"), [(0.5, 6), (0.95, 72), (0.99, 368)])
def test_a_quantile_has_limits_only_with_enough_samples(q, needed):
    times = np.arange(1.0, needed + 1)
    short = timing.quantile_level(times[1:], q)
    assert timing.samples_needed(q) == needed
    assert timing.quantile_level(times, q).high == needed
    assert (short.value, short.low, short.high) == (approx(np.quantile(times[1:], q)), None, None)
    assert timing.tail_ratio(times, times[1:], q).p is None


@pytest.mark.parametrize(("n", "q"), [(6, 0.5), (101, 0.5), (72, 0.95), (50_000, 0.99)])
def test_quantile_limits_are_the_binomial_order_statistics(n, q):
    cdf = stats.binom.cdf(np.arange(n + 1), n, q)
    found = timing.quantile_level(np.arange(1.0, n + 1), q)
    assert (found.low, found.high) == ((cdf <= 0.025).sum(), 1 + (cdf < 0.975).sum())


def test_paired_median_has_the_sign_tests_p():
    logs = np.random.default_rng(0).normal(-0.05, 0.1, 31)
    found = timing.paired_median_ratio(logs)
    assert found.value == np.median(logs)
    assert found.p == approx(stats.binomtest((logs > 0).sum(), 31).pvalue)


def test_unchanged_items_count_against_a_typical_change():
    found = timing.paired_median_ratio(np.repeat([0.0, -0.2], [20, 10]))
    assert (found.value, found.p) == (0, 1)


def test_tail_ratio_divides_opposite_limits():
    base, arm = np.random.default_rng(0).lognormal(size=(2, 300))
    before, after = timing.quantile_level(base, 0.95), timing.quantile_level(arm, 0.95)
    found = timing.tail_ratio(base, arm, 0.95)
    assert np.exp([found.value, found.low, found.high]) == approx(
        [after.value / before.value, after.low / before.high, after.high / before.low]
    )


def test_mean_ratio_follows_the_delta_method():
    rng = np.random.default_rng(0)
    base = rng.lognormal(size=15)
    arm = base * rng.lognormal(0.2, 0.1, 15)
    value = math.log(arm.mean() / base.mean())
    gradient = np.array([-1 / base.mean(), 1 / arm.mean()])
    error = math.sqrt(gradient @ np.cov(base, arm) @ gradient / 15)
    paired, unpaired = timing.mean_ratio(base, arm, True), timing.mean_ratio(base, arm, False)
    welch = stats.ttest_ind(arm / arm.mean(), base / base.mean(), equal_var=False)
    assert (paired.low, paired.high) == approx(stats.t.interval(0.95, 14, value, error))
    assert (unpaired.low - value, unpaired.high - value) == approx(welch.confidence_interval())
    assert timing.mean_ratio(base, base * 1.1, True).low is None


def test_zero_takes_half_the_smallest_time_of_any_arm():
    (base, arm), zeros = timing.positive_times([np.array([0.0, 8]), np.array([3.0, 0])])
    assert (base.tolist(), arm.tolist(), zeros) == ([1.5, 8], [3, 1.5], 2)
    assert timing.positive_times([np.zeros(2)])[0][0].tolist() == [1, 1]
    with pytest.raises(ValueError, match="negative"):
        timing.positive_times([np.array([-1.0])])


def test_run_shift_pools_the_arms():
    shift = timing.run_shift([np.array([0.0, 0.1, 0.2]), np.array([1.0])])
    half_width = stats.t.ppf(0.975, 2) * 0.1 * math.sqrt(4 / 3)
    assert shift == timing.RunShift(approx(0.1 * math.sqrt(2)), approx(half_width), 2)
    assert timing.run_shift([np.ones(1), np.ones(1)]) is None


def test_widening_a_t_interval_adds_the_variances():
    logs = np.array([0.1, 0.3, 0.2, 0.5])
    shift = timing.RunShift(0.1, stats.t.ppf(0.975, 3) * 0.07, 3)
    found, expected = timing.widen(t_difference(logs), shift), t_difference(logs, 0.07**2)
    assert (found.low, found.high, found.p) == approx((expected.low, expected.high, expected.p))


def test_runs_that_did_not_move_widen_nothing():
    plain = t_difference(np.array([0.1, 0.3]))
    assert timing.widen(plain, timing.run_shift([np.ones(3)])) is plain
    assert timing.widen(plain, None) is plain
