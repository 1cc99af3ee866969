import pytest

from tests.support.benchmark import Benchmark, has_ended, wait_until

ALL_ITEMS = [f"q{n:02}" for n in range(20)]


def test_shards_split_the_items_and_give_the_rows_of_one_execution(repo):
    benchmark = Benchmark(repo)
    benchmark.run()
    whole = benchmark.runs
    benchmark.declare(shards=3)
    benchmark.run("--jobs", 2)
    assert benchmark.arms_called[3:] == ["old"] * 3 + ["new"] * 3 + ["old"] * 3
    assert sorted(item for call in benchmark.calls[3:6] for item in call[2]) == ALL_ITEMS
    assert all(a.trials.equals(b.trials) for a, b in zip(whole, benchmark.runs, strict=True))
    assert [shard.shard for shard in benchmark.records[0].shards] == [0, 1, 2]


def test_jobs_run_shards_at_the_same_time(repo):
    meet = "while len(open('calls.log').readlines()) < 3: time.sleep(0.01)"
    benchmark = Benchmark(repo, meet, shards=3, timeout=60)
    benchmark.run("--jobs", 3)
    assert benchmark.rounds[0].is_sealed


def test_the_labels_and_the_sample_are_told_of_the_whole_split(repo):
    extra = 'rows = [r | {"correct": "good" if r["correct"] else "bad"} for r in rows]'
    dataset = {"splits": {"mid": {"where": {"level": [2, 3, 4]}}}}
    read = {"pass": {"correct": ["good"]}}
    benchmark = Benchmark(repo, extra, dataset=dataset, split="mid", shards=3, read=read)
    printed = benchmark.run().stdout
    assert "old: correct is 1 for 'good', and 0 for 'bad'." in printed
    assert printed.count("old: correct is") == 1
    assert "new: correct is 1 for 'good', which is its only label." in printed
    assert "all 3 items of the mid split" in printed
    repo.bench("new", "finding", "gain", "--from", "exp")
    repo.write("README.md", "On <!-- bench gain/correct-new.sample --><!-- /bench -->.")
    repo.commit()
    repo.bench("sync")
    assert "all 3 items of the mid split" in repo.read("README.md")


def test_no_shard_is_empty(repo):
    splits = {"two": {"where": {"level": [1, 2]}}}
    benchmark = Benchmark(repo, dataset={"splits": splits}, split="two", shards=5)
    benchmark.run()
    assert [call[2] for call in benchmark.calls] == [["q01"], ["q02"]] * 3


@pytest.mark.parametrize("setup", [None, 'printf "$BENCH_ARM" > ready.log'])
def test_interleaved_arms_alternate_shard_by_shard(repo, setup):
    check = "assert Path('ready.log').read_text() == arm" if setup else ""
    arms = {"old": {"setup": setup}, "new": {"setup": setup}}
    benchmark = Benchmark(repo, check, arms=arms, order="interleaved", repeats=1, shards=3)
    benchmark.run("--jobs", 2 if setup else 1)
    for first, second in zip(benchmark.calls[::2], benchmark.calls[1::2], strict=True):
        assert first[0] != second[0] and first[2] == second[2]
    assert [run.trials["item"].to_list() for run in benchmark.runs] == [ALL_ITEMS] * 2


def test_a_state_that_moves_in_one_shard_and_moves_back_is_recorded(repo):
    arms = {name: {"setup": """echo '{"n": 0}' > state.log"""} for name in ("old", "new")}
    benchmark = Benchmark(
        repo,
        """if call == 3: Path("state.log").write_text('{"n": 1}')""",
        arms=arms,
        state={"command": "cat state.log", "settle": 0},
        order="interleaved",
        repeats=1,
        shards=3,
    )
    assert benchmark.results()["correct/new/old"]["verdict"] == "invalid"


def test_a_command_that_ignores_its_shard_is_not_counted_twice(repo):
    benchmark = Benchmark(repo, "rows = [{'item': 'q00', 'correct': 1}]", shards=2)
    assert "More than one shard reported q00" in benchmark.run(status=1).stderr


def test_a_failed_shard_ends_the_others_and_starts_no_more(repo):
    fail = """
    if items[0]["id"] == "q00": hang()
    while not Path("pid").exists(): time.sleep(0.01)
    sys.exit(1)
    """
    benchmark = Benchmark(repo, fail, shards=4)
    assert "Run 1 (old, shard 1) exited" in benchmark.run("--jobs", 2, status=1).stderr
    assert wait_until(lambda: has_ended(benchmark.hanging_pid())) and len(benchmark.calls) == 2
