"""Rounds of every format in one ledger, seen by today's version and by the first."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchledger.plans.plan import FORMAT
from tests.released import frozen

FIRST_RELEASE = "fa95e7a"


@pytest.fixture
def mixed(tmp_path):
    repo = frozen.checkout(frozen.RELEASES[0], tmp_path / "project")
    repo.edit("bench.yaml", "margin: 25%", "margin: 20%")
    repo.commit()
    repo.bench("reanalyse", "lookup")
    repo.bench("run", "startup")
    repo.commit()
    return repo


def test_they_verify_and_publish_together(mixed):
    for release in frozen.RELEASES[1:]:  # As if a branch from each release had been merged.
        rounds = "ledger/rounds/startup"
        shutil.copytree(release / "project" / rounds, mixed.root / rounds, dirs_exist_ok=True)
    mixed.commit()
    plans = mixed.root.glob("ledger/rounds/*/*/plan.json")
    assert {json.loads(plan.read_text())["format"] for plan in plans} == {*range(1, FORMAT + 1)}
    derived = mixed.json("show", "lookup")
    (source,) = derived["derived_from"]
    assert source in frozen.sealed_results(frozen.RELEASES[0])
    for command in ("verify", "cite", "sync", "publish-gate", "site"):
        mixed.bench(command)
    assert derived["round"] in mixed.read("public/findings/lookup.html")


def test_the_first_release_asks_for_an_upgrade(mixed, tmp_path):
    archive = ["git", "-C", Path(__file__).parents[2], "archive", FIRST_RELEASE, "src"]
    if (source := subprocess.run(archive, capture_output=True)).returncode:
        pytest.skip(f"This clone lacks the commit {FIRST_RELEASE}.")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=source.stdout, check=True)
    start = (
        f"import sys; sys.path.insert(0, {str(tmp_path / 'src')!r}); import benchledger.__main__"
    )
    for command in (["show", "startup"], ["publish-gate"]):
        done = subprocess.run(
            [sys.executable, "-c", start, *command], cwd=mixed.root, capture_output=True, text=True
        )
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode and "reads up to 1" in said and "Upgrade benchledger" in said
