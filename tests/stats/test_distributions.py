"""Tail areas and our root finder, against `scipy.stats` and `scipy.optimize`."""

import math

import pytest
from scipy import optimize, stats

from benchledger.stats.estimate import at_least, at_most, t_critical, t_p
from benchledger.stats.roots import crossing

DEGREES = [0.3, 1, 1.5, 2, 4.7, 28, 234, 1e4, 1e7, math.inf]


@pytest.mark.parametrize("degrees", DEGREES)
def test_the_t_tails_are_scipys_from_the_centre_to_far_out(degrees):
    ts = [0, 1e-9, 1e-3, 0.5, 1.96, -3, 8, 30, 1e3, 1e9]
    expected = [2 * stats.t.sf(abs(t), degrees) for t in ts]
    assert [t_p(t, degrees) for t in ts] == pytest.approx(expected, rel=1e-8, abs=1e-300)
    assert t_p(math.inf, degrees) == 0
    assert t_critical(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-8)


@pytest.mark.parametrize(("n", "q"), [(1, 0.5), (6, 0.5), (72, 0.95), (100_000, 0.99)])
def test_the_binomial_tails_are_scipys(n, q):
    for k in (-1, 0, int(n * q), n - 1, n, n + 1):
        assert at_most(k, n, q) == pytest.approx(stats.binom.cdf(k, n, q), rel=1e-8)
        assert at_least(k, n, q) == pytest.approx(stats.binom.sf(k - 1, n, q), rel=1e-8)


@pytest.mark.parametrize(
    ("rising", "low", "high"),
    [
        (lambda x: x**3 - 2 * x - 5, 1, 3),
        (lambda x: math.exp(x) - 1e-9, -50, 50),
        (lambda x: math.atan(1e6 * (x - 1e-7)), 0, 1e6),
        (lambda x: (x - 0.3) ** 5, 0, 1),
        (lambda x: math.copysign(1, x - 0.7), 0, 1),
        (lambda x: x - 0.25 if x < 0.5 else math.inf, 0, 1),
    ],
)
def test_a_crossing_is_scipys_root(rising, low, high):
    expected = optimize.bisect(rising, low, high, xtol=1e-30, maxiter=500)
    assert crossing(rising, low, high) == pytest.approx(expected, rel=1e-10)


def test_without_a_crossing_the_nearer_end_stands_for_it():
    assert (crossing(lambda x: x, 1, 2), crossing(lambda x: x, -2, -1)) == (1, -1)
