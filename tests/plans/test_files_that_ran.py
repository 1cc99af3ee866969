"""A round records the files that really ran, whether or not bench.yaml lists them."""

import json

import pytest

from benchledger.plans import freeze
from benchledger.plans.checkout import Checkout
from benchledger.plans.file_sets import working_set
from benchledger.plans.named_files import files_named_by
from benchledger.runner.system import ChangedFilesError, FrozenFiles
from tests.support.benchmark import PYTHON, Benchmark
from tests.support.dvc import dvc

GRADE = 'cp "$BENCH_IN/trials.jsonl" "$BENCH_OUT/"\n'


def status(repo):
    return repo.json("status")["experiments"][0]


def warnings(repo):
    return " ".join(map(str, status(repo)["warnings"]))


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("python a.py --config='my settings.yaml' >out.txt 2>> out.txt", "a.py,my settings.yaml"),
        ("sh -c 'cd pkg && python ./b.py' | tee absent.txt", "pkg/b.py"),
        ("python -m pkg.b $BENCH_PROJECT/a.py pkg /etc/hostname", "a.py,pkg/b.py"),
        ("pytest pkg/b.py::test_one " + "x" * 5000, "pkg/b.py"),
        ("a.py:answer", "a.py,pkg/b.py"),
    ],
    ids=["flags and redirections", "cd", "a module", "a test id", "a function"],
)
def test_the_files_that_a_command_names(repo, command, named):
    for name in ("my settings.yaml", "out.txt", "pkg/b.py"):
        repo.write(name, "")
    repo.write("a.py", "import pkg.b\n")
    assert files_named_by(Checkout(repo.root), command) == named.split(",")


def test_an_unlisted_grader_is_regraded_and_an_unlisted_script_rerun(repo):
    repo.write("grade.sh", GRADE)
    repo.write("rubric.txt", "Be strict.\n")
    benchmark = Benchmark(repo, instrument=[], grade="sh grade.sh rubric.txt data.jsonl")
    benchmark.run()
    for name in ("grade.sh", "rubric.txt"):
        repo.append(name, "# mended\n")
        assert status(repo)["needs"] == "regrading" and name in status(repo)["because"]
        repo.bench("regrade", "exp")
    benchmark.declare(instrument=["grade.sh"])
    assert status(repo)["needs"] == "nothing"
    repo.append("harness.py", "# mended\n")
    assert status(repo)["needs"] == "run"


def test_an_earlier_round_is_compared_on_the_files_that_it_hashed(repo, monkeypatch):
    def only_listed(checkout, _, part, experiment):
        return working_set(checkout, getattr(experiment, part))

    benchmark = Benchmark(repo, instrument=[], command=f"{PYTHON} harness.py", order=["old", "new"])
    with monkeypatch.context() as patch:
        patch.setattr(freeze, "files_to_record", only_listed)
        patch.setattr(freeze, "side_files", lambda *_: {})
        benchmark.run()
    repo.append("harness.py", "# mended\n")
    assert status(repo)["needs"] == "nothing"
    assert repo.json("run", "exp")["since"]["changes"] == {}


@pytest.mark.parametrize("exists", [True, False])
def test_a_named_file_that_the_run_writes_is_no_code(repo, exists):
    if exists:
        repo.write("report.txt", "From yesterday.\n")
    command, extra = (
        f"{PYTHON} harness.py --report report.txt",
        "open('report.txt', 'a').write(arm)",
    )
    benchmark = Benchmark(repo, extra, command=command, order=["old", "new", "old"])
    assert ("report.txt" in benchmark.run().output) == exists
    assert status(repo)["needs"] == "nothing" and "report.txt" not in warnings(repo)
    repo.commit()
    repo.bench("publish-gate", "exp")
    assert "report.txt" not in benchmark.rounds[-1].plan.code.listed.paths


def test_ignored_files_and_lock_files_are_named_and_rerun_nothing(repo):
    repo.write("system/main.txt", "one\n")
    repo.write("system/settings.log", "fast\n")
    repo.write("requirements.txt", "scorer==1.0\n")
    writes = "open('system/cache.log', 'a').write(arm); open(f'system/{call}.log', 'w')"
    benchmark = Benchmark(repo, writes, code=["system"], order=["old", "new", "old"])
    benchmark.run()
    repo.write("system/.cache/tool.log", "")
    assert repo.json("run", "exp")["since"]["changes"] == {}
    repo.commit()
    assert "Since" not in warnings(repo)

    repo.write("system/settings.log", "slow\n")
    repo.write("requirements.txt", "scorer==1.1\n")
    assert status(repo)["needs"] == "nothing"
    said = {
        "lock files": "the lock file requirements.txt changed",
        "ignored files": "the ignored file system/settings.log changed",
    }
    assert all(text in warnings(repo) for text in said.values())
    assert said["ignored files"] in json.dumps(repo.json("publish-gate", "exp", status=None))
    assert repo.json("run", "exp")["since"]["changes"] == said
    assert said in [entry["changes"] for entry in repo.json("log", "exp")["rounds"]]
    compared = repo.json("compare", *(stored.id for stored in benchmark.rounds[1:]))
    assert said["lock files"] in json.dumps(compared["notes"])

    (repo.root / "system/settings.log").unlink()  # As in a fresh clone.
    assert "Since" not in warnings(repo)


@pytest.mark.end_to_end
def test_weights_that_differ_from_their_pointer_are_not_measured(repo):
    benchmark = Benchmark(repo, command=f"{PYTHON} harness.py weights.bin", order=["old", "new"])
    repo.write("weights.bin", "4")
    dvc(repo.root, "init")
    dvc(repo.root, "add", "weights.bin")
    repo.write("weights.bin", "19")
    assert "`dvc add weights.bin`" in benchmark.run(status=1).stderr and not benchmark.calls
    dvc(repo.root, "add", "weights.bin")
    benchmark.run()
    assert "weights.bin.dvc" in benchmark.rounds[-1].plan.code.paths


def test_a_workers_copy_of_the_dataset_is_checked_only_if_there_is_a_pin(repo):
    Benchmark(repo)
    plan = freeze.todays_plan(Checkout(repo.root), "exp")
    FrozenFiles(Checkout(repo.root), plan, {plan.dataset.name: None}).check()
    with pytest.raises(ChangedFilesError):
        FrozenFiles(Checkout(repo.root), plan, {plan.dataset.name: "0" * 64}).check()
