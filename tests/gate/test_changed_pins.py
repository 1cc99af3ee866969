"""A finding is judged by the items that it used, whatever else its dataset's pin covers."""

import pytest

from tests.support.lab import passing

pytestmark = pytest.mark.end_to_end


def split(i):
    return "test" if i < 60 else "train"


def with_a_finding(lab):
    lab.set_items(70, split=split)
    holdout = {"where": {"split": "test"}, "holdout": True, "looks": 1}
    lab.config["datasets"]["questions"]["splits"] = {"test": holdout}
    lab.declare(split="test", grade="cp $BENCH_IN/trials.jsonl $BENCH_OUT")
    lab.round = lab.run(passing(30), passing(50), passing(30))
    lab.finding({"gain": (lab.round, "gain", "improved")})


@pytest.fixture
def lab(prepared):
    return prepared(with_a_finding)


def repin(lab, n, **fields):
    lab.set_items(n, **fields)
    lab.save()


def test_a_new_training_row_leaves_a_holdout_finding_and_its_round_standing(lab):
    repin(lab, 71, split=split)
    gate = lab.gate()
    assert gate.passes("pinned") and gate.passes("current")
    assert lab.repo.json("status")["experiments"][0]["needs"] == "nothing"
    lab.repo.write("judge.txt", "2\n")
    lab.repo.commit()
    regraded = lab.repo.json("regrade", "trial")["round"]
    lab.finding({"gain": (regraded, "gain", "improved")})
    assert lab.gate().passed
    lab.repo.bench("verify")


def test_a_new_holdout_item_only_warns(lab):
    repin(lab, 71, split=lambda i: "test" if i == 70 else split(i))
    gate = lab.gate()
    assert gate.passed and gate.warning == {"current"}


@pytest.mark.parametrize(
    "fields",
    [
        {"split": split, "hint": "new"},
        {"split": lambda i: "train" if i == 0 else split(i)},
    ],
    ids=["edited", "moved"],
)
def test_a_change_to_an_item_that_was_used_blocks(lab, fields):
    repin(lab, 70, **fields)
    assert lab.gate().blocking == {"pinned", "current"}
    lab.repo.bench("amend", "equivalent", "trial", "--reason", "Harmless.", status=2)


def test_a_clone_without_the_data_needs_an_amendment_from_one_that_has_it(lab):
    repin(lab, 71, split=split)
    data = lab.repo.root / "questions.jsonl"
    away = data.rename(lab.repo.root / ".lab/away")
    gate = lab.gate()
    assert gate.blocking == {"pinned", "current"} and "amend equivalent" in gate.says("current")
    away.rename(data)
    lab.repo.bench("amend", "equivalent", lab.round, "--reason", "One more training row.")
    data.unlink()
    lab.repo.commit()
    assert lab.gate().passed
