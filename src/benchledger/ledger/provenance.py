"""Finds the commit that holds the code and the instrument that a round ran."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchledger.ledger.side_files import written_by
from benchledger.ledger.stored import PLAN, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import CommittedSets
from benchledger.plans.plan import FileSet
from benchledger.shell.git import Repository
from benchledger.spec.config import CONFIG_NAME


@dataclass(frozen=True)
class Holder:
    """The commit that holds a group of files that ran together."""

    files: dict[str, FileSet]
    """The file sets, under names such as `code`."""
    commit: str | None
    """None if no commit is known to have held the files."""
    in_history: bool
    """Whether every clone has the commit. A squash or a rebase drops it."""


def holders(workspace: Workspace, repository: Repository, stored: StoredRound) -> list[Holder]:
    search, plan = _Search(workspace, repository, stored), stored.plan
    parts = plan.file_sets
    for name, files in parts.items():
        if files.named and not written_by(stored).isdisjoint(files.named):
            parts[name] = files.listed  # No commit need hold what an output was beforehand.
    declared = {name: files for name, files in parts.items() if files.paths}
    groups: list[tuple[dict[str, FileSet], str | None]] = []
    if _was_regraded(workspace, stored) and "instrument" in declared:
        # Its instrument came later than its runs, whose records say nothing of it.
        groups.append(({"instrument": declared.pop("instrument")}, None))
    if declared:
        groups.append((declared, _clean_commit(stored)))
    for ref, revision in plan.revisions.items():
        groups.append(({f"code from {ref}": revision.code}, revision.commit))
    return [search.holder(files, claimed) for files, claimed in groups]


def _clean_commit(stored: StoredRound) -> str | None:
    """Find the commit of a run that had no uncommitted changes to its code or instrument."""
    records = map(stored.run_record, stored.finished_runs())
    return next((run.commit for run in records if run.dirty is False), None)


def _was_regraded(workspace: Workspace, stored: StoredRound) -> bool:
    sources = [workspace.ledger.rounds.get(name) for name in stored.plan.derived_from]
    return any(
        source is None
        or bool(source.seal_problems)
        or source.plan.instrument.digest != stored.plan.instrument.digest
        or _was_regraded(workspace, source)
        for source in sources
    )


class _Search:
    def __init__(self, workspace: Workspace, repository: Repository, stored: StoredRound) -> None:
        self._workspace, self._repository, self._stored = workspace, repository, stored
        self._sets = workspace.once("committed sets", lambda: CommittedSets(repository))

    def holder(self, files: dict[str, FileSet], claimed: str | None) -> Holder:
        """Find the commit that holds the files. `claimed` is the one that the round recorded."""
        sets = list(files.values())
        if commit := self._in_history(sets):
            return Holder(files, commit, in_history=True)
        if claimed is None or not self._repository.commit_named(claimed):
            # The record's word is taken only where this clone cannot check it.
            return Holder(files, claimed, in_history=False)
        if not self._held_anywhere(claimed, sets):
            return Holder(files, None, in_history=False)
        return Holder(files, claimed, self._repository.is_published(claimed))

    def _in_history(self, sets: Sequence[FileSet]) -> str:
        repository, workspace = self._repository, self._workspace

        def search() -> bytes:
            if commit := self._search(sets):
                return commit.encode()
            # Not kept: deepening the clone or fetching a submodule may yet find one.
            raise LookupError

        def recall() -> str:
            try:
                return workspace.cache.recall("provenance", key, search).decode()
            except LookupError:
                return ""

        contents = tuple((files.paths, files.digest) for files in sets)
        key = ("provenance", repository.head, self._stored.plan.commit, contents)
        return workspace.once(key, recall)

    def _search(self, sets: Sequence[FileSet]) -> str | None:
        """Search history in the project's present folder, and then in its earlier ones."""
        paths, first = [path for files in sets for path in files.paths], self._stored.plan.commit
        for commit in sorted(self._repository.commits_touching(paths), key=lambda c: c != first):
            if self._holds(commit, sets):
                return commit
        for move in self._repository.moves(self._stored.name_of(PLAN)):
            for commit in self._repository.commits_touching(paths, move):
                if self._holds(commit, sets, move.old):
                    return commit
        return None

    def _held_anywhere(self, commit: str, sets: Sequence[FileSet]) -> bool:
        """Whether the commit holds the files in any folder that the project has been in."""
        folders = ["", *self._repository.folders_with(commit, CONFIG_NAME)]
        return any(self._holds(commit, sets, folder) for folder in folders)

    def _holds(self, commit: str, sets: Sequence[FileSet], folder: str = "") -> bool:
        return all(self._sets.holds(commit, files, folder) for files in sets)
