"""An arm's `ref`, and `bench check`: other revisions' code, in copies that leave nothing behind."""

import json
import os
import resource
import shutil
import subprocess
import tempfile

import pytest

from benchledger import Project
from tests.support.benchmark import has_ended, wait_until
from tests.support.dvc import dvc
from tests.support.repo import Repo

# The system solves as many of 40 items as `skill` says. `$LOG` lies outside the project.
HARNESS = """
    skill=$(cat system/skill); echo "$BENCH_ARM $skill $(cat judge.txt)" >> "$LOG"
    [ -e "$LOG.hang" ] && echo $$ >> "$LOG.pids" && while [ -e "$LOG.hang" ]; do sleep 0.02; done
    awk -F'"' -v skill=$skill 'BEGIN { print "item,correct,cost_usd" }
      { print $4 "," (NR <= skill) ",0.01" }' "$BENCH_ITEMS" > "$BENCH_OUT/trials.csv"
"""
SHARE = {"better": "higher", "range": [0, 1]}
AGAINST_MAIN = ("check", "quiz", "--against", "main")


class Branch(Repo):
    """`main` has skill 30, and the working tree is on another branch."""

    def declare(self, dataset=None, **keys):
        experiment = {
            "dataset": "questions",
            "command": "sh harness.sh",
            "code": ["system"],
            "instrument": ["harness.sh", "judge.txt"],
            "model": "none",
            "state": "none",
            "arms": {"ours": {}},
            "metrics": {"correct": SHARE | {"margin": 0.05}},
        }
        datasets = {"questions": {"path": "questions.jsonl", **(dataset or {})}}
        config = {"datasets": datasets, "experiments": {"quiz": experiment | keys}}
        self.write("bench.yaml", json.dumps(config, indent=1))
        self.bench("pin")

    @property
    def calls(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def snapshot(self):
        """Every byte of the working tree and of the repository."""
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(["bench", *arguments], cwd=self.root, text=True, **pipes)


@pytest.fixture
def branch(tmp_path, monkeypatch):
    branch = Branch(tmp_path / "a project")
    branch.log, branch.temporary = tmp_path / "log", tmp_path / "temporary"
    branch.temporary.mkdir()
    monkeypatch.setenv("LOG", str(branch.log))
    monkeypatch.setenv("TMPDIR", str(branch.temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    branch.write("questions.jsonl", "".join(f'{{"id": "q{n:02}"}}\n' for n in range(40)))
    branch.write(".gitignore", "/build/\n/artifacts/\n/questions.jsonl\n*.out\n")
    branch.write("harness.sh", HARNESS)
    branch.write("system/skill", "30")
    branch.write("judge.txt", "old")
    branch.declare()
    branch.commit()
    branch.git("switch", "--create", "work")
    return branch


def test_a_check_alternates_under_todays_instrument_and_touches_nothing(branch):
    branch.write("system/skill", "10")
    branch.git("add", "system")
    branch.write("judge.txt", "new")
    before = branch.snapshot()
    found = branch.json(*AGAINST_MAIN, status=1)
    assert (found["answer"], found["results"][0]["delta"]) == ("worse", -0.5)
    assert branch.calls == [f"ours {skill} new" for skill in (30, 10, 10, 30)]
    assert branch.snapshot() == before
    assert not any(branch.temporary.iterdir())


@pytest.mark.parametrize(
    ("skill", "margin", "status", "said"),
    [
        (30, "0.01", 0, "No worse."),
        (29, "0.2", 0, "No worse."),
        (28, "0.05", 1, "items in place of 40"),
        (10, "correct=5%", 1, "Worse: correct by 50"),
    ],
)
def test_too_noisy_reads_differently_from_worse(branch, skill, margin, status, said):
    branch.write("system/skill", str(skill))
    printed = branch.bench(*AGAINST_MAIN, "--margin", margin, status=status).stdout
    assert said in " ".join(printed.split())
    assert ("Too noisy to tell" in printed) == (skill == 28)


# Made-up times. The first `noisy` runs of each side are 40% out, in opposite directions.
TIMER = """
    echo >> "$LOG"
    awk -v ms=$(cat system/skill) -v run=$BENCH_REPEAT -v noisy=$1 'BEGIN {
      print "item,time,cost_usd"; out = run < noisy ? ((run + ms) % 2 ? 1.4 : 1 / 1.4) : 1
      for (n = 0; n < 5; n++) print "loop," ms * out * (1 + (n + run % 3) / 500) ",0"
    }' > "$BENCH_OUT/trials.csv"
"""


@pytest.mark.parametrize(
    ("ms", "noisy", "options", "limit", "answer", "runs"),
    [
        (31, 0, (), None, "no-worse", 6),
        (36, 1, (), None, "worse", 12),
        (36, 1, ("--runs", "3"), None, "unclear", 3),
        (36, 1, (), "cost", "unclear", 2),
        (36, 1, (), "time", "unclear", 6),
    ],
)
def test_a_free_timing_gets_more_runs_until_it_is_settled(
    branch, monkeypatch, ms, noisy, options, limit, answer, runs
):
    metrics = {"time": {"unit": "ms", "margin": "10%"}}
    if limit == "cost":
        metrics["cost_usd"] = {"better": "lower"}
    if limit == "time":
        monkeypatch.setattr("benchledger.api.check.PATIENCE", 0)
    branch.write("harness.sh", TIMER)
    branch.write("questions.jsonl", '{"id": "loop"}')
    branch.declare(command=f"sh harness.sh {noisy}", unit="trial", metrics=metrics)
    branch.write("system/skill", str(ms))
    found = branch.json(*AGAINST_MAIN, *options, status=int(answer != "no-worse"))
    assert (found["answer"], found["runs"], len(branch.calls)) == (answer, runs, 2 * runs)
    assert not any(branch.temporary.iterdir())


def test_a_run_that_one_side_skips_leaves_the_others_unpaired(branch):
    skipping = '[ "$BENCH_REPEAT $(cat system/skill)" = "3 31" ] && { echo busy >&2; exit 77; }'
    branch.write("harness.sh", skipping + TIMER)
    branch.write("questions.jsonl", '{"id": "loop"}')
    metrics = {"time": {"unit": "ms", "margin": "10%"}}
    branch.declare(command="sh harness.sh 0", unit="trial", metrics=metrics)
    branch.write("system/skill", "31")
    found = branch.json(*AGAINST_MAIN)
    assert found["answer"] == "no-worse"
    assert "in-turns" not in found["results"][0]["method"]


def test_metrics_that_never_move_hide_no_loss(branch):
    idle = [f"idle{n}" for n in range(6)]
    harness = HARNESS.replace("cost_usd", ",".join(idle)).replace(",0.01", ",1" * len(idle))
    branch.write("harness.sh", harness)
    branch.declare(metrics=dict.fromkeys(["correct", *idle], SHARE))
    branch.write("system/skill", "24")
    assert branch.json(*AGAINST_MAIN, "--margin", "0.05", status=1)["answer"] == "worse"


def test_a_metric_without_a_margin_fails_only_on_a_shown_loss(branch):
    branch.declare(metrics={"correct": SHARE, "cost_usd": {"better": "lower", "margin": "5%"}})
    assert Project(branch.root).check("quiz", "main").passed
    branch.write("system/skill", "10")
    assert Project(branch.root).check("quiz", "main").answer == "worse"


@pytest.mark.parametrize(
    ("keys", "options", "status", "said"),
    [
        ({"dataset": {"splits": {"all": {"holdout": True}}}}, (), 1, "touches the holdout"),
        ({"model": "paid", "metrics": {"correct": SHARE}}, (), 2, "needs a margin"),
        ({}, ("--against", "mian"), 2, "no revision 'mian'"),
        ({}, ("--margin", "corect=1"), 2, "Did you mean 'correct'?"),
        ({}, ("--margin", "-1"), 2, "is not a size"),
        ({}, ("--margin", "2"), 2, "no loss could exceed a margin of 2"),
        ({}, ("--arm", "our"), 2, "Did you mean 'ours'?"),
    ],
)
def test_a_check_refuses_before_it_pays(branch, keys, options, status, said):
    branch.declare(**keys)
    assert said in branch.bench(*AGAINST_MAIN, *options, status=status).stderr
    assert branch.calls == []


def test_a_change_that_both_sides_get_is_said_to_be_unchecked(branch):
    branch.declare(arms={"ours": {"params": {"k": 5}}})
    assert any("today's `params`" in note for note in branch.json(*AGAINST_MAIN)["notes"])


@pytest.mark.parametrize("code", [["system"], []])
def test_the_old_side_gets_every_file_of_the_revision_but_the_instrument(branch, code):
    branch.write("harness.sh", HARNESS.replace("system/skill", "settings/*"))
    branch.write("settings/skill", "30")
    branch.declare(code=code)
    branch.commit()
    branch.git("mv", "settings/skill", "settings/moved")
    branch.write("settings/moved", "10")
    branch.write("judge.txt", "new")
    assert branch.json("check", "quiz", "--against", "HEAD", status=1)["answer"] == "worse"
    assert branch.calls[:2] == ["ours 30 new", "ours 10 new"]


def test_a_script_that_the_revision_lacks_runs_on_both_sides(branch):
    branch.write("newer.sh", HARNESS)
    branch.declare(command="sh newer.sh")
    assert "Both sides have the same files." in branch.json(*AGAINST_MAIN)["notes"]


def test_the_contracts_arm_is_checked_and_told_of_a_line_that_it_misses(branch):
    contract = [{"metric": "correct", "arm": "shipped", "min": 0.75}]
    branch.declare(arms={"a": {}, "b": {}, "shipped": {}}, baseline="a", contract=contract)
    branch.write("system/skill", "29")
    found = branch.json(*AGAINST_MAIN, "--margin", "0.2")
    assert found["arm"] == "shipped"
    assert "misses the contract, which the gate will refuse: correct is 72.5%" in found["notes"][0]


@pytest.mark.parametrize(("own", "margin"), [({"margin": 0.1}, 0.1), ({}, 0.05)])
def test_a_claim_on_a_slice_keeps_its_margin_or_the_metrics(branch, own, margin):
    rows = (json.dumps({"id": f"q{n:02}", "late": n >= 20}) for n in range(40))
    branch.write("questions.jsonl", "\n".join(rows))
    claim = {"metric": "correct", "arm": "new", "expect": "no-worse"} | own
    claims = {"late": claim | {"where": {"late": True}}}
    branch.declare(arms={"old": {}, "new": {}}, baseline="old", claims=claims)
    branch.write("system/skill", "20")
    results = branch.json(*AGAINST_MAIN, status=1)["results"]
    assert [(r["delta"], r["margin"]) for r in results if r["slice"]] == [(-0.5, margin)]


def test_a_bare_margin_beyond_the_whole_cost_is_refused(branch):
    branch.declare(metrics={"correct": SHARE, "cost_usd": {"better": "lower"}})
    said = branch.bench(*AGAINST_MAIN, "--margin", "0.05", status=2).stderr
    assert "`--margin 5%`" in said


def test_both_sides_share_one_budget(branch):
    branch.declare(
        metrics={"correct": SHARE, "cost_usd": {"better": "lower"}}, budget={"cost_usd": 0.8}
    )
    said = branch.bench(*AGAINST_MAIN, "--margin", "5%", status=1).stderr
    assert "of its budget" in said and "start again" in said
    assert len(branch.calls) == 2


def test_each_side_builds_its_own_and_never_finds_the_working_trees_build(branch):
    branch.write("harness.sh", HARNESS.replace("system/skill", "skill.out"))
    branch.write("system/skill", "10")
    branch.write("skill.out", "10")
    branch.declare(command="sh -c 'test -e skill.out' && sh harness.sh")
    said = branch.bench(*AGAINST_MAIN, status=1).stderr
    assert ("With the code of main" in said, "without the files that git ignores" in said) == (
        True,
        True,
    )
    branch.declare(arms={"ours": {"setup": "cp system/skill skill.out"}})
    assert branch.json(*AGAINST_MAIN, status=1)["answer"] == "worse"


def test_a_package_that_is_found_in_the_working_tree_is_taken_from_the_copy(branch, monkeypatch):
    branch.write("system/engine/__init__.py", "SKILL = 30")
    branch.commit()
    branch.write("system/engine/__init__.py", "SKILL = 10")
    ask = """$(python -S -c 'import engine; print(engine.SKILL)')"""
    branch.write("harness.sh", HARNESS.replace("$(cat system/skill)", ask))
    monkeypatch.setenv("PYTHONPATH", str(branch.root / "system"))
    assert branch.json("check", "quiz", "--against", "HEAD", status=1)["answer"] == "worse"


def test_a_revision_in_lfs_is_checked_from_a_linked_working_tree(branch, tmp_path):
    if not shutil.which("git-lfs") and os.environ.get("BENCH_REQUIRE_TOOLS") != "1":
        pytest.skip("git-lfs is not installed")
    branch.git("lfs", "install", "--local")
    branch.git("lfs", "track", "system/*")
    branch.git("add", "--renormalize", ".")
    branch.git("add", "--force", "questions.jsonl")
    branch.commit()
    branch.git("worktree", "add", tmp_path / "linked")
    linked = Repo(tmp_path / "linked")
    linked.write("system/skill", "10")
    found = linked.json("check", "quiz", "--against", "work", status=1)
    assert found["results"][0]["baseline_value"] == 0.75


def _partial_clone(branch, tmp_path, monkeypatch):
    branch.git("config", "uploadpack.allowFilter", "true")
    branch.git("clone", "--depth=2", "--filter=blob:none", branch.root.as_uri(), tmp_path / "clone")
    shutil.copy(branch.root / "questions.jsonl", tmp_path / "clone")
    return Repo(tmp_path / "clone")


def _another_users(branch, tmp_path, monkeypatch):
    if os.geteuid():
        pytest.skip("Only root can give a folder to another user.")
    subprocess.run(["chown", "-R", "1234", branch.root], check=True)
    (tmp_path / "gitconfig").write_text(f'[safe]\ndirectory = "{branch.root}"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return branch


def _in_a_hook(branch, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(branch.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(branch.root / ".git/index"))
    return branch


def _with_sha256_ids(branch, tmp_path, monkeypatch):
    shutil.rmtree(branch.root / ".git")
    branch.git("init", "--object-format=sha256")
    for skill in ("30", "10"):
        branch.write("system/skill", skill)
        branch.commit()
    branch.git("tag", "v1", "HEAD^")
    return branch


@pytest.mark.parametrize("kind", [_partial_clone, _another_users, _in_a_hook, _with_sha256_ids])
def test_a_check_works_in_any_kind_of_checkout(branch, tmp_path, monkeypatch, kind):
    branch.git("tag", "v1")
    branch.write("system/skill", "10")
    branch.write("harness.sh", f'git describe --tags >> "$LOG.versions"\n{HARNESS}')
    branch.commit()
    checkout = kind(branch, tmp_path, monkeypatch)
    index = (checkout.root / ".git/index").read_bytes()
    found = checkout.json("check", "quiz", "--against", "HEAD^", status=1)
    assert found["results"][0]["delta"] == -0.5
    assert (tmp_path / "log.versions").read_text().split()[0] == "v1"
    assert (checkout.root / ".git/index").read_bytes() == index


@pytest.mark.end_to_end
def test_code_that_dvc_tracks_is_the_revisions_own(branch):
    branch.write("data/skill", "30")
    branch.write("harness.sh", HARNESS.replace("system/skill", "data/skill"))
    branch.declare(code=["data/skill.dvc"])
    dvc(branch.root, "init")
    dvc(branch.root, "add", "data/skill")
    branch.commit()
    branch.write("data/skill", "10")
    assert branch.json("check", "quiz", "--against", "HEAD", status=1)["answer"] == "worse"
    assert branch.read("data/skill") == "10"


def test_arms_that_run_together_are_checked_together(branch):
    branch.write(
        "both.sh",
        """
        sh harness.sh; cd "$BENCH_OUT"
        awk 'NR == 1 { print "arm," $0; next } { print "a," $0; print "b," $0 }' trials.csv > t
        mv t trials.csv
        """,
    )
    branch.declare(command="sh both.sh", order="together", arms={"a": {}, "b": {}}, baseline="a")
    branch.write("system/skill", "10")
    found = branch.json(*AGAINST_MAIN, status=1)
    assert (found["arm"], found["answer"]) == ("b", "worse")


@pytest.mark.end_to_end
def test_bisection_finds_the_commit_that_made_it_worse(branch):
    for subject, skill in (("Fine", 31), ("Guilty", 10), ("Later", 11)):
        branch.write("system/skill", str(skill))
        branch.commit(subject)
    branch.git("bisect", "start", "HEAD", "main")
    branch.git("bisect", "run", "bench", *AGAINST_MAIN)
    assert branch.git("log", "-1", "--format=%s", "refs/bisect/bad") == "Guilty\n"


@pytest.mark.end_to_end
def test_a_killed_check_leaves_nothing_and_spares_the_one_beside_it(branch):
    before, hang = branch.snapshot(), branch.log.with_suffix(".hang")
    hang.touch()
    pids = branch.log.with_suffix(".pids")
    killed = branch.start(*AGAINST_MAIN)
    wait_until(lambda: pids.exists() and pids.read_text())
    its_folders, its_command = list(branch.temporary.iterdir()), int(pids.read_text())
    spared = branch.start(*AGAINST_MAIN)
    wait_until(lambda: len(pids.read_text().split()) == 2)
    killed.kill()
    killed.communicate()
    wait_until(lambda: has_ended(its_command) and not any(f.exists() for f in its_folders))
    hang.unlink()
    assert "No worse." in spared.communicate()[0]
    assert its_folders
    assert not any(branch.temporary.iterdir())
    assert branch.snapshot() == before


@pytest.mark.end_to_end
def test_a_killed_round_leaves_no_copy_and_resumes_on_the_same_revision(branch):
    branch.declare(arms={"old": {"ref": "main"}, "new": {}}, baseline="old")
    branch.write("system/skill", "40")
    hang, pids = branch.log.with_suffix(".hang"), branch.log.with_suffix(".pids")
    hang.touch()
    with branch.start("run", "quiz") as killed:
        wait_until(pids.exists)
        assert any(branch.temporary.iterdir())
        killed.kill()
    wait_until(lambda: not any(branch.temporary.iterdir()))
    hang.unlink()
    result = branch.json("run", "quiz", "--resume")["results"][0]
    assert (result["baseline_value"], result["arm_value"]) == (0.75, 1)


@pytest.mark.parametrize("command", [AGAINST_MAIN, ("run", "quiz")])
@pytest.mark.parametrize("committed", [True, False])
def test_a_disk_that_fills_during_a_copy_costs_nothing_and_keeps_nothing(
    branch, command, committed
):
    branch.declare(arms={"old": {"ref": "main"}, "new": {}}, baseline="old")
    large = branch.write("system/large" if committed else "large", "x" * 200_000)
    if committed:
        branch.commit()
        branch.git("branch", "--force", "main")
        large.unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        said = branch.bench(*command, status=1).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in said and "TMPDIR" in said
    assert branch.calls == []
    assert not any(branch.temporary.iterdir())
    assert not (branch.root / "ledger").exists()


def test_a_deleted_branch_stands_in_the_way_of_neither_resuming_nor_regrading(branch):
    metrics = {"correct": SHARE, "cost_usd": {"better": "lower"}}
    keys = {"arms": {"old": {"ref": "main"}, "new": {}}, "baseline": "old", "metrics": metrics}
    keys["grade"] = 'cut -d, -f1,2 "$BENCH_IN/trials.csv" > "$BENCH_OUT/trials.csv"'
    branch.declare(**keys, budget={"cost_usd": 0.4})
    branch.write("system/skill", "40")
    branch.bench("run", "quiz", status=1)
    branch.git("branch", "--delete", "main")
    branch.declare(**keys)
    first = branch.json("run", "quiz", "--if-stale")
    branch.write("judge.txt", "new")
    regraded = branch.json("run", "quiz", "--if-stale")
    assert regraded["derived_from"] == [first["round"]]
    assert branch.calls == ["old 30 old", "new 40 old"] * 2
    assert "no revision 'main'" in branch.bench("run", "quiz", status=2).stderr


def test_a_ref_is_frozen_by_what_it_held(branch):
    def is_stale():
        return branch.json("status", "quiz")["experiments"][0]["needs"] != "nothing"

    branch.declare(arms={"old": {"ref": "main"}, "new": {}}, baseline="old")
    branch.write("system/skill", "40")
    branch.commit()
    result = branch.json("run", "quiz")["results"][0]
    assert (result["baseline_value"], result["arm_value"]) == (0.75, 1)
    branch.commit()
    provenance = [
        c
        for c in branch.json("publish-gate", "quiz", status=None)["checks"]
        if c["rule"] == "provenance"
    ]
    assert [(c["outcome"], "code from main" in c["message"]) for c in provenance] == [
        ("pass", True)
    ]

    branch.git("switch", "main")
    branch.write("notes.txt", "The code is the same.")
    branch.commit()
    branch.git("switch", "work")
    assert not is_stale()
    branch.git("branch", "--force", "main", "work")
    assert is_stale()
    assert "the code of old was main at" in " ".join(branch.bench("status").stdout.split())
    branch.git("branch", "--delete", "main")
    assert not is_stale()


def test_a_revision_brings_its_submodule_and_code_above_the_project(branch, tmp_path):
    engine = Repo(tmp_path / "engine")
    engine.write("skill", "30")
    engine.commit()
    branch.git("rm", "-r", "system")
    branch.git("-c", "protocol.file.allow=always", "submodule", "add", engine.root, "system")
    branch.declare(
        code=["../system"], command="cd .. && sh harness.sh", instrument=["../judge.txt"]
    )
    (branch.root / "evals").mkdir()
    for name in ("bench.yaml", "questions.jsonl"):
        (branch.root / name).rename(branch.root / "evals" / name)
    branch.commit()
    branch.write("system/skill", "10")
    assert Project(branch.root / "evals").check("quiz", "HEAD").answer == "worse"
