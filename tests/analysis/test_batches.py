"""The interval of a round that ran in batches."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import t

from benchledger.analysis.analyse import analyse
from benchledger.plans.schedule import batch_of
from tests.support.rounds import SHARE, round_of, scored

BATCHES = np.array([batch_of(f"q{i:03}") for i in range(200)])


def topic(item):
    return str(item // 20)


def results(*arms, batched=True, **keys):
    nothing = ("old", scored([0.0] * 200, topic=topic))
    runs = [(f"new{n or ''}", scored(map(float, arm), topic=topic)) for n, arm in enumerate(arms)]
    round_ = round_of(nothing, *runs, nothing, **keys)
    schedule = [run.model_copy(update={"batched": batched}) for run in round_.plan.schedule]
    plan = round_.plan.model_copy(update={"schedule": schedule})
    return {result.id: result for result in analyse(replace(round_, plan=plan)).results}


def test_a_gain_that_lies_in_two_batches_is_no_win():
    gains = BATCHES < 2
    assert results(gains, batched=False)["x/new/old"].verdict == "improved"
    found = results(gains)["x/new/old"]
    moves = np.array([gains[batch != BATCHES].mean() for batch in range(10)]) - gains.mean()
    reach = t.ppf(0.975, 9) * np.sqrt(0.9 * np.sum(moves**2))
    assert (found.low, found.high) == pytest.approx((gains.mean() - reach, gains.mean() + reach))
    assert (found.verdict, found.method) == ("inconclusive", "score+batches")
    assert "widened-by-batches" in {caveat.code for caveat in found.caveats}


def test_a_gain_that_is_spread_over_the_batches_is_a_win_and_never_narrower():
    gains = np.arange(200) % 5 == 0
    plain, found = (results(gains, batched=each)["x/new/old"] for each in (False, True))
    assert found.verdict == "improved" and found.low <= plain.low and found.high >= plain.high
    assert "widened-by-batches" not in {caveat.code for caveat in found.caveats}


def test_batches_do_not_lower_the_items_that_clusters_need():
    gains = np.arange(200) < 40
    plain, found = (results(gains, batched=b, cluster="topic")["x/new/old"] for b in (False, True))
    assert found.items_needed == plain.items_needed > 200


def test_the_score_interval_beside_a_t_interval_allows_for_batches_too():
    score = results(BATCHES < 2)["x/new/old"]
    found = results(BATCHES < 2, metrics={"x": SHARE | {"interval": "t"}})["x/new/old"]
    [beside] = (other for other in found.alternatives if other.name == "score")
    assert (beside.low, beside.high) == (score.low, score.high)
