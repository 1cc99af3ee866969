"""After any fault nothing sealed is lost, nothing partial counts, and the next command works."""

import errno
import json
import os
import random
import resource
from itertools import count

import pytest

from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import changes
from tests.support.benchmark import Benchmark, has_ended, wait_until
from tests.support.repo import Repo

RUN = ["run", "exp"]
KILLED = [-9]


def files_to_import(repo, seed):
    """New ones each time, because the same files are never imported twice."""
    for arm, skill in (("old", 4), ("new", 18)):
        rows = "".join(f"q{n:02},{int(n < skill)},{seed}\n" for n in range(20))
        repo.write(f"build/{seed}/{arm}.csv", f"item,correct,batch\n{rows}")
    return ["import", "exp", f"old=build/{seed}/old.csv", f"new=build/{seed}/new.csv"]


def sealed_ids(benchmark):
    return {stored.id for stored in benchmark.rounds if stored.is_sealed}


def assert_sound(benchmark, earlier):
    assert earlier <= sealed_ids(benchmark)
    for stored in benchmark.rounds:
        assert all(len(stored.run(run).trials) == 20 for run in stored.finished_runs())
        assert not (stored.is_sealed and stored.seal_problems)
    shown = benchmark.repo.json("show", "exp")
    assert shown["round"] in sealed_ids(benchmark)
    assert shown["results"][0]["delta"] == pytest.approx(0.7)
    assert json.loads(benchmark.repo.read("metrics/exp.json"))


def seeded_steps(widest_gap):
    draw, step = random.Random(0), 0
    while True:
        yield (step := step + draw.randint(1, widest_gap))


def test_a_run_that_is_killed_at_any_step_can_be_resumed(repo, forks):
    benchmark = Benchmark(repo, "(out / 'transcript').write_text(arm)", order=["old", "new"])
    benchmark.run()
    resumed = 0
    for step in seeded_steps(5):
        earlier = sealed_ids(benchmark)
        if (status := forks.bench(repo.root, RUN, die_at=step)) != KILLED:
            break
        assert_sound(benchmark, earlier)
        if not benchmark.rounds[-1].is_sealed:
            benchmark.run("--resume")
            resumed += 1
    assert status == [0] and resumed > 8
    assert len(sealed_ids(benchmark)) == len(benchmark.rounds)
    repo.commit()
    repo.bench("verify")


def test_an_import_that_is_killed_at_any_step_can_be_repeated(repo, forks):
    benchmark = Benchmark(repo)
    benchmark.run()
    for step in seeded_steps(4):
        earlier, command = sealed_ids(benchmark), files_to_import(repo, step)
        if (status := forks.bench(repo.root, command, die_at=step)) != KILLED:
            break
        assert_sound(benchmark, earlier)
        repo.bench(*command, status=None)
        assert len(sealed_ids(benchmark) - earlier) == 1
    assert status == [0] and len(sealed_ids(benchmark)) < len(benchmark.rounds) - 4
    repo.commit()
    repo.bench("verify")


def test_eight_writers_at_once_record_eight_whole_rounds(repo, forks):
    benchmark = Benchmark(repo, "(out / 'transcript').write_text(str(os.getpid()))")
    imports = [files_to_import(repo, seed) for seed in range(3)]
    assert forks.bench(repo.root, *[RUN] * 5, *imports) == [0] * 8
    assert len(sealed_ids(benchmark)) == len(benchmark.rounds) == 8
    assert_sound(benchmark, set())
    repo.bench("verify")


def test_of_two_rounds_that_race_for_the_last_look_one_is_refused(repo, forks):
    benchmark = Benchmark(
        repo,
        dataset={"splits": {"eval": {"holdout": True, "looks": 1}}},
        split="eval",
        state={"command": """echo '{"n": 1}'""", "settle": 0.5},
    )
    assert sorted(forks.bench(repo.root, RUN, RUN)) == [0, 1]
    assert len(benchmark.rounds) == 1


