"""On a holdout, changing the analysis after a look costs a claim its standing. Honesty does not."""

import pytest

from benchledger.plans.hindsight import changed_analysis, unaffected_claims
from benchledger.spec.experiment import Experiment
from tests.support.lab import GAIN, SHARE, Lab, passing, rows

COST = {"better": "lower"}
OTHER = {"metric": "cost", "arm": "new", "expect": "improved"}
FROZEN = {
    "model": "none",
    "arms": {"old": {}, "new": {}},
    "metrics": {"correct": SHARE, "cost": COST},
    "never_pool": ["site"],
    "claims": {"gain": GAIN, "cheap": OTHER},
}


@pytest.mark.parametrize(
    ("edit", "stands"),
    [
        ({"average": {"over": "kind"}}, False),
        ({"cluster": "talk"}, False),
        ({"errors": "exclude"}, False),
        ({"unit": "trial"}, False),
        ({"never_pool": []}, False),
        ({"claims": {"gain": GAIN}}, False),
        ({"metrics": {"correct": SHARE | {"interval": "t"}, "cost": COST}}, False),
        ({"baseline": "old"}, True),
        ({"slices": ["kind"], "never_pool": ["site", "disk"]}, True),
        ({"metrics": {"correct": SHARE, "cost": COST | {"margin": 1}, "more": COST}}, True),
        ({"claims": {"gain": GAIN, "cheap": OTHER, "third": OTHER}}, True),
        ({"contract": [{"metric": "correct", "min": 0.5}], "question": "Better?"}, True),
    ],
)
def test_a_claim_stands_only_through_edits_that_cannot_help_it(edit, stands):
    then, now = (Experiment.model_validate(keys) for keys in (FROZEN, FROZEN | edit))
    assert ("gain" in unaffected_claims(now, changed_analysis(then, now))) == stands


def on_a_holdout(repo, **keys):
    lab = Lab(repo, kind=lambda i: "ab"[i % 2])
    lab.config["datasets"]["questions"]["splits"] = {"all": {"holdout": True}}
    return lab.declare(split="all", **keys)


def test_weights_that_are_changed_after_a_look_are_post_hoc(repo):
    lab = on_a_holdout(repo, average={"over": "kind"})
    old, new = rows(60, correct=lambda i: i % 2), rows(60, correct=lambda i: 1 - i % 2)
    lab.run(old, new, old)
    lab.declare(split="all", average={"over": "kind", "weights": {"a": 9, "b": 1}})
    gain, *others = repo.json("reanalyse", "trial")["results"]
    assert gain["delta"] == pytest.approx(0.8)
    for result in (gain, others[0]):
        (label,) = (c for c in result["caveats"] if c["code"] == "post-hoc-analysis")
        assert label["fields"] == {"keys": ["average"]} and label["message"] in result["qualifier"]
    repo.commit()
    assert lab.gate("trial").blocking == {"preregistered"}


def test_citing_a_rise_in_cost_blocks_nothing_that_hiding_it_would_not(repo):
    lab = on_a_holdout(repo, metrics={"correct": SHARE, "tokens": COST | {"estimated": True}})
    old = passing(30, tokens=lambda i: 10 + i % 7)
    name = lab.run(old, passing(50, tokens=lambda i: 50 + i % 5), old)
    gain, cost = {"gain": (name, "gain", "improved")}, (name, "tokens/new/old")
    assert lab.gate(lab.finding(gain)).warning == {"verdict"}
    disclosed = lab.gate(lab.finding(gain | {"cost": (*cost, "regressed")}))
    assert disclosed.passes("preregistered") and disclosed.warning == {"calibrated"}
    assert lab.gate(lab.finding(gain | {"cost": (*cost, "improved")})).blocking == {"verdict"}
    alone = lab.gate(lab.finding({"cost": (*cost, "regressed")}))
    assert alone.blocking == {"preregistered", "calibrated"}
