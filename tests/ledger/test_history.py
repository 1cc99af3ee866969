import shutil

import pytest

from benchledger.core.clock import now
from benchledger.ledger.records import Amendment
from benchledger.ledger.safekeeping import commits_holding, tamperings
from benchledger.ledger.store import Ledger
from benchledger.ledger.workspace import Workspace
from benchledger.ledger.writer import RoundWriter
from tests.support import records
from tests.support.records import raise_a_score, seal_again, sealed_round


@pytest.fixture
def stored(repo):
    repo.write(".gitignore", "build/")
    stored = sealed_round(repo.root)
    repo.commit()
    assert audit(repo.root) == set()
    return stored


def audit(root):
    """File name, whether it was deleted, and whether that is committed."""
    changes = tamperings(Workspace(root))
    return {(c.path.rpartition("/")[2], c.deleted, c.commit is not None) for c in changes}


def branch_with_a_round(repo):
    repo.git("switch", "--create", "side")
    sealed_round(repo.root)
    repo.commit()
    repo.git("switch", "main")
    sealed_round(repo.root)
    repo.commit()


def reread(repo):
    """Stage edits that kept a file's size and times, which a plain `git add` can miss."""
    repo.git("add", "--renormalize", ".")


def test_a_round_that_is_sealed_again_shows_before_and_after_its_commit(repo, stored):
    raise_a_score(stored)
    seal_again(stored)
    assert audit(repo.root) == {("seal.json", False, False)}
    repo.commit()
    assert audit(repo.root) == {("seal.json", False, True), ("trials.csv", False, True)}


def test_branches_that_each_record_a_round_merge_cleanly(repo, stored):
    branch_with_a_round(repo)
    repo.git("merge", "side", "--no-edit")
    assert len(Ledger(repo.root).rounds) == 3
    assert audit(repo.root) == set()


def test_an_edit_inside_a_merge_shows(repo, stored):
    branch_with_a_round(repo)
    repo.git("merge", "side", "--no-commit")
    raise_a_score(stored)
    seal_again(stored)
    repo.commit()
    assert ("trials.csv", False, True) in audit(repo.root)


def test_a_merge_that_drops_the_other_sides_round_shows(repo, stored):
    branch_with_a_round(repo)
    repo.git("merge", "side", "--strategy=ours", "--no-edit")
    assert ("seal.json", True, True) in audit(repo.root)


def test_moving_a_round_is_deleting_it(repo, stored):
    repo.git("mv", "ledger/rounds/quiz", "ledger/rounds/exam")
    repo.commit()
    assert ("seal.json", True, True) in audit(repo.root)


def test_finishing_a_round_that_was_committed_half_way_is_no_edit(repo):
    stored = records.begin(repo.root).stored
    repo.commit()
    writer = RoundWriter(stored)
    writer.add_run(records.run_of({"007": 1.0}))
    writer.seal(records.analysis(records.LEVEL))
    repo.commit()
    assert audit(repo.root) == set()


def test_a_removal_excuses_a_round_only_once_it_is_gone(repo, stored):
    raise_a_score(stored)
    reread(repo)
    repo.commit()
    removal = Amendment(kind="removal", created=now(), reason="Edited.", rounds=(stored.id,))
    Ledger(repo.root).amend(removal)
    assert audit(repo.root) == {("trials.csv", False, True)}
    shutil.rmtree(stored.folder)
    assert audit(repo.root) == set()


def test_a_project_in_a_subfolder_is_audited_by_itself(repo, stored):
    inner = repo.root / "my evals"
    inner.mkdir()
    own = sealed_round(inner)
    repo.commit()
    raise_a_score(own)
    reread(repo)
    repo.commit()
    assert [change.round for change in tamperings(Workspace(inner))] == [own.id]
    assert audit(repo.root) == set()


def test_deepening_a_shallow_clone_reveals_what_it_hid(repo, stored, tmp_path):
    raise_a_score(stored)
    reread(repo)
    repo.commit()
    clone = tmp_path / "clone"
    repo.git("clone", "--depth=1", repo.root.as_uri(), clone)
    assert audit(clone) == set()
    repo.git("-C", clone, "fetch", "--unshallow")
    assert audit(clone) == {("trials.csv", False, True)}


def test_a_record_is_recovered_as_it_first_entered_git(repo, stored):
    original = (stored.folder / "01-only/trials.csv").read_bytes()
    raise_a_score(stored)
    reread(repo)
    repo.commit()
    shutil.rmtree(stored.folder)
    repo.commit()
    workspace, path = Workspace(repo.root), stored.name_of("01-only/trials.csv")
    assert workspace.git.file_at(commits_holding(workspace, path)[-1], path) == original