@pytest.mark.parametrize("verb", ["run", "import"])
def test_a_disk_that_fills_at_any_write_is_reported_and_loses_nothing(repo, monkeypatch, verb):
    benchmark = Benchmark(repo, order=["old", "new"])
    benchmark.run()

    def room_for(writes):
        used = count()

        def flush(descriptor):
            if next(used) >= writes:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        return flush

    for writes in count(0, 2):
        earlier = sealed_ids(benchmark)
        command = (*RUN, "--fresh") if verb == "run" else files_to_import(repo, writes)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", room_for(writes))
            attempt = repo.bench(*command, status=None)
        if attempt.exit_code == 0:
            break
        assert (attempt.exit_code, "No space left on device" in attempt.stderr) == (1, True)
        assert_sound(benchmark, earlier)
    assert writes > 8
    assert not list((repo.root / "ledger").rglob("*.bench-tmp"))


@pytest.mark.end_to_end
def test_a_write_that_the_system_cuts_short_leaves_no_half_file(repo, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep half of a .pyc file.
    benchmark = Benchmark(repo)
    limit = (3000, 3000)  # Enough for all but results.json.
    with benchmark.start(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    ) as run:
        _, error = run.communicate()
    assert run.returncode == 1 and "File too large" in error and "3 of 3 runs" in error
    assert not (benchmark.rounds[0].folder / "results.json").exists()
    benchmark.run("--resume")
    assert len(benchmark.calls) == 3
    assert_sound(benchmark, set())


def test_a_harness_that_floods_its_output_fills_neither_a_pipe_nor_the_disk(repo):
    flood = """
    for _ in range(30):
        sys.stdout.buffer.write(b"\\xff" * 2**20)
        sys.stderr.write("x" * 2**20)
    assert call > 1, "the last words"
    """
    benchmark = Benchmark(repo, flood, order=["old", "new"])
    error = benchmark.run(status=1).stderr
    assert "the last words" in error and len(error) < 10_000
    assert sum(log.stat().st_size for log in repo.root.glob("artifacts/**/*.log")) < 5 * 2**20
    assert len(benchmark.run("--resume").output) < 10_000


def test_the_time_limit_ends_a_hanging_harness_and_all_that_it_started(repo, monkeypatch):
    monkeypatch.setattr("benchledger.shell.process._GRACE_SECONDS", 0.1)
    stubborn = """
    if call == 1:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kin = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
        Path("kin.log").write_text(" ".join(str(child.pid) for child in kin))
        hang()
    """
    benchmark = Benchmark(repo, stubborn, timeout=3)
    assert "exceeded its time limit" in benchmark.run(status=1).stderr
    for pid in (benchmark.hanging_pid(), *map(int, repo.read("kin.log").split())):
        assert wait_until(lambda pid=pid: has_ended(pid))
    benchmark.run("--resume")
    assert_sound(benchmark, set())


def test_what_a_finished_harness_left_running_is_ended_and_not_waited_for(repo):
    linger = "Path('pid').write_text(str(subprocess.Popen(['sleep', '600']).pid))"
    benchmark = Benchmark(repo, linger)
    benchmark.run()
    assert wait_until(lambda: has_ended(benchmark.hanging_pid()))


@pytest.mark.end_to_end
def test_a_checkout_with_autocrlf_is_still_pinned_sealed_and_fresh(repo, tmp_path):
    benchmark = Benchmark(repo)
    repo.bench("init")
    benchmark.run()
    repo.commit()
    repo.git("clone", "--quiet", "--config", "core.autocrlf=true", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    assert (clone.root / "system.txt").read_bytes() == b"one\r\n"
    clone.bench("pin")
    clone.bench("verify")
    assert clone.json("run", "exp", "--if-stale")["cause"] == "fresh"
    clone.bench("run", "exp")
    first, second = Workspace(clone.root).ledger.rounds.values()
    assert changes(first.plan, second.plan) == []
