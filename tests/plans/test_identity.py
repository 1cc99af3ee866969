"""What a change to an experiment means, everywhere that asks."""

import json

import pytest

from benchledger.spec.experiment import Experiment  # noqa: F401 - defines the declarations
from benchledger.spec.roles import Declaration
from tests.support.benchmark import Benchmark
from tests.support.lab import SHARE, passing


@pytest.mark.parametrize("kind", Declaration.__subclasses__())
def test_every_key_has_a_role(kind):
    assert kind.roles().keys() == kind.model_fields.keys()


@pytest.fixture
def published(lab):
    lab.finding({"gain": (lab.declare().honest_run(), "gain", "improved")})
    return lab


def test_a_plan_holds_no_key_that_it_does_not_use(published):
    (file,) = published.repo.root.glob("ledger/rounds/*/*/plan.json")
    declared = published.config["experiments"]["trial"]
    assert json.loads(file.read_text())["declaration"].keys() == declared.keys()


def test_operation_and_words_need_nothing_and_todays_words_are_shown(published):
    words = {"question": "Is it better?", "qualifier": "On made-up items."}
    published.declare(timeout=9, shards=2, ok_exit=[3], order=["old", "new", "old"], **words)
    assert published.repo.json("run", "trial", "--if-stale")["cause"] == "fresh"
    assert published.gate().passes("current")
    assert published.results()["gain"]["qualifier"] == words["qualifier"]
    printed = published.repo.bench("show", "trial").stdout
    assert [printed.count(text) for text in words.values()] == [1, 1]


def test_current_says_what_changed_and_blocks_only_a_reversed_verdict(published):
    other_arms = {"old": {}, "new": {"params": {"lookup": 5}}}
    tighter = [{"metric": "correct", "min": 0.9}]
    for keys, said in [
        ({"model": "large"}, "`model` was none and is now large"),
        ({"arms": other_arms}, "`arms.new.params.lookup` was true and is now 5"),
        ({"contract": tighter}, "would miss today's contract: correct/new is 83.3%"),
    ]:
        gate = published.declare(**keys).gate()
        assert gate.passed and "current" in gate.warning and said in gate.says("current")
    assert published.declare(contract=[{"metric": "correct", "min": 0.5}]).gate().passes("current")
    gate = published.declare(metrics={"correct": SHARE | {"better": "lower"}}).gate()
    assert gate.blocking == {"current"} and "regressed" in gate.says("current")


def test_a_changed_contract_needs_a_reanalysis(published):
    published.declare(contract=[{"metric": "correct", "min": 0.5}])
    status = published.repo.json("status", "trial")["experiments"][0]
    assert (status["needs"], status["because"]) == ("reanalysis", "the contract has changed")


def test_an_edit_to_text_that_the_plan_scrubs_is_still_a_change(lab):
    def declare(address):
        return lab.declare(arms={"old": {}, "new": {"params": {"server": address}}})

    declare("https://one.example.org/v1").honest_run()
    assert lab.gate("trial").passes("current")
    said = declare("https://two.example.org/v1").gate("trial").says("current")
    assert "address or secret in `arms.new.params.server`" in said and "example" not in said


def test_what_an_imports_options_added_is_no_change(lab):
    lab.declare(command=None, model="unknown")
    old, new = (lab.save_rows(f"{n}.jsonl", passing(n, kind=lambda i: i % 2)) for n in (30, 50))
    lab.repo.bench("import", "trial", f"old={old}", f"new={new}", "--model=m", "--slice=kind")
    assert "current" not in lab.gate("trial").warning
    assert "`model` was m and is now x" in lab.declare(command=None, model="x").gate("trial").says(
        "current"
    )


def test_a_round_that_timed_out_goes_on_under_a_longer_limit_and_a_new_slice(repo):
    benchmark = Benchmark(repo, "if call == 2: hang()", timeout=3)
    assert "Raise `timeout`" in benchmark.run(status=1).stderr
    benchmark.declare(timeout=90, slices=["kind"])
    assert benchmark.results("--resume")["correct/new/old"]["verdict"] == "improved"
    assert benchmark.arms_called == ["old", "new", "new", "old"]
