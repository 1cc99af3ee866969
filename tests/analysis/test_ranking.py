import numpy as np
import pytest
from scipy.stats import norm

from benchledger.analysis.analyse import analyse
from benchledger.analysis.ranking import cost_metric, rankings
from benchledger.core.result import Wording
from tests.support.rounds import ERROR, SHARE, messages, results_of, round_of, scored


def first(n, of=100, **columns):
    return scored([int(i < n) for i in range(of)], **columns)


def ranks(*runs, **keys):
    levels = results_of(*runs, **keys).values()
    return {r.arm: (r.rank.rank, r.rank.best, r.rank.worst) for r in levels if r.rank}


def test_arms_that_cannot_be_told_apart_share_their_ranks():
    runs = [("a", first(30)), ("b", first(70)), ("c", first(72)), ("d", first(10))]
    assert ranks(*runs) == {"c": (1, 1, 2), "b": (2, 1, 2), "a": (3, 3, 3), "d": (4, 4, 4)}
    (ranking,) = rankings(analyse(round_of(*runs)).results)
    assert ranking.sentence == "c and b cannot be told apart for first place"
    lower = {"x": SHARE | {"better": "lower"}}
    assert ranks(*runs, metrics=lower)["d"] == (1, 1, 1)


def test_equal_scores_share_a_rank_and_two_arms_have_none():
    assert set(ranks(*((arm, first(50)) for arm in "abc")).values()) == {(1, 1, 3)}
    assert ranks(("a", first(10)), ("b", first(90))) == {}


@pytest.mark.parametrize("seed", range(5))
def test_ranks_are_holm_over_one_sided_mcnemar_tests_of_all_ordered_pairs(seed):
    rng = np.random.default_rng(seed)
    scores = (rng.random((7, 150)) < np.linspace(0.3, 0.8, 7)[:, None]).astype(int)
    pairs = [(i, j) for i in range(7) for j in range(7) if i != j]
    d = {(i, j): scores[i] - scores[j] for i, j in pairs}
    p = {pair: norm.sf(d[pair].sum() / np.sqrt(np.abs(d[pair]).sum())) for pair in pairs}
    wins = []
    for step, pair in enumerate(sorted(pairs, key=p.get)):
        if p[pair] >= 0.05 / (len(pairs) - step):
            break
        wins.append(pair)
    found = ranks(*((str(i), scored(row.tolist())) for i, row in enumerate(scores)))
    assert {arm: own[1:] for arm, own in found.items()} == {
        str(i): (1 + sum(j == i for _, j in wins), 7 - sum(j == i for j, _ in wins))
        for i in range(7)
    }


def test_arms_that_ran_once_are_held_to_the_baselines_noise():
    def times(factor):
        return scored([factor * (10 + i) for i in range(40)])

    timing = {"x": {"unit": "ms"}}
    runs = [("a", times(1)), ("b", times(0.50)), ("c", times(0.52))]
    assert ranks(*runs, ("a", times(1)), metrics=timing)["b"] == (1, 1, 1)
    assert ranks(*runs, ("a", times(1.001)), metrics=timing)["b"] == (1, 1, 1)
    assert ranks(*runs, ("a", times(1.05)), metrics=timing)["b"][2] > 1
    costs = {"x": {"better": "lower"}}
    assert ranks(*runs, ("a", times(1)), metrics=costs)["b"] == (1, 1, 1)
    assert ranks(*runs, ("a", times(1.05)), metrics=costs)["b"] == (1, 1, 2)


def test_the_cost_beside_a_ranking_is_no_count_of_failures():
    lower = {"better": "lower"}
    metrics = {"x": SHARE, "failures": lower, "retries": lower, "ms": {"unit": "ms"}}
    rows = scored([{"x": 1, "failures": 0, "retries": i % 2, "ms": 5 + i} for i in range(9)])
    results = list(results_of(("a", rows), ("b", rows), ("c", rows), metrics=metrics).values())
    assert cost_metric(results) == "ms"
    assert cost_metric([result for result in results if result.metric != "ms"]) == "retries"


def test_a_lead_must_survive_the_trials_that_were_left_out():
    hidden = scored([1] * 60 + [ERROR] * 20 + [0] * 20)
    other = scored([1] * 45 + [0] * 15 + [1] * 20 + [0] * 20)
    found = ranks(("a", first(5)), ("b", hidden), ("c", other), errors="exclude")
    assert found["b"] == (1, 1, 2)


def test_arms_on_different_items_are_not_ranked():
    results = results_of(("a", first(30)), ("b", first(70)), ("c", first(72, 90)))
    assert not any(result.rank for result in results.values())
    assert "c lacks 10 items" in messages(results["x/a"], "denominator")


def test_a_reference_and_an_arm_without_scores_have_no_rank():
    runs = [("a", first(30)), ("b", first(70)), ("top", first(100)), ("d", scored([ERROR] * 100))]
    arms = {"a": {}, "b": {}, "top": {"role": "reference"}, "d": {}}
    assert ranks(*runs, arms=arms) == {"b": (1, 1, 1), "a": (2, 2, 2)}
    (ranking,) = rankings(list(results_of(*runs, arms=arms).values()))
    assert ranking.sentence.endswith("(unmeasured: d)")
    assert [place.level.arm for place in ranking.places] == ["b", "a", "top", "d"]


def test_an_invalid_round_is_not_ranked():
    assert ranks(("a", first(20)), ("b", first(45)), ("c", first(40)), ("a", first(45))) == {}


def test_results_grow_linearly_with_the_arms():
    results = results_of(*((f"arm{n}", first(n, 30)) for n in range(30)))
    assert sum(result.rank is not None for result in results.values()) == 30
    assert len(results) < 3 * 30


def test_a_label_with_a_comma_stays_one_name():
    results = results_of(("a", first(30)), ("b", first(72)), ("c", first(70))).values()
    wording = {"wording": Wording(arms={"c": "full, stemmed"})}
    (ranking,) = rankings([result.model_copy(update=wording) for result in results])
    assert ranking.sentence.startswith('b and "full, stemmed" cannot be told apart')
