"""Checks that git keeps the records: that none is ignored, left unfetched, edited or deleted."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchledger.core.errors import CheckError
from benchledger.core.files import read_bytes
from benchledger.core.hashing import hash_bytes
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.ledger.cache import Cache
from benchledger.ledger.store import AMENDMENTS
from benchledger.ledger.stored import LITTER, ROUNDS, SEAL, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.shell import lfs
from benchledger.shell.dvc import is_temporary_copy
from benchledger.shell.git import FileChange, Repository
from benchledger.shell.git_program import GitError
from benchledger.spec.config import CONFIG_NAME

_RECORDS = (ROUNDS, AMENDMENTS)
_KEPT = (*_RECORDS, "ledger/findings", "ledger/decisions")
_SUFFIXES = (".json", ".csv", ".md")


def require_readable_clone(workspace: Workspace) -> None:
    """Raise an error if this clone lacks records. Otherwise every rule would blame the records."""
    root = workspace.root

    def check() -> None:
        if workspace.git and (absent := workspace.git.left_out_of_checkout(_KEPT)):
            message = f"This sparse checkout leaves out {some_of(absent, 3)}."
            remedy = "Run `git sparse-checkout add ledger`."
            raise CheckError(message, remedy, code="sparse-checkout")
        folders = [root / AMENDMENTS, *(each.folder for each in workspace.ledger.unsound_rounds)]
        files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
        if names := sorted(f.relative_to(root).as_posix() for f in files if lfs.is_pointer(f)):
            message = f"Git LFS has not fetched {some_of(names, 3)}."
            raise CheckError(message, lfs.FETCH, code="lfs-not-fetched")

    workspace.once("readable clone", check)


def require_lasting_folder(root: Path) -> None:
    if is_temporary_copy(root):
        raise CheckError(
            "`dvc exp run --temp` and `--queue` work in a copy of the project and then delete it, "
            "so this round would be paid for and lost. Nothing was run.",
            "Use `dvc exp run` without them, or `bench run`.",
            code="temporary-copy",
        )


def ignored_records(workspace: Workspace, folder: str | None = None) -> Note | None:
    """Return a note if git ignores records, in one folder of the ledger or in all of it."""
    if (repository := workspace.git) is None:
        return None
    folder = folder or "ledger"
    every = workspace.once("ignored records", partial(repository.ignored_files, _KEPT))
    records = (name for name in every if name.endswith(_SUFFIXES) and "/." not in name)
    if not (ignored := [name for name in records if name.startswith(folder)]):
        return None
    places = some_of(dict.fromkeys("/".join(name.split("/")[:4]) for name in ignored), 3)
    return Note(
        f"Git ignores {places}, by the rule {repository.ignoring_rule(ignored[0])}, so no commit "
        f"will have it. Narrow that rule, or run `git add --force {folder}`.",
        "ledger-ignored",
    )


def notes_on_keeping(workspace: Workspace, stored: StoredRound) -> list[str]:
    """Warn if git ignores the round. If git cannot be asked, say nothing."""
    with suppress(GitError):
        if ignored := ignored_records(workspace, f"{ROUNDS}/{stored.id}"):
            return [ignored]
    return []


@dataclass(frozen=True)
class Tampering:
    """An edit or a deletion of a committed record."""

    path: str
    deleted: bool
    commit: str | None
    """None for a change that is not committed yet."""
    restored: bool = False
    """Whether a deleted record is back, byte for byte."""

    @property
    def round(self) -> str | None:
        parts = self.path.split("/")
        return "/".join(parts[2:4]) if self.path.startswith(ROUNDS) else None

    def __str__(self) -> str:
        where = f"commit {self.commit[:10]}" if self.commit else "the working tree"
        return f"{self.path} was {'deleted' if self.deleted else 'edited'} in {where}"


def tamperings(workspace: Workspace) -> list[Tampering]:
    """List every change to a committed record, except in rounds that an amendment removed."""
    repository, ledger = workspace.git, workspace.ledger
    if repository is None or repository.head is None:
        return []
    found = workspace.once("tamperings", lambda: _search(workspace, repository))
    removals = ledger.amendments_of("removal") if found else []
    removed = {name for removal in removals for name in removal.rounds} - ledger.rounds.keys()
    return [change for change in dict.fromkeys(found) if change.round not in removed]


def unknown_history(workspace: Workspace) -> Note | None:
    """Return a note if there is no full history in which to look for edits."""
    if workspace.git and not workspace.git.is_shallow:
        return None
    why = "This clone is shallow" if workspace.git else "There is no git repository"
    return Note(f"{why}, so an edit that was sealed again would not show.", "history-unknown")


def commits_holding(workspace: Workspace, path: str) -> list[str]:
    """List the commits that wrote a record, newest first."""
    git = workspace.git
    return [c for c in git.commits_touching([path]) if git.file_at(c, path)] if git else []


def _search(workspace: Workspace, repository: Repository) -> list[Tampering]:
    def read_git() -> tuple[list[FileChange], dict[str, str]]:
        return _history(repository), _unsealed_blobs(repository)

    # A shallow clone can be deepened without HEAD moving, so its history has no stable key.
    cache = Cache(None) if repository.is_shallow else workspace.cache
    key = [repository.head, repository.project_folder]
    changes, blobs = cache.recall_json("history", key, read_git)
    root = workspace.root
    back = [(path, old) for _, path, old, new in changes if new is None and (root / path).is_file()]
    restored = set(back) - set(_differing(repository, back))
    found = [
        Tampering(path, new is None, commit, new is None and (path, old) in restored)
        for commit, path, old, new in changes
    ]
    # Compare bytes with HEAD, because `git status` trusts sizes and times.
    uncommitted = (path for path, _ in _differing(repository, list(blobs.items())))
    return found + [Tampering(path, not (root / path).exists(), None) for path in uncommitted]


def _history(repository: Repository) -> list[FileChange]:
    """List the changes to records in history. Moving with the project is not a change."""
    moves = repository.moves(CONFIG_NAME)
    arrived = {(m.commit, m.old): repository.tree(m.commit, _RECORDS, m.new) for m in moves}
    changes = []
    for move in (None, *moves):
        folder = move.old if move else repository.project_folder
        for change in repository.changes(_RECORDS, move):
            moved = arrived.get((change.commit, folder), {}).get(change.path)
            changes.append(change._replace(after=moved.object_id) if moved else change)
    records = [c for c in changes if _is_record(c.path) and c.before != c.after]
    content = partial(_content_hash, repository)
    return [c for c in records if c.after is None or content(c.before) != content(c.after)]


def _unsealed_blobs(repository: Repository) -> dict[str, str]:
    """Map HEAD's records to their blobs, except files that a committed seal already covers."""
    tree = repository.tree("HEAD", _RECORDS)
    seals = {path: "/".join([*path.split("/")[:4], SEAL]) for path in filter(_is_record, tree)}
    return {p: tree[p].object_id for p, seal in seals.items() if p == seal or seal not in tree}


def _differing(repository: Repository, files: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Keep the pairs of path and blob whose working file has other content than the blob."""

    def differs(path: str, blob: str) -> bool:
        try:
            data = read_bytes(f"{repository.root}/{path}")
        except OSError:
            return True
        own = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(data) + data)
        return own.hexdigest() != blob and hash_bytes(data) != _content_hash(repository, blob)

    return [pair for pair in files if differs(*pair)]


def _content_hash(repository: Repository, blob: str) -> str:
    """Hash a blob's content. Moving a file into Git LFS changes its blob, but not this hash."""
    data = repository.git.blob(blob)
    return lfs.pointed_at(data) or hash_bytes(data)


def _is_record(path: str) -> bool:
    if "/." in path or path.endswith(LITTER):
        return False
    return path.endswith(".json") if path.startswith(AMENDMENTS) else path.count("/") >= 4
