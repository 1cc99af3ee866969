"""Each rule on a fair comparison: its failure is caught, and the nearest honest case passes."""

import json

from tests.support.lab import GAIN, PROBE, SHARE, Lab, changed, passing, rows

OLD, NEW = passing(30), passing(50)


def test_a_well_run_round_passes_with_no_warning(lab):
    lab.declare().honest_run()
    report = lab.gate("trial")
    assert (report.passed, report.warning) == (True, set())


def test_still_names_what_moved(lab):
    lab.set_state({"processed": 150})
    lab.declare(state=PROBE).run(OLD, NEW, OLD, states={2: {"processed": 290}})
    report = lab.gate("trial")
    assert report.blocking == {"still", "verdict"}
    assert "processed 150 -> 290" in report.says("still")
    assert {result["verdict"] for result in lab.results().values()} == {"invalid"}


def test_still_ignores_the_keys_that_a_run_changes(lab):
    lab.set_state({"processed": 150, "queries": 0})
    lab.declare(state=PROBE | {"ignore": ["queries"]})
    lab.run(OLD, NEW, OLD, states={2: {"processed": 150, "queries": 120}})
    assert lab.gate("trial").passes("still")


def test_still_blocks_a_queue_that_filled_again(lab):
    lab.set_state({"pending": 0})
    lab.declare(state=PROBE | {"zero": ["pending"], "ignore": ["pending"]})
    lab.run(OLD, NEW, OLD, states={3: {"pending": 7}})
    report = lab.gate("trial")
    assert "still" in report.blocking and "pending is 7" in report.says("still")


def test_still_compares_within_an_arm_that_sets_itself_up(lab):
    arms = {arm: {"setup": f'echo \'{{"index": "{arm}"}}\' > .lab/state'} for arm in ("old", "new")}
    lab.declare(state=PROBE, arms=arms).honest_run()
    assert lab.gate("trial").passes("still")
    lab.run(OLD, NEW, OLD, states={3: {"index": "half built"}})
    assert "still" in lab.gate("trial").blocking


def test_still_warns_without_a_probe(lab):
    lab.declare(state=None).honest_run()
    report = lab.gate("trial")
    assert (report.passed, report.warning) == (True, {"still"})


def test_order_control_needs_the_baseline_on_both_sides(lab):
    lab.declare(order=["old", "old", "new"]).run(OLD, OLD, NEW)
    report = lab.gate("trial")
    assert report.blocking == {"order-control"}
    assert "old, old, new" in report.says("order-control")


def test_order_control_takes_alternating_arms(lab):
    lab.declare(order=["old", "new", "old", "new"]).run(OLD, NEW, OLD, NEW)
    assert lab.gate("trial").passes("order-control")


def test_order_control_exempts_levels_and_only_warns_of_imports(lab):
    lab.declare(order=["old", "old", "new"])
    lab.finding({"level": (lab.run(OLD, OLD, NEW), "correct/old")})
    assert lab.gate().passed
    lab.declare("imported", command=None)
    files = [lab.save_rows("a.jsonl", OLD + OLD), lab.save_rows("b.jsonl", NEW + NEW)]
    lab.repo.bench("import", "imported", f"old={files[0]}", f"new={files[1]}")
    report = lab.gate("imported")
    assert report.passed and "order-control" in report.warning


def test_drift_needs_no_probe(lab):
    lab.declare().run(passing(19), passing(34), passing(33))
    report = lab.gate("trial")
    assert "drift" in report.blocking
    assert "from 31.7% in its first run to 55.0% in its last" in report.says("drift")


def test_drift_lets_flips_in_both_directions_pass(lab):
    noisy = changed(changed(OLD, range(5), correct=0), range(30, 36), correct=1)
    lab.declare().run(OLD, passing(55), noisy)
    assert lab.gate("trial").passes("drift")


def test_drift_of_a_timing_only_warns(lab):
    claims = {"speed": {"metric": "ms", "arm": "new", "expect": "improved"}}
    lab.declare(metrics={"ms": {"unit": "ms"}}, claims=claims)
    lab.run(*(rows(60, ms=lambda i, t=t: t + i) for t in (500, 100, 550, 101, 600, 100)))
    report = lab.gate("trial")
    assert report.passed and report.warning == {"drift"}
    assert "withdraw" not in report.says("drift")
    lab.declare("steadier", metrics={"ms": {"unit": "ms"}}, claims=claims, code=["judge.txt"])
    runs = (rows(60, ms=lambda i, t=t: t + i) for t in (500, 100, 510, 101, 520, 100))
    lab.run(*runs, name="steadier")
    assert lab.gate("steadier").passes("drift")
    assert "usual for a timing" in lab.gate("steadier").says("drift")


