from benchledger.runner import executors
from benchledger.runner.replication import compared
from tests.support.benchmark import Benchmark
from tests.support.lab import GAIN, passing

TIMES = """
slow = json.loads(Path("speed.log").read_text())[arm] * (1 + call % 3 / 500)
rows = [{"item": i["id"], "ms": slow * (10 + i["level"])} for i in items]
"""


def agreements(repo, status):
    report = repo.json("replicate", "exp", status=status)
    return {result["id"]: result["agreement"] for result in report["results"]}


def test_an_unchanged_experiment_replicates_and_nothing_is_recorded(repo):
    benchmark = Benchmark(repo, "(out / 'transcript').touch()")
    benchmark.run()
    repo.commit()
    report = repo.bench("replicate", benchmark.rounds[0].id).stdout
    assert "replicates: 3 results within noise" in report
    assert len(benchmark.calls) == 6
    assert repo.git("status", "--porcelain") == ""


def test_what_was_deterministic_must_come_out_exactly(repo):
    benchmark = Benchmark(repo)
    benchmark.run()
    repo.edit("bench.yaml", '"skill": 18', '"skill": 17')
    assert agreements(repo, 1) == {
        "correct/new/old": "differs",
        "correct/old": "holds",
        "correct/new": "differs",
    }
    report = repo.bench("replicate", "exp", status=1).stdout
    assert "`arms.new.params.skill` was 18" in report and "does not replicate" in report


def test_a_noisy_experiment_holds_within_its_noise_and_not_beyond(repo):
    noisy = """
    import random
    draw, shift = random.Random(call), 0.2 * (call > 6 and arm == "new")
    rows = [row | {"correct": n / 40 + draw.random() / 10 + shift} for n, row in enumerate(rows)]
    """
    Benchmark(repo, noisy).run()
    assert set(agreements(repo, 0).values()) == {"holds"}
    assert agreements(repo, 1)["correct/new/old"] == "differs"


def test_an_arm_that_is_skipped_this_time_does_not_replicate(repo):
    Benchmark(repo, "if call == 5: sys.exit(77)").run()
    assert agreements(repo, 1)["correct/new"] == "differs"


def test_timings_from_another_machine_are_judged_by_their_ratios(repo, monkeypatch):
    repo.write("speed.log", '{"old": 2, "new": 1}')
    Benchmark(repo, TIMES, metrics={"ms": {"unit": "ms"}}).run()
    repo.write("speed.log", '{"old": 10, "new": 5}')
    assert agreements(repo, 1) == {"ms/new/old": "holds", "ms/old": "differs", "ms/new": "differs"}
    elsewhere = executors.environment().model_copy(update={"machine": "another"})
    monkeypatch.setattr(executors, "environment", lambda: elsewhere)
    assert agreements(repo, 0)["ms/old"] == "not-judged"
    repo.write("speed.log", '{"old": 10, "new": 10}')
    assert agreements(repo, 1)["ms/new/old"] == "differs"


def test_a_holdout_replicates_only_with_its_plan_unchanged(repo):
    splits = {"eval": {"holdout": True, "looks": 1}}
    benchmark = Benchmark(repo, dataset={"splits": splits}, split="eval")
    benchmark.run()
    repo.bench("replicate", "exp")
    repo.write("system.txt", "tuned")
    assert "the code (system.txt) was" in repo.bench("replicate", "exp", status=1).stderr
    assert len(benchmark.calls) == 6


def test_an_interrupted_round_has_nothing_to_replicate(repo):
    benchmark = Benchmark(repo, "assert call > 1")
    benchmark.run(status=1)
    assert "no seal" in repo.bench("replicate", "exp", status=1).stderr
    assert len(benchmark.calls) == 1


def test_a_renamed_arm_replicates(lab):
    lab.declare().honest_run()
    arms = {"old": {}, "next": {"was": "new", "params": {"lookup": True}}}
    lab.declare(arms=arms, claims={"gain": GAIN | {"arm": "next"}})
    lab.prepare(passing(30), passing(50), passing(30))
    report = lab.json("replicate", "trial", status=None)
    assert {r["id"]: r["agreement"] for r in report["results"]}["correct/new"] == "holds"


def test_a_replication_that_stops_at_another_check_is_held_to_the_intervals(lab):
    stored = lab.stored(lab.declare().honest_run())
    gain = stored.recorded.results[0]
    on_fewer = gain.model_copy(update={"n_items": 24, "delta": 0.4})
    for stop, holds in (("early", True), (None, False)):
        declaration = stored.plan.declaration.model_copy(update={"stop": stop})
        plan = stored.plan.model_copy(update={"declaration": declaration})
        [found] = compared(plan, [gain], [on_fewer], same_machine=True)
        assert (found.agreement == "holds") is holds
