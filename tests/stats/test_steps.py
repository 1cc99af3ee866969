import numpy as np
from pytest import approx

from benchledger.stats.steps import find_steps


def places(series):
    return [step.at for step in find_steps(np.array(series, dtype=float))]


def test_a_step_is_found_with_its_levels_and_a_spike_is_not():
    series = np.random.default_rng(1).normal(0.66, 0.02, 60)
    series[40:] -= 0.15
    series[12] = 0
    [step] = find_steps(series)
    assert (step.at, step.before, step.after) == (40, approx(0.66, 0.02), approx(0.51, 0.03))


def test_noise_alone_rarely_steps():
    rng = np.random.default_rng(2)
    spiky = (rng.normal(size=100) + 8 * (rng.random(100) < 0.05) for _ in range(200))
    assert sum(bool(places(series)) for series in spiky) < 4


def test_a_series_without_noise_steps_exactly_where_it_moves():
    assert places([1e9] * 15 + [1e9 + 1] * 10 + [1e9] * 10) == [15, 25]
    assert places([0.3] * 50) == []


def test_it_needs_thirty_points_and_looks_at_the_last_hundred():
    assert places([1] * 15 + [2] * 14) == []
    assert places([0] * 50 + [1] * 100 + [2] * 50) == [150]


def test_a_fresh_second_drop_does_not_erase_the_first_step():
    for nights in range(1, 7):
        series = np.random.default_rng(3).normal(0.7, 0.01, 40 + nights)
        series[20:] -= 0.05
        series[40:] -= 0.3
        assert places(series) == ([20] if nights < 5 else [20, 40])
