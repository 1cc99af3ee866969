"""Ordinary use of git never blocks honest work, and never hides dishonest work."""

import os
import shutil

import pytest

from benchledger import Project
from tests.support.lab import Lab
from tests.support.projects import cite, record
from tests.support.records import raise_a_score, seal_again
from tests.support.repo import Repo


def clone(study, *options):
    """As another machine gets it: with only the commits of this branch."""
    target = study.root.with_name("clone")
    study.git("clone", "--single-branch", *options, study.root.as_uri(), target)
    return Lab.at(target)


def append(study, name, text):
    study.write(name, study.read(name) + text)


def head(study):
    return study.git("rev-parse", "HEAD")[:10]


def measure(study):
    cite(study, "tuned", record(study, "tuning"))
    study.commit()


def move_project(study, folder):
    (study.root / folder).mkdir()
    study.git("mv", *study.git("ls-tree", "--name-only", "HEAD").split(), folder)
    study.commit()
    return Lab.at(study.root / folder)


def squash(study):
    append(study, "system.sh", "# After review.\n")
    study.commit()
    study.git("switch", "main")
    study.git("merge", "--squash", "feature")
    study.commit()


def rebase(study):
    study.git("switch", "main")
    study.write("system.sh", "# A colleague's.\n" + study.read("system.sh"))
    study.commit()
    study.git("rebase", "main", "feature")


@pytest.mark.parametrize("rewrite", [squash, rebase])
def test_code_that_history_dropped_warns_and_names_its_commit(study, rewrite):
    study.git("switch", "--create", "feature")
    append(study, "system.sh", "# Mine.\n")
    study.commit()
    ran = head(study)
    measure(study)
    rewrite(study)
    for place in (study, clone(study)):
        outcome, said = place.check("provenance", "tuned")
        assert (outcome, f"Commit {ran} held" in said) == ("warn", True)
        place.bench("publish-gate")


def test_an_edit_that_git_was_told_to_overlook_still_blocks(study):
    study.git("update-index", "--assume-unchanged", "system.sh")
    append(study, "system.sh", "# Never committed.\n")
    measure(study)
    assert study.check("provenance", "tuned")[0] == "block"


def test_a_moved_project_keeps_its_code_and_its_history(study):
    append(study, "system.sh", "# Run first, committed afterwards.\n")
    measure(study)
    append(study, "system.sh", "# Later.\n")
    study.commit()
    moved = move_project(study, "my evals")
    assert moved.check("provenance", "tuned")[0] == "pass"
    assert moved.check("sealed", "ledger")[0] == "pass"


@pytest.mark.parametrize("commit_first", [True, False])
def test_moving_a_project_hides_no_edit(study, commit_first):
    raise_a_score(study.stored(study.first))
    seal_again(study.stored(study.first))
    if commit_first:
        study.commit()
    outcome, said = move_project(study, "evals").check("sealed", "tuned")
    assert (outcome, "was edited in commit" in said) == ("block", True)


def test_a_reverted_round_blocks_until_it_is_back_byte_for_byte(study):
    study.git("rm", "-r", "ledger/rounds")
    study.commit()
    outcome, said = study.check("sealed", "ledger")
    assert outcome == "block"
    study.git(*said.split("`")[1].split()[1:])
    study.commit()
    assert study.check("sealed", "ledger")[0] == "warn"
    study.bench("publish-gate")
    study.bench("verify")


def test_a_round_that_comes_back_changed_blocks(study):
    stored = study.stored(study.first)
    study.git("rm", "-r", "--cached", "ledger/rounds")
    study.git("commit", "-m", "Revert")
    raise_a_score(stored)
    seal_again(stored)
    study.commit()
    study.git("config", "i18n.logOutputEncoding", "UTF-16")  # No setting may hide it.
    assert study.check("sealed", "tuned")[0] == "block"


def test_faults_of_the_set_up_are_named_and_cost_no_record(study, monkeypatch, tmp_path):
    def refusal():
        said = {study.bench(command, status=1).output for command in ("publish-gate", "verify")}
        assert "amend remove" not in "".join(said)
        return said.pop()

    with monkeypatch.context() as patch:
        patch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        assert f"--add safe.directory '{study.root}'" in refusal()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert "git is not on the PATH" in refusal()
        assert "git is not on the PATH" in study.bench("run", "tuning", status=1).output
        study.bench("show", "tuning")
    study = clone(study)
    study.git("sparse-checkout", "set", "ledger/findings")
    assert "git sparse-checkout add ledger" in refusal()
    study.git("sparse-checkout", "add", "ledger")
    study.bench("publish-gate")


