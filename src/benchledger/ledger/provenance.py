"""Finds the commit that holds the code and the instrument that a round ran."""

from typing import NamedTuple

from benchledger.ledger.stored import PLAN, StoredRound
from benchledger.ledger.workspace import Workspace, written_by
from benchledger.plans.file_sets import CommittedSets
from benchledger.plans.plan import FileSet
from benchledger.shell.git import Move, Repository
from benchledger.spec.config import CONFIG_NAME


class Holder(NamedTuple):
    """The commit that holds a group of files that ran together."""

    files: dict[str, FileSet]
    """The file sets, under names such as `code`."""
    commit: str | None
    """None if no commit is known to have held the files."""
    in_history: bool = False
    """Whether every clone has the commit. A squash or a rebase drops it."""


def holders(workspace: Workspace, repository: Repository, stored: StoredRound) -> list[Holder]:
    """Find the commits that hold a round's code and instrument, and each revision's code."""
    declared = {}
    for name, files in stored.plan.file_sets.items():
        # If a command names its own output, no commit need hold what that file was beforehand.
        ran = files.listed if files.named and written_by(stored) & {*files.named} else files
        if ran.paths:
            declared[name] = ran
    claims = []
    if _was_regraded(workspace, stored) and "instrument" in declared:
        # The instrument came later than the runs, so their records do not name its commit.
        claims.append(Holder({"instrument": declared.pop("instrument")}, None))
    if declared:
        clean = (run.commit for run in stored.run_records() if run.dirty is False)
        claims.append(Holder(declared, next(clean, None)))
    for ref, revision in stored.plan.revisions.items():
        claims.append(Holder({f"code from {ref}": revision.code}, revision.commit))
    return [_checked(workspace, repository, stored, claim) for claim in claims]


def _was_regraded(workspace: Workspace, stored: StoredRound) -> bool:
    digest, ledger = stored.plan.instrument.digest, workspace.ledger
    sources = map(ledger.rounds.get, ledger.ancestry(stored)[1:])
    return any(not s or s.seal_problems or s.plan.instrument.digest != digest for s in sources)


def _checked(
    workspace: Workspace, repository: Repository, stored: StoredRound, claim: Holder
) -> Holder:
    """Search history for the files. Failing that, check the commit that the round recorded."""
    committed = workspace.once("committed sets", lambda: CommittedSets(repository))
    sets, first = claim.files.values(), stored.plan.commit

    def holds(commit: str, folder: str = "") -> bool:
        return all(committed.holds(commit, files, folder) for files in sets)

    def search_in(move: Move | None) -> str | None:
        paths = [path for files in sets for path in files.paths]
        commits = sorted(repository.commits_touching(paths, move), key=lambda c: c != first)
        return next((commit for commit in commits if holds(commit, move.old if move else "")), None)

    def search() -> str | None:
        """Search in the project's present folder, and then in its earlier ones."""
        if commit := search_in(None):
            return commit
        return next(filter(None, map(search_in, repository.moves(stored.name_of(PLAN)))), None)

    key = ("holder", repository.head, first, *((files.paths, files.digest) for files in sets))
    recall = workspace.cache.recall_json
    # A cached miss is not trusted, since deepening the clone may bring the commit.
    if commit := workspace.once(key, lambda: recall("provenance", key, search) or search()):
        return Holder(claim.files, commit, in_history=True)
    if claim.commit is None or not repository.commit_named(claim.commit):
        return claim  # The record is believed only if this clone cannot check it.
    folders = ["", *repository.folders_with(claim.commit, CONFIG_NAME)]
    if not any(holds(claim.commit, folder) for folder in folders):
        return Holder(claim.files, None)
    return Holder(claim.files, claim.commit, repository.is_published(claim.commit))
