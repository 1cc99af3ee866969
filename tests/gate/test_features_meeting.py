"""The gate where features meet: top-ups, pools, renames, `chance`, margins and disclosures."""

import shutil

import pytest

from tests.support.lab import GAIN, SHARE, THREE_RUNS, passing, rows

ARMS = {"old": {}, "new": {"params": {"lookup": True}}}
SKILL = {"metrics": {"correct": SHARE | {"chance": 0.5}}}
ABOVE_CHANCE = GAIN | {"against": "chance"}


def hold_out(lab):
    lab.set_items(60, split="test")
    splits = {"test": {"where": {"split": "test"}, "holdout": True}}
    lab.config["datasets"]["questions"]["splits"] = splits


def top_up(lab, items, old, new):
    """Grow the dataset to `items`. The functions say which of the added items each arm solves."""
    before = len(lab.read("questions.jsonl").splitlines())
    lab.set_items(items)
    lab.save()
    tables = (rows(items, correct=arm)[before:] for arm in (old, new, old))
    return lab.run(*tables, options=["--top-up"])


def overturned(lab):
    first = lab.declare(order=THREE_RUNS).honest_run()
    lab.finding({"gain": (first, "gain", "improved")})
    agreeing = top_up(lab, 64, lambda i: i % 2, lambda i: i % 2)
    return agreeing, top_up(lab, 84, lambda i: 1, lambda i: 0)


def test_reanalysing_an_earlier_top_up_does_not_hide_the_last(lab):
    agreeing, last = overturned(lab)
    assert lab.check("siblings", "result")[0] == "block"
    lab.declare(order=THREE_RUNS, metrics={"correct": SHARE | {"margin": 0.01}})
    lab.bench("reanalyse", agreeing)
    assert lab.check("siblings", "result")[0] == "block"
    lab.bench("cite", status=None)
    assert last in lab.read("ledger/findings/result.md")


def test_withdrawing_a_reanalysis_of_a_top_up_does_not_hide_the_top_up(lab):
    _, last = overturned(lab)
    lab.declare(order=THREE_RUNS, metrics={"correct": SHARE | {"margin": 0.01}})
    lab.bench("withdraw", lab.json("reanalyse", last)["round"], "--reason", "A slip.")
    assert lab.check("siblings", "result")[0] == "block"
    lab.bench("withdraw", last, "--reason", "The added items were wrong.")
    assert lab.check("siblings", "result")[0] == "pass"


def test_pooling_is_not_the_remedy_for_a_top_up_that_disagrees(lab):
    overturned(lab)
    outcome, said = lab.check("siblings", "result")
    assert (outcome, "--pool" in said) == ("block", False)


def test_a_look_counts_after_the_interrupted_round_that_it_took_over_is_deleted(lab):
    hold_out(lab)
    lab.write("grade.sh", "exit 1\n")
    lab.declare(order=THREE_RUNS, split="test", grade="sh grade.sh", instrument=["grade.sh"])
    lab.prepare(passing(30), passing(50), passing(30))
    lab.bench("run", "trial", status=1)
    (interrupted,) = lab.rounds()
    lab.write("grade.sh", "cp $BENCH_IN/trials.jsonl $BENCH_OUT\n")
    finished = lab.json("run", "trial")["round"]
    assert lab.stored(finished).plan.continues == interrupted
    assert "1 look at questions/test" in lab.check("holdout", finished)[1]
    shutil.rmtree(lab.stored(interrupted).folder)
    assert "1 look at questions/test" in lab.check("holdout", finished)[1]


def test_running_again_until_a_margin_holds_blocks(lab):
    lab.declare(order=THREE_RUNS, claims={"kept": GAIN | {"expect": "no-worse", "margin": 0.06}})
    missed = lab.run(passing(30), passing(28), passing(30))
    held = lab.run(passing(30), passing(32), passing(30))
    found = [lab.results(name)["kept"] for name in (missed, held)]
    assert [(r["verdict"], r["held"]) for r in found] == [
        ("inconclusive", False),
        ("inconclusive", True),
    ]
    lab.finding({"kept": (held, "kept", "inconclusive")})
    assert lab.check("siblings", "result")[0] == "block"
    lab.finding({name[-8:]: (name, "kept", "inconclusive") for name in (held, missed)})
    assert lab.check("siblings", "result")[0] == "pass"


def test_a_renamed_arm_with_no_claim_keeps_its_siblings(lab):
    lab.declare(order=THREE_RUNS, claims=None).run(passing(30), passing(31), passing(30))
    arms = {"old": {}, "newer": ARMS["new"] | {"was": "new"}}
    lucky = lab.declare(order=["old", "newer", "old"], claims=None, arms=arms).honest_run()
    lab.finding({"gain": (lucky, "correct/newer/old", "improved")})
    assert lab.check("siblings", "result")[0] == "block"


def test_a_siblings_ranking_does_not_disclose_its_dissent_on_a_slice(lab):
    lab.set_items(60, kind=lambda i: "early" if i < 30 else "late")
    arms = ARMS | {"third": {"params": {"third": True}}}
    claims = {"gain": GAIN | {"where": {"kind": "late"}}}
    lab.declare(arms=arms, claims=claims, order=["old", "new", "third", "old"])
    null = lab.run(passing(10), passing(30), passing(5), passing(10))
    lucky = lab.run(passing(10), passing(55), passing(5), passing(10))
    lab.finding({"gain": (lucky, "gain", "improved"), "board": (null, "ranking/correct")})
    assert lab.check("siblings", "result")[0] == "block"


