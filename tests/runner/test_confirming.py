"""The default order confirms a result with further runs before it seals the round."""

import pytest

from tests.support.lab import GAIN, SHARE, passing

OLD, NEW = passing(30), passing(50)


def arms_run(lab):
    return [record.arm for record in lab.stored(lab.rounds()[-1]).run_records()]


def codes(result):
    return {caveat["code"] for caveat in result["caveats"]}


@pytest.mark.parametrize(
    ("runs", "keys", "added", "verdict"),
    [
        ([OLD, passing(31), OLD], {}, [], "inconclusive"),
        ([OLD, NEW, OLD], {}, ["new"], "improved"),
        ([OLD, NEW, OLD], {"order": ["old", "new", "old"]}, [], "improved"),
        ([OLD, NEW, OLD, passing(10)], {}, ["new"], "inconclusive"),
        ([OLD, NEW, OLD, passing(54), NEW, OLD], {}, ["new", "new", "old"], "improved"),
        ([NEW, OLD, NEW], {}, [], "regressed"),
        ([NEW, OLD, NEW], {"claims": None}, ["new"], "regressed"),
    ],
)
def test_only_a_result_that_holds_buys_more_runs(lab, runs, keys, added, verdict):
    lab.declare(**keys).run(*runs)
    result = next(iter(lab.results().values()))
    assert (arms_run(lab), result["verdict"]) == (["old", "new", "old", *added], verdict)
    assert "unconfirmed" not in codes(result)
    assert lab.json("status")["experiments"][0]["needs"] == "nothing"
    lab.bench("verify")


def test_the_figures_come_from_all_the_runs_and_a_derived_round_keeps_them(lab):
    lab.declare().run(OLD, NEW, OLD, passing(54), passing(52), OLD)
    assert lab.results()["gain"]["delta"] == pytest.approx(22 / 60)
    lab.declare(tags=["kind"]).bench("reanalyse", "trial")
    assert lab.results()["gain"]["delta"] == pytest.approx(22 / 60)
    assert len(arms_run(lab)) == 6
    lab.bench("verify")


def test_a_result_that_failed_an_earlier_step_does_not_stand(lab):
    def two(correct, other):
        return passing(correct, other=lambda i: int(i in other))

    metrics = dict.fromkeys(["correct", "other"], SHARE)
    old, again = two(30, range(10)), two(50, [*range(4), 8, 9, *range(20, 32)])
    runs = (old, two(50, range(4, 20)), old, again)
    lab.declare(metrics=metrics).run(*runs)
    lab.declare(metrics=metrics, claims={"other": GAIN | {"metric": "other"}})
    lab.bench("reanalyse", "trial")
    other = lab.results()["other"]
    assert other["low"] > 0
    assert (other["verdict"], other["held"]) == ("inconclusive", False)
    assert "failed-confirmation" in codes(other)


def test_without_claims_only_the_leader_is_confirmed(lab):
    arms = {name: {"params": {"k": k}} for k, name in enumerate(("old", "good", "best"))}
    lab.declare(arms=arms, claims=None).run(OLD, passing(45), NEW, OLD)
    results = lab.results()
    assert arms_run(lab) == ["old", "good", "best", "old", "best"]
    assert "unconfirmed" in codes(results["correct/good/old"])
    assert "unconfirmed" not in codes(results["correct/best/old"])


def test_a_budget_that_is_reached_while_confirming_leaves_the_round_resumable(lab):
    runs = [passing(n, cost_usd=0.01) for n in (30, 50, 30, 54, 50, 30)]
    metrics = {"correct": SHARE, "cost_usd": {"better": "lower"}}
    lab.declare(metrics=metrics, budget={"cost_usd": 2.9}).prepare(*runs)
    assert "up to 3 more" in lab.bench("run", "trial", status=1).stderr
    lab.declare(metrics=metrics, budget={"cost_usd": 9}).bench("run", "trial", "--resume")
    assert arms_run(lab) == ["old", "new", "old", "new", "new", "old"]
    assert lab.read(".lab/turn").strip() == "6"
    assert len(lab.rounds()) == 1