def test_drift_that_chance_explains_among_several_metrics_is_only_noted(lab):
    costs = {name: {"better": "lower"} for name in ("cost", "tokens", "calls", "steps")}
    lab.declare(metrics={"correct": {"better": "higher", "range": [0, 1]}} | costs)

    def run(first, dearer):
        spent = dict.fromkeys(costs, lambda i: 10 + i)
        return passing(first, **spent | {"cost": lambda i: 10 + i + (i < dearer)})

    lab.run(run(30, 0), run(50, 0), run(30, 5))
    [drift] = [c for c in lab.results()["cost/new/old"]["caveats"] if c["rule"] == "drift"]
    assert drift["severity"] == "note" and "z +2.2), which chance explains" in drift["message"]


def test_drift_in_a_side_metric_is_kept_in_proportion(lab):
    metrics = {"correct": SHARE, "ms": {"unit": "ms"}, "cost": {"better": "lower"}}
    lab.declare(metrics=metrics)

    def run(first, size):
        return passing(first, ms=lambda i: size + i, cost=lambda i: size + i)

    round_id = lab.run(run(30, 500), run(50, 550), run(30, 600))
    [drift] = [c for c in lab.results()["ms/new/old"]["caveats"] if c["rule"] == "drift"]
    assert drift["severity"] == "note"
    lab.finding({"cost": (round_id, "cost/new/old")})
    assert "leave its results out" in lab.gate().says("drift")


def test_one_variable_catches_an_alias_that_moved(lab):
    lab.declare(model="latest")
    lab.run(passing(30, model="v1"), passing(50, model="v2"), passing(30, model="v1"))
    report = lab.gate("trial")
    assert report.blocking == {"one-variable"}
    assert "v1 in run 1 (old), v2 in run 2 (new)" in report.says("one-variable")


def test_one_variable_allows_a_model_that_the_plan_varies(lab):
    lab.declare(model="small", arms={"old": {}, "new": {"model": "large"}})
    small, large = passing(30, model="small-2026-01-15"), passing(50, model="large-2026-01-15")
    lab.run(small, large, small)
    assert lab.gate("trial").passes("one-variable")


def test_one_variable_catches_a_task_that_changed(lab):
    before = passing(30, item_hash="aa")
    lab.declare().run(before, changed(passing(50, item_hash="aa"), [7], item_hash="bb"), before)
    report = lab.gate("trial")
    assert "one-variable" in report.blocking and "q007" in report.says("one-variable")


def test_one_variable_warns_of_several_params(lab):
    lab.declare(arms={"old": {}, "new": {"params": {"lookup": True, "rerank": True}}}).honest_run()
    report = lab.gate("trial")
    assert report.passed and report.warning == {"one-variable"}


def _import_timings(lab, name, dates, versions=("5.1",) * 3):
    lab.declare(name, dataset=None, command=None, claims=None, metrics={"time": {"unit": "s"}})
    files = []
    for turn, (arm, date, version) in enumerate(
        zip(("old", "new", "old"), dates, versions, strict=True)
    ):
        data = [(1 if arm == "old" else 0.5) + i / 100 + turn / 1000 for i in range(9)]
        benchmark = {"fullname": "sort", "name": "sort", "stats": {"rounds": 9, "data": data}}
        report = {
            "machine_info": {},
            "benchmarks": [benchmark],
            "datetime": date,
            "version": version,
        }
        lab.repo.write(f"{name}{turn}.json", json.dumps(report))
        files.append(f"{arm}={name}{turn}.json")
    lab.repo.bench("import", name, *files)
    return lab.gate(name)


def test_same_round_refuses_a_stored_baseline(lab):
    today = [f"2026-03-10T1{hour}:00:00+00:00" for hour in range(3)]
    assert _import_timings(lab, "today", today).passes("same-round")
    stored = _import_timings(lab, "stored", ["2026-03-01T12:00:00+00:00", *today[1:]])
    assert stored.blocking == {"same-round"} and "216 hours apart" in stored.says("same-round")
    upgraded = _import_timings(lab, "upgraded", today, ("5.1", "5.2", "5.1"))
    assert upgraded.blocking == {"same-round"} and "5.2" in upgraded.says("same-round")


def test_fresh_refuses_replayed_answers(lab):
    lab.declare().run(OLD, passing(50, cached=False), OLD)
    assert lab.gate("trial").passes("fresh")
    lab.run(OLD, NEW, passing(30, cached=True))
    assert lab.gate("trial").blocking == {"fresh"}


def test_fresh_refuses_a_second_chance_for_failures_only(lab):
    retried = changed(NEW[50:], range(6), correct=1)
    lab.declare().run(OLD, NEW + retried, OLD)
    report = lab.gate("trial")
    assert report.blocking == {"fresh"} and "10 items, all failures" in report.says("fresh")