def test_a_round_that_git_ignores_says_so(study):
    append(study, ".gitignore", "tuning/\n")
    rule = "by the rule `tuning/` in .gitignore, line 4"
    study.write("luck", "32")
    assert rule in " ".join(study.bench("run", "tuning").output.split())
    outcome, said = study.check("sealed", "ledger")
    assert (outcome, rule in said) == ("warn", True)
    study.git(*said.split("`")[-2].split()[1:])
    assert study.check("sealed", "ledger")[0] == "pass"


def test_init_keeps_rounds_from_common_ignore_rules(repo):
    repo.write(".gitignore", "build/\nledger/\n")
    Project.init(repo.root / "evals")
    repo.write("evals/ledger/rounds/build/1/plan.json", "{}")
    assert "evals/ledger/rounds/build/1/plan.json" in repo.git(
        "ls-files", "-o", "--exclude-standard"
    )


def test_bound_numbers_outside_the_listed_files_warn(study):
    marker = "<!-- bench tuned/e0.delta -->+99.9 points<!-- /bench -->"
    study.write("docs/results.md", f"Gain: {marker}")
    study.write("docs/guide.md", f"Write `{marker}`.")
    study.write("other/bench.yaml", "")
    study.write("other/README.md", marker)
    study.commit()
    outcome, said = study.check("numbers", "ledger")
    assert (outcome, said.count("is not in `gate.files`")) == ("warn", 1)
    assert "docs/results.md has 1 bound number" in said
    assert "does not support 1" in study.bench("sync").stderr
    append(study, "bench.yaml", "gate: {files: [docs/results.md]}\n")
    study.bench("sync")
    assert "+30.0 points" in study.read("docs/results.md")
    assert study.check("numbers", "ledger")[0] == "not-applicable"


@pytest.fixture
def lfs(study, monkeypatch, tmp_path):
    if not shutil.which("git-lfs") and os.environ.get("BENCH_REQUIRE_TOOLS") != "1":
        pytest.skip("git-lfs is not installed")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    study.git("lfs", "install")
    return study


def test_init_keeps_rows_out_of_lfs_whatever_is_tracked_later(lfs):
    lfs.bench("init")
    lfs.git("lfs", "track", "*.csv", "*.json")
    measure(lfs)
    assert "ledger/" not in lfs.git("lfs", "ls-files")


def test_records_in_lfs_are_sound_and_a_clone_is_told_to_fetch_them(lfs, monkeypatch):
    lfs.git("lfs", "track", "*.csv", "*.json")
    lfs.git("add", "--renormalize", ".")
    lfs.commit()
    assert lfs.check("sealed", "tuned")[0] == "pass"
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    other = clone(lfs)
    for command in (["publish-gate"], ["verify"], ["site"]):
        said = other.bench(*command, status=0 if command == ["site"] else 1).output
        assert ("git lfs pull" in said, "amend remove" in said) == (True, False)
    other.git("lfs", "pull")
    other.bench("publish-gate")


def test_code_and_data_in_lfs_count_by_their_content(lfs, monkeypatch):
    lfs.git("lfs", "track", "*.bin", "*.jsonl")
    (lfs.root / "weights.bin").write_bytes(bytes(range(256)) * 50)
    lfs.edit("bench.yaml", "[scorer.txt]", "[scorer.txt, weights.bin]")
    lfs.git("add", "--renormalize", ".")
    measure(lfs)
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    other = clone(lfs)
    for place in (lfs, other):
        assert {place.check(r, "tuned")[0] for r in ("provenance", "current", "pinned")} == {"pass"}
    assert "questions.jsonl" in other.bench("run", "tuning", status=2).output
    other.git("lfs", "pull", "--include=questions.jsonl")
    assert "has not fetched weights.bin" in other.bench("run", "tuning", status=1).output


@pytest.mark.parametrize("path", ["vendor/engine", "vendor/engine/src"])
def test_a_submodule_or_a_path_inside_one_is_code(study, tmp_path, path):
    engine = Repo(tmp_path / "engine")
    engine.write("src/core.txt", "1")
    engine.commit()
    local = ("-c", "protocol.file.allow=always", "submodule")
    study.git(*local, "add", engine.root, "vendor/engine")
    study.edit("bench.yaml", "[system.sh]", f"[system.sh, {path}]")
    study.commit()
    measure(study)

    other = clone(study)
    other.bench("publish-gate")
    if path == "vendor/engine":
        assert other.check("current", "tuned")[0] == "pass"
    assert "git submodule update" in other.bench("run", "tuning", status=1).output
    other.git(*local, "update", "--init")
    assert {other.check(rule, "tuned")[0] for rule in ("provenance", "current")} == {"pass"}

    study.write("vendor/engine/src/core.txt", "2")
    measure(study)
    assert study.check("provenance", "tuned")[0] == "block"
    study.git("-C", "vendor/engine", "commit", "-am", "Two")
    study.commit()
    assert study.check("provenance", "tuned")[0] == "pass"
