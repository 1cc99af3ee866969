"""Timings whose two sides ran in turn, as in `bench check`."""

from dataclasses import replace

import numpy as np
import pytest

from benchledger.analysis.analyse import analyse
from benchledger.analysis.estimators.measure import CHECK_OF_STAGE
from benchledger.ledger.round import Turns
from benchledger.stats import ALPHA
from benchledger.stats.estimate import normal_p
from benchledger.stats.ranks import hodges_lehmann_shift, shift_in_turns
from benchledger.stats.sequential import CRITICAL_Z
from tests.support.rounds import round_of


def busy(rng, runs):
    """Log times, as sides × runs × trials. In half of the runs, most trials wait for a core."""
    waits = rng.random((2, runs, 5)) < 0.6 * (rng.random((2, runs, 1)) < 0.5)
    return rng.normal(0, 0.03, (2, runs, 1)) + rng.normal(0, 0.03, (2, runs, 5)) + waits


def shift_of(base, arm):
    return shift_in_turns(list(base), list(arm), hodges_lehmann_shift(base.ravel(), arm.ravel()))


def result_of(times, turns, **metric):
    runs = [
        (arm, [{"item": "loop", "x": float(time)} for time in np.exp(run)])
        for pair in times.swapaxes(0, 1)
        for arm, run in zip(("old", "new"), pair, strict=True)
    ]
    round_ = round_of(*runs, unit="trial", metrics={"x": {"unit": "ms"} | metric})
    return next(r for r in analyse(replace(round_, turns=turns)).results if r.baseline)


def test_the_stages_share_one_chance_in_twenty():
    assert sum(normal_p(CRITICAL_Z[check - 1]) for check in CHECK_OF_STAGE) <= ALPHA


@pytest.mark.parametrize("runs", [6, 24])
def test_runs_that_shift_as_a_whole_are_not_taken_for_a_change(runs):
    rng = np.random.default_rng(runs)
    drawn = rng.normal(0, 0.2, (300, 2, runs, 1)) + rng.normal(0, 0.02, (300, 2, runs, 5))
    assert np.mean([shift_of(*sides).p < ALPHA for sides in drawn]) <= ALPHA


@pytest.mark.parametrize("decimals", [1, 9])
def test_the_interval_is_what_the_test_accepts(decimals):
    found = shift_of(*busy(np.random.default_rng(1), 12).round(decimals))
    assert min(found.p_at(found.low), found.p_at(found.high)) >= ALPHA
    assert max(found.p_at(found.low - 1e-9), found.p_at(found.high + 1e-9)) < ALPHA


def test_a_slowdown_inside_a_busy_machines_floor_is_shown_where_there_is_a_margin():
    times = busy(np.random.default_rng(2), 24)
    times[1] += np.log(1.2)
    recorded, fixed, staged = (
        result_of(times, turns, margin="10%") for turns in (None, Turns(), Turns(stage=2))
    )
    assert recorded.delta == staged.delta == pytest.approx(0.2, abs=0.04)
    assert recorded.low < 0 < staged.low < fixed.low < 0.2 < staged.high < staged.noise_floor
    assert (recorded.verdict, staged.verdict) == ("inconclusive", "regressed")
    assert result_of(times, Turns()).verdict == "inconclusive"
