import json
import os
import shutil
import subprocess
from pathlib import Path, PurePosixPath

import pytest
from ruamel.yaml import YAML

from benchledger.scaffold.layout import render, source_from, workflow_text

CHECKOUT = Path(__file__).parents[2]
TOP = PurePosixPath(".")
SOURCE = "git+https://example.org/team/benchledger.git@abc123"


def jobs():
    return YAML(typ="safe").load(workflow_text(TOP, ""))["jobs"]


def test_actionlint_accepts_it_at_the_top_and_in_a_subfolder(repo):
    if not shutil.which("actionlint") and os.environ.get("BENCH_REQUIRE_TOOLS") != "1":
        pytest.skip("actionlint is not installed")
    repo.bench("init")
    repo.write(".github/workflows/b.yml", workflow_text(PurePosixPath("it's #1: é"), SOURCE))

    done = subprocess.run(["actionlint"], cwd=repo.root, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "")


def test_the_site_deploys_without_waiting_for_the_gate_and_every_job_has_the_whole_repository():
    assert "needs" not in jobs()["site"]
    assert not any("publish-gate" in step.get("run", "") for step in jobs()["site"]["steps"])
    assert "if" not in jobs()["gate"]
    for fetched in (job["steps"][0]["with"] for job in jobs().values()):
        assert (fetched["fetch-depth"], fetched["lfs"], fetched["submodules"]) == (
            0,
            True,
            "recursive",
        )


def test_the_check_job_writes_its_summary_and_fails_with_the_check(tmp_path):
    script = 'bench() { echo "$@"; return 1; }\n' + jobs()["check"]["steps"][-1]["run"]
    variables = {
        "BENCH_CHECK": "quiz --margin 5%",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }

    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=os.environ | variables)

    assert done.returncode == 1
    assert (
        tmp_path / "summary"
    ).read_text() == "check quiz --margin 5% --against HEAD^ --markdown\n"


def test_a_pull_request_from_a_fork_is_checked_although_it_gets_no_variables():
    check = jobs()["check"]
    assert "vars." not in str(check) and "BENCH_CHECK" in check["env"]
    assert {step["if"] for step in check["steps"]} == {"env.BENCH_CHECK != ''"}


def test_this_repository_has_what_users_get():
    assert (CHECKOUT / ".github/workflows/bench.yml").read_text() == workflow_text(TOP, ".")
    assert (CHECKOUT / "dvc.yaml").read_text() == render("dvc.yaml", up="")


@pytest.mark.parametrize(
    ("source", "requirements", "installed"),
    [
        (SOURCE, "", SOURCE),
        ("", f"benchledger[s3] @ {SOURCE}\n", "-r requirements.txt"),
        ("", "benchledger==0.1.0\n", None),
        ("", "", None),
    ],
)
def test_it_installs_from_a_named_place_or_says_how_to_name_one(
    tmp_path, source, requirements, installed
):
    if requirements:
        (tmp_path / "requirements.txt").write_text(requirements)
    [step] = (step for step in jobs()["gate"]["steps"] if "Install" in step.get("name", ""))
    script = 'python() { echo "$@"; }\n' + step["run"]

    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"BENCHLEDGER_SOURCE": source},
        capture_output=True,
        text=True,
    )

    if installed:
        assert (done.returncode, done.stdout) == (0, f"-m pip install {installed}\n")
    else:
        assert done.returncode == 1
        assert done.stdout.startswith("::error::Set the repository variable BENCHLEDGER_SOURCE")


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://example.org/team/benchledger.git", SOURCE),
        ("https://me:token@example.org/team/benchledger.git?key=1", SOURCE),
        ("ssh://git@example.org/b.git", "git+ssh://git@example.org/b.git@abc123"),
        ("file:///home/me/benchledger", ""),
    ],
)
def test_a_git_install_names_its_commit_without_secrets_or_local_paths(url, source):
    record = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc123"}}

    assert source_from(json.dumps(record)) == source


@pytest.mark.parametrize("record", [None, '{"url": "https://example.org/b.whl"}'])
def test_other_installs_name_no_source(record):
    assert source_from(record) == ""
