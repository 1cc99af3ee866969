import shutil
import signal

import pytest

from tests.support.benchmark import Benchmark, has_ended, wait_until
from tests.support.lab import THREE_RUNS
from tests.support.shop import Shop

FAIL_ONCE = "assert call != 2"


def test_resuming_executes_only_the_runs_that_are_left(repo):
    benchmark = Benchmark(repo, FAIL_ONCE)
    benchmark.run(status=1)
    assert benchmark.results("--resume")["correct/new/old"]["verdict"] == "improved"
    assert benchmark.arms_called == ["old", "new", "new", "old"]
    assert [record.resumed for record in benchmark.records] == [False, True, False]
    assert len(benchmark.rounds) == 1
    assert "no interrupted round" in benchmark.run("--resume", status=2).stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("system.txt", "one", "two", "the code (system.txt) was"),
        (
            "bench.yaml",
            '"skill": 18',
            '"skill": 19',
            "`arms.new.params.skill` was 18 and is now 19",
        ),
        ("data.jsonl", '"level": 3,', '"level": 33,', "is not the pinned dataset"),
        ("state.log", "150", "290", "processed 150 -> 290"),
        ("version.log", "1.0", "1.1", "the version of old was 1.0, and is 1.1"),
    ],
)
def test_a_round_goes_on_only_while_it_would_measure_the_same(repo, file, old, new, said):
    repo.write("state.log", '{"processed": 150}')
    repo.write("version.log", "1.0")
    benchmark = Benchmark(
        repo,
        "assert call != 3",
        state={"command": "cat state.log", "settle": 0},
        arms={"old": {"version": "cat version.log"}, "new": {"params": {"skill": 18}}},
    )
    benchmark.run(status=1)
    repo.edit(file, old, new)
    assert said in benchmark.run("--resume", status=1).stderr
    repo.edit(file, new, old)
    benchmark.run("--resume")
    assert len(benchmark.calls) == 4


def test_resuming_is_no_second_look(repo):
    splits = {"eval": {"holdout": True, "looks": 1}}
    benchmark = Benchmark(repo, FAIL_ONCE, dataset={"splits": splits}, split="eval")
    benchmark.run(status=1)
    benchmark.run("--fresh", status=1)
    benchmark.run("--resume")
    assert [stored.is_sealed for stored in benchmark.rounds] == [True]


def test_an_item_that_changed_across_the_interruption_is_recorded(repo):
    benchmark = Benchmark(repo, f"{FAIL_ONCE}; rows[0]['item_hash'] = f'task-{{call > 1}}'")
    benchmark.run(status=1)
    benchmark.run("--resume")
    changed = [record.changed_items for record in benchmark.records]
    assert changed == [{}, {"q00": "task-True"}, {"q00": "task-True"}]


@pytest.mark.parametrize("has_answers", [True, False])
def test_half_of_a_block_that_ran_together_is_resumed_only_from_its_answers(repo, has_answers):
    both = "rows = [row | {'arm': name} for row in rows for name in params]; assert call != 2"
    benchmark = Benchmark(repo, both, order="together", repeats=2)
    benchmark.run(status=1)
    shutil.rmtree(benchmark.rounds[0].folder / "02-new")
    if has_answers:
        benchmark.run("--resume")
        assert (len(benchmark.calls), len(benchmark.records)) == (3, 4)
    else:
        shutil.rmtree(next(repo.root.glob("artifacts/.running-*")))
        assert "not the arms that ran alongside" in benchmark.run("--resume", status=1).stderr


@pytest.mark.end_to_end
def test_a_live_round_is_not_resumed_and_a_killed_one_takes_its_harness_with_it(repo):
    benchmark = Benchmark(repo, "if call == 2: hang()")
    with benchmark.start() as process:
        try:
            harness = benchmark.hanging_pid()
            assert "still recording" in benchmark.run("--resume", status=1).stderr
            benchmark.run()
        finally:
            process.kill()
    wait_until(lambda: has_ended(harness))
    assert [stored.is_sealed for stored in benchmark.rounds] == [False, True]
    benchmark.run("--resume")
    assert not any(stored.seal_problems for stored in benchmark.rounds)


@pytest.mark.end_to_end
def test_ctrl_c_ends_the_harness_and_says_how_to_go_on(repo):
    benchmark = Benchmark(repo, "if call == 2: hang()")
    # A shell that runs the tests in the background has this signal ignored.
    with benchmark.start(
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        harness = benchmark.hanging_pid()
        process.send_signal(signal.SIGINT)
        _, error = process.communicate()
    assert process.returncode == 1
    assert "bench run exp --resume" in error and "Traceback" not in error
    assert wait_until(lambda: has_ended(harness)) and len(benchmark.records) == 1


@pytest.mark.parametrize("clean", [False, True])
def test_repeating_the_command_after_a_crash_resumes_even_after_git_clean(lab, clean):
    shop = Shop(lab, order=THREE_RUNS)
    shop.crash(110)
    if clean:
        lab.git("clean", "-fdq")
    assert (shop.status["needs"], shop.status["answers"]) == ("resuming", 10)
    assert shop.run()["gain"]["held"]
    assert (len(shop.bill), len(lab.rounds())) == (120, 1)
    assert len(lab.read("grades.log").split()) == 120


def test_fresh_starts_again_and_status_mentions_the_answers_that_wait(lab):
    shop = Shop(lab, order=THREE_RUNS)
    shop.crash(50)
    shop.arms(new=31)
    assert "10 more paid answers waiting" in shop.status["warnings"][-1]
    shop.arms(new=30)
    shop.run("--fresh")
    assert (len(shop.bill), shop.status["warnings"][1:]) == (170, [])
    shop.run()
    assert len(shop.bill) == 290


def test_an_edit_during_a_run_keeps_the_answers_from_before_it(lab):
    shop = Shop(lab, order=THREE_RUNS, code=["system.txt"])
    edit = """    if item["id"] == "q030" and not os.path.exists("edited.log"):
        import time; time.sleep(2); open("edited.log", "w"); print(2, file=open("system.txt", "w"))
    skill += 99 * ("2" in open("system.txt").read())
    bill = open("""
    lab.write("system.py", lab.read("system.py").replace("    bill = open(", edit))
    assert "system.txt" in lab.bench("run", "trial", status=1).stderr
    lab.git("checkout", "system.txt")
    shop.bought()
    assert shop.run()["correct/old"]["arm_value"] == 10 / 40
    assert shop.bought() == {"old": 50, "new": 40}
