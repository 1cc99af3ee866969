"""A project that a release wrote goes on working, and gives the results that it recorded."""

import json

import pytest
from ruamel.yaml import YAML

from tests.released import frozen
from tests.support.dvc import dvc

SEVERITY = {"not-applicable": 0, "pass": 0, "waived": 1, "warn": 1, "block": 2}
# A listed change of methods: the `no-worse` claim beside this one has left Holm's family.
ONE_CLAIM_FEWER = [("format-1", "lookup", "gain")]


def without_additions(now, then):
    """`now` less the keys that `then` lacks, at every depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [without_additions(*pair) for pair in zip(now, then, strict=True)]
    return now


def objections(result):
    """A caveat's wording may change, but not what warns or blocks."""
    return {(c["rule"], c["severity"]) for c in result["caveats"] if c["severity"] != "note"}


def rules_named(result):
    return {caveat["rule"] for caveat in result["caveats"]}


def changed_records(repo):
    return repo.git("status", "--porcelain", "--untracked-files=all", "ledger").splitlines()


def test_its_rows_still_give_every_recorded_result(release, old):
    found = old.json("verify")
    sealed = frozen.sealed_results(release).values()
    assert found["results"] == sum(len(each["results"]) for each in sealed) > 0
    assert [note for note in found["notes"] if "interrupted" not in note] == []
    assert frozen.rounds(old) == frozen.recorded(release, "answers")["rounds"]


def test_every_value_of_every_result_is_the_same_to_the_last_digit(release, old):
    post_hoc = frozen.recorded(release, "answers")["post-hoc"]
    assert any(post_hoc.values())
    for name, sealed in frozen.sealed_results(release).items():
        shown = old.json("show", name)
        assert shown["fingerprint"] == sealed["fingerprint"]
        assert without_additions(shown["run_scores"], sealed["run_scores"]) == sealed["run_scores"]
        now = {result["id"]: result for result in shown["results"]}
        # A later audit, derivation or label adds to a result, so the release's own view prevails.
        for then in {each["id"]: each for each in sealed["results"] + post_hoc[name]}.values():
            today = now[then["id"]]
            values = {key: value for key, value in then.items() if key != "caveats"}
            if audit := values.get("audit"):  # What an audit could not estimate, it now may.
                values["audit"] = {key: value for key, value in audit.items() if value is not None}
            if (release.name, name.partition("/")[0], then["id"]) in ONE_CLAIM_FEWER:
                values["p_adjusted"] /= 2
            assert without_additions(today, values) == values, name
            assert objections(today) == objections(then), name
            assert rules_named(today) >= rules_named(then), name


def test_no_outcome_of_the_gate_gets_worse(release, old, upgraded):
    def worst(outcomes):
        return max(SEVERITY[outcome] for outcome in outcomes)

    now = frozen.gate_outcomes(old)
    worse = {
        (subject, rule): (then, found)
        for subject, rules in frozen.recorded(release, "answers")["gate"].items()
        for rule, then in rules.items()
        if not (found := now.get(subject, {}).get(rule)) or worst(found) > worst(then)
    }
    assert worse == {}
    old.bench("publish-gate")
    old.bench("sync", "--check")


def test_dvc_repro_reruns_nothing_and_builds_a_site_with_every_address(release, old, upgraded):
    # The changelog's step for keeping everything online.
    config = YAML().load(old.root / "bench.yaml")
    for experiment in config["experiments"].values():
        experiment["publish"] = True
    YAML().dump(config, old.root / "bench.yaml")
    dvc(old.root, "repro")
    assert frozen.calls(old) == []
    assert changed_records(old) == []
    then = frozen.recorded(release, "answers")["site"]
    assert frozen.missing(then, frozen.addresses(old.root / "public")) == {}
    assert "It changed by" in old.read("public/findings/lookup.html")


def test_a_change_to_its_code_still_reruns_the_benchmark(old):
    old.write("system.txt", "2\n")
    old.bench("run", "lookup", "--if-stale")
    assert frozen.calls(old) == ["old", "new", "old", "new"]


@pytest.mark.parametrize(("experiment", "shards"), [("cost", 2), ("confirm", 1)])
def test_an_interrupted_round_is_resumed_where_it_stopped(release, old, experiment, shards):
    before = frozen.rounds(old)
    name = old.json("run", experiment, "--resume")["round"]
    assert before[name] == "interrupted"
    assert frozen.rounds(old) == before | {name: "sealed"}
    # Since format 3, the plan has a further run to confirm a claim that holds.
    confirming = ["new"] if experiment == "confirm" and release in frozen.RELEASES[2:] else []
    assert frozen.calls(old) == ["new"] * shards + ["old"] * shards + confirming
    assert all(line.startswith("??") for line in changed_records(old))
    assert old.json("run", experiment, "--if-stale")["ran"] is False
    old.bench("verify")


def test_its_looks_at_the_holdout_still_count(old):
    assert "would be look 3" in old.bench("run", "confirm", "--fresh", status=1).stderr
    assert frozen.calls(old) == []


def test_its_own_schema_still_binds(old):
    for arm, ms in (("old", 5), ("new", 5000)):
        old.write(f"{arm}.csv", f"item,ms\na,{ms}\nb,{ms + 1}\n")
    options = ("--metric", "ms", "--lower-is-better", "ms")
    assert "1000" in old.bench("import", "slow", "old.csv", "new.csv", *options, status=1).stderr


def test_its_locks_still_bind(old):
    old.write("settings.json", '{"lookup": false}')
    assert "block" in frozen.gate_outcomes(old)["lookup-on"]["decision"]


@pytest.mark.parametrize("command", ["verify", "log", "publish-gate"])
def test_a_record_from_a_newer_release_asks_for_an_upgrade(old, command):
    amendment = next(old.root.glob("ledger/amendments/*withdrawal*"))
    amendment.write_text(json.dumps({"format": 999, "something": "new"}))
    refused = old.bench(command, status=None)
    assert refused.exit_code != 0 and "Upgrade benchledger" in refused.output
