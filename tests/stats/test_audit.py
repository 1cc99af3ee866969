import statistics

import numpy as np
import pytest
from scipy import stats as scipy_stats

from benchledger.stats.audit import corrected, corrected_difference, favour
from benchledger.stats.levels import wilson


def by_definition(y, g, rest, padding):
    k, n = len(y), len(y) + len(rest)
    y2, g2 = [*y, *(row[0] for row in padding)], [*g, *(row[1] for row in padding)]
    mean, var = statistics.fmean, statistics.pvariance
    covariance = mean([(a - mean(y2)) * (b - mean(g2)) for a, b in zip(y2, g2, strict=True)])
    weight = min(max(covariance / max(var(g2), var([*g, *rest])), 0), 1)
    centre = mean(y2) + (1 - k / n) * weight * (mean(rest) - mean(g2))
    residuals = [a - weight * b for a, b in zip(y2, g2, strict=True)]
    variance = (k / n * var(y2) + (1 - k / n) * var(residuals)) / k
    half = scipy_stats.t.ppf(0.975, k - 2) * variance**0.5
    return mean(y) + weight * (mean([*g, *rest]) - mean(g)), centre - half, centre + half


def test_a_corrected_difference_and_level_follow_their_definition():
    rng = np.random.default_rng(1)
    truth = rng.choice([1.0, 2, 5], 200, p=[0.1, 0.2, 0.7])
    judged = np.where(rng.random(200) < 0.2, 5, truth)
    level = truth[:40], judged[:40], judged[40:]
    found = corrected(*level, (1, 5))
    expected = by_definition(*level, [(1, 5), (5, 1)])
    assert (found.value, found.low, found.high) == pytest.approx(expected)
    gaps = [each - 4 for each in level]
    found = corrected_difference(*gaps, 4)
    expected = by_definition(*gaps, [(-4, 0), (4, 0)])
    assert (found.value, found.low, found.high) == pytest.approx(expected)


def audits(labels, false_passes, false_fails, rates, datasets=400):
    """Of 500 items and two arms: the favour and the corrected difference, for each dataset."""
    rng = np.random.default_rng(labels)
    for _ in range(datasets):
        passes = rng.random((2, 500)) < np.array(rates)[:, None]
        wrong = np.where(passes, np.array(false_fails)[:, None], np.array(false_passes)[:, None])
        judged = passes ^ (rng.random((2, 500)) < wrong)
        y, g = (np.diff(each.astype(float), axis=0)[0] for each in (passes, judged))
        sample = y[:labels], g[:labels]
        yield favour(sample[1] - sample[0], 1), corrected_difference(*sample, g[labels:], 1)


@pytest.mark.parametrize(("labels", "least_exposed"), [(30, 0.15), (60, 0.55), (200, 0.98)])
def test_a_favour_of_16_points_is_exposed_and_seldom_survives_correction(labels, least_exposed):
    found = list(audits(labels, (0, 0.4), (0, 0), (0.6, 0.6)))
    assert np.mean([favoured.value for favoured, _ in found]) == pytest.approx(0.16, abs=0.01)
    assert np.mean([favoured.low > 0 for favoured, _ in found]) >= least_exposed
    assert np.mean([corrected.low > 0 for _, corrected in found]) <= 0.04


@pytest.mark.parametrize("labels", [30, 60, 200])
def test_with_a_judge_that_is_seldom_wrong_the_corrected_interval_holds_the_truth(labels):
    found = list(audits(labels, (0.02, 0.02), (0.02, 0.02), (0.9, 0.95)))
    assert np.mean([each.low <= 0.05 <= each.high for _, each in found]) >= 0.93


def test_a_judge_that_matches_every_label_still_leaves_an_interval():
    same = np.zeros(30)
    for found in (favour(same - same, 1), corrected_difference(same, same, np.zeros(470), 1)):
        assert found.low < found.value == 0 < found.high


def test_with_every_item_labelled_the_judge_plays_no_part():
    trusted = np.array([1.0, 0, 0, -1, 1] * 8)
    found = [corrected_difference(trusted, g, np.empty(0), 1) for g in (trusted, -trusted)]
    assert found[0] == found[1]
    assert found[0].value == pytest.approx(0.2)


def test_a_judge_that_reverses_both_arms_has_a_favour_of_twice_the_range():
    found = favour(np.full(30, 2.0), 1)
    assert 1 < found.low < found.value == found.high == 2


@pytest.mark.parametrize(("wrong", "n"), [(0, 7), (24, 60), (5, 5)])
def test_error_rates_have_wilsons_interval(wrong, n):
    expected = scipy_stats.binomtest(wrong, n).proportion_ci(method="wilson")
    found = wilson(wrong, n)
    assert (found.value, found.low, found.high) == pytest.approx((wrong / n, *expected))


def test_equal_weights_change_nothing_and_others_give_the_weighted_mean():
    trusted, judged, rest = (
        np.array([1.0, 0, 0, -1] * 10),
        np.array([1.0, 1, 0, 0] * 10),
        np.ones(9),
    )
    plain = corrected_difference(trusted, judged, rest, 1)
    assert corrected_difference(trusted, judged, rest, 1, np.ones(49)).low == pytest.approx(
        plain.low
    )
    weights, passes = np.array([2.5, 0.5, 0.5, 0.5] * 10), np.array([1.0, 0, 0, 1] * 10)
    assert corrected(passes, judged, np.empty(0), (0, 1), weights).value == pytest.approx(0.75)
    assert favour(judged - passes, 1, weights).value == 0


def test_a_suites_corrected_interval_covers_though_its_datasets_are_sampled_unequally():
    rng, sizes, labels = np.random.default_rng(0), np.array([450, 50]), 30
    dataset = np.repeat([0, 1], sizes)
    order = np.argsort(np.concatenate([np.arange(n) >= labels for n in sizes]), kind="stable")
    weights, shares = (sizes.sum() / 2 / sizes)[dataset][order], np.repeat(labels / sizes, labels)
    covered = 0
    for _ in range(500):
        trusted = (rng.random(500) < np.array([0.1, 0.5])[dataset]).astype(float)
        judged = np.maximum(trusted, rng.random(500) < np.array([0.05, 0.4])[dataset])[order]
        sample = trusted[order][: 2 * labels], judged[: 2 * labels], judged[2 * labels :]
        found = corrected_difference(*sample, 1.0, weights, shares)
        covered += found.low <= 0.3 <= found.high
    assert covered >= 0.94 * 500