def test_a_required_arm_is_known_by_its_former_name(lab):
    lab.finding({"gain": (lab.declare().honest_run(), "gain", "improved")})
    lab.declare(arms={"plain": {"was": "old"}, "new": ARMS["new"]}, baseline="plain")
    lab.save(gate={"require_arms": ["plain"]})
    assert lab.check("comparators", "result")[0] == "pass"


def test_a_claim_against_chance_needs_its_own_floor_when_its_round_is_checked(lab):
    lab.declare(order=THREE_RUNS, claims={"skill": ABOVE_CHANCE}, **SKILL)
    recorded = lab.honest_run()
    lab.finding({"skill": (recorded, "skill", "improved")})
    assert lab.check("noise-floor", "result")[0] == lab.check("noise-floor", recorded)[0] == "block"


@pytest.mark.parametrize(("claims", "outcome"), [({"skill": ABOVE_CHANCE}, "pass"), (None, "warn")])
def test_beating_chance_on_a_holdout_is_checked_for_a_prediction(lab, claims, outcome):
    hold_out(lab)
    recorded = lab.declare(order=THREE_RUNS, split="test", claims=claims, **SKILL).honest_run()
    lab.finding({"skill": (recorded, "correct/new", "improved")})
    assert lab.check("preregistered", "result")[0] == outcome


def test_a_disclosed_loss_that_a_corrected_direction_reverses_blocks(lab):
    old, new = passing(30, cited=lambda i: 1 + i % 2), passing(50, cited=lambda i: 5 + i % 3)
    lab.declare(order=THREE_RUNS, metrics={"correct": SHARE, "cited": {"better": "lower"}})
    name = lab.run(old, new, old)
    lab.finding({"gain": (name, "gain", "improved"), "loss": (name, "cited/new/old", "regressed")})
    lab.declare(order=THREE_RUNS, metrics={"correct": SHARE, "cited": {"better": "higher"}})
    assert lab.check("current", "result")[0] == "block"


@pytest.mark.parametrize(
    ("key", "value", "outcome"),
    [
        ("contract.0.min", 0.7, "pass"),
        ("contract", [{"metric": "correct", "min": 0.7}], "pass"),
        ("contract.0.min", 0.9, "block"),
        ("metrics.correct.better", "higher", "block"),
    ],
)
def test_only_a_lock_on_the_new_value_covers_a_loosening(lab, key, value, outcome):
    lab.declare(order=THREE_RUNS, contract=[{"metric": "correct", "min": 0.9}]).honest_run()
    lab.declare(order=THREE_RUNS, contract=[{"metric": "correct", "min": 0.7}])
    lab.finding({"gain": (lab.json("reanalyse", "trial")["round"], "gain", "improved")})
    lock = f"{{file: bench.yaml, key: experiments.trial.{key}, value: {value}}}"
    header = f"title: A setting\ndate: 2026-12-25\nstatus: accepted\nlocks: [{lock}]"
    lab.write("ledger/decisions/setting.md", f"---\n{header}\n---\n")
    assert lab.check("ratchet", "result")[0] == outcome


def bound(lab, recorded, result):
    lab.finding({"it": (recorded, result, "inconclusive")}, waive={"noise-floor": "One run."})
    lab.write("README.md", "It is <!-- bench result/it --><!-- /bench -->.\n")
    lab.bench("sync")
    return lab.read("README.md")


def test_a_score_that_only_seems_to_beat_chance_is_bound_with_its_verdict(lab):
    lab.declare(order=THREE_RUNS, claims=None, **SKILL)
    recorded = lab.run(passing(30), passing(38), passing(30))
    level = lab.results()["correct/new"]
    assert (level["verdict"], level["low"] > 0.5) == ("inconclusive", True)
    assert "(inconclusive)" in bound(lab, recorded, "correct/new")
    assert "(inconclusive)" not in bound(lab, recorded, "correct/old")


def ranked(lab, **passes):
    arms = {arm: {"params": {"system": arm}} for arm in ("old", *passes)}
    lab.declare(arms=arms, claims=None, order=[*arms, "old"])
    return lab.run(*map(passing, (10, *passes.values(), 10)))


@pytest.mark.parametrize(
    ("elsewhere", "outcome"),
    [
        ({"new": 35, "other": 60}, "pass"),
        ({"new": 35, "third": 10, "other": 60}, "pass"),
        ({"new": 35, "third": 35, "other": 60}, "block"),
        ({"new": 11, "other": 60}, "block"),
        ({"new": 35, "other": 11}, "pass"),
    ],
)
def test_a_round_with_other_arms_disputes_a_ranking_only_on_the_shared_arms(
    lab, elsewhere, outcome
):
    ranked(lab, **elsewhere)
    lab.finding({"board": (ranked(lab, new=35, third=10), "ranking/correct")})
    assert lab.check("siblings", "result")[0] == outcome


def test_a_decision_that_rests_only_on_drafts_does_not_cover_a_loosening(lab):
    lab.declare(order=THREE_RUNS, contract=[{"metric": "correct", "min": 0.9}]).honest_run()
    lab.declare(order=THREE_RUNS, contract=[{"metric": "correct", "min": 0.7}])
    evidence = {"gain": (lab.json("reanalyse", "trial")["round"], "gain", "improved")}
    lab.finding(evidence)
    lab.finding(evidence, slug="why", status="draft")
    header = "title: A setting\ndate: 2026-12-25\nstatus: accepted\nfindings: [why]"
    lab.write("ledger/decisions/setting.md", f"---\n{header}\n---\n")
    assert lab.check("ratchet", "result")[0] == "block"
    assert "ratchet" in lab.gate("why").rules("pass")
    lab.finding(evidence, slug="why")
    assert lab.check("ratchet", "result")[0] == "pass"