def test_fresh_allows_another_attempt_at_every_item(lab):
    lab.declare().run(OLD, NEW + passing(56), OLD)
    assert lab.gate("trial").passes("fresh")


def test_fresh_does_not_take_one_file_for_two_runs(lab):
    lab.declare(command=None)
    old, new = lab.save_rows("a.jsonl", OLD), lab.save_rows("b.jsonl", NEW)
    lab.repo.bench("import", "trial", f"old={old}", f"new={new}", f"old={old}")
    assert lab.gate("trial").blocking == {"fresh", "noise-floor"}


def test_fresh_only_warns_of_a_rerun_with_the_same_bytes(lab):
    lab.declare(command=None)
    runs = (("old", "a", OLD), ("new", "b", NEW), ("old", "c", OLD))
    files = [f"{arm}={lab.save_rows(f'{name}.jsonl', table)}" for arm, name, table in runs]
    lab.repo.bench("import", "trial", *files)
    report = lab.gate("trial")
    assert report.passed and "the same bytes" in report.says("fresh")


def test_fresh_warns_of_identical_arms(lab):
    lab.declare(claims={"same": GAIN | {"expect": "inconclusive"}}).run(OLD, OLD, OLD)
    report = lab.gate("trial")
    assert report.passed and report.warning == {"fresh"}


def test_comparators_needs_the_required_arms(lab):
    lab.declare().honest_run()
    lab.save(gate={"require_arms": ["old"]})
    assert lab.gate("trial").passes("comparators")
    lab.save(gate={"require_arms": ["old", "tuned"]})
    assert lab.gate("trial").blocking == {"comparators"}


def test_comparators_refuses_a_ceiling_as_the_control(lab):
    arms = {"old": {}, "new": {}, "ceiling": {"role": "reference"}}
    lab.declare(arms=arms, claims={"gain": GAIN})
    round_id = lab.run(OLD, passing(55), passing(40), OLD)
    assert lab.gate("trial").passes("comparators")
    lab.finding({"gain": (round_id, "gain", "improved"), "top": (round_id, "correct/ceiling")})
    assert "comparators" not in lab.gate().blocking
    lab.declare(arms=arms, claims={"gain": GAIN | {"against": "ceiling"}})
    lab.run(OLD, passing(55), passing(40), OLD)
    assert "ceiling is a reference arm" in lab.gate("trial").says("comparators")
    assert "comparators" in lab.gate("trial").blocking


def test_no_pooling_passes_one_slice_or_a_stated_asymmetry(repo):
    lab = Lab(repo, link=lambda i: "network" if i % 2 else "local").declare(never_pool=["link"])
    round_id = lab.honest_run()
    pooled = {"gain": (round_id, "gain", "improved")}
    lab.finding(pooled)
    assert lab.gate().blocking == {"no-pooling"} and "local, network" in lab.gate().says(
        "no-pooling"
    )
    lab.finding(pooled, asymmetry="Half of the items went over the network.")
    assert lab.gate().passes("no-pooling")
    lab.finding({"gain": (round_id, "correct/new/old[link=local]", "improved")})
    assert lab.gate().passes("no-pooling")


def test_no_pooling_sees_a_tag_that_differs_by_arm(lab):
    lab.declare(never_pool=["link"])
    lab.run(passing(30, link="network"), passing(50, link="local"), passing(30, link="network"))
    assert lab.gate("trial").blocking == {"no-pooling"}


def _tokens(lab, factors):
    metric = {"better": "lower", "estimated": True}
    if factors:
        lab.repo.write("factors.json", json.dumps(factors))
        metric["calibration"] = "factors.json"
    lab.declare(metrics={"tokens": metric, "correct": SHARE}, claims=None)
    old, new = passing(30, tokens=lambda i: 1000 + i), passing(30, tokens=lambda i: 900 + 2 * i)
    lab.run(old, new, old)
    return lab.gate("trial"), lab.results()["tokens/new/old"]


def test_calibrated_needs_factors_for_an_estimate(lab):
    assert _tokens(lab, None)[0].blocking == {"calibrated"}
    report, result = _tokens(lab, {"old": 1.1, "new": 1.1})
    assert report.passes("calibrated") and "old ×1.1, new ×1.1" in report.says("calibrated")
    assert (result["delta"], result["alternatives"][0]["name"]) == (-70.5, "calibrated")


def test_calibration_replaces_an_estimate_whose_sign_it_changes(lab):
    _, result = _tokens(lab, {"old": 1.0, "new": 1.5})
    assert (result["verdict"], result["delta"]) == ("regressed", 1.5 * 959 - 1029.5)
    assert (result["alternatives"][0]["name"], result["alternatives"][0]["value"]) == ("raw", -70.5)
