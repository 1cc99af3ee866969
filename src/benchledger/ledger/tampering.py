"""Searches git for records that were edited or deleted after they were committed."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchledger.core.files import read_bytes
from benchledger.core.hashing import hash_bytes, hash_file
from benchledger.ledger.store import AMENDMENTS
from benchledger.ledger.stored import ROUNDS, SEAL
from benchledger.ledger.workspace import Workspace
from benchledger.shell import lfs
from benchledger.shell.git import FileChange, Repository
from benchledger.spec.config import CONFIG_NAME

_RECORDS = (ROUNDS, AMENDMENTS)
_NOT_RECORDS = (".gitkeep", ".DS_Store", "Thumbs.db", ".bench-tmp")


@dataclass(frozen=True)
class Tampering:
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
    found = [*_committed(workspace, repository), *_uncommitted(workspace, repository)]
    removals = ledger.amendments_of("removal") if found else []
    removed = {name for removal in removals for name in removal.rounds} - ledger.rounds.keys()
    return [change for change in dict.fromkeys(found) if change.round not in removed]


def first_committed(workspace: Workspace, path: str) -> bytes | None:
    """Return a record's content as it was first committed."""
    if repository := workspace.git:
        for commit in reversed(repository.commits_touching([path])):
            if data := repository.file_at(commit, path):
                return data
    return None


def last_holding(workspace: Workspace, path: str) -> str:
    """Find the newest commit that wrote a record which has since been deleted."""
    repository = workspace.git
    commits = repository.commits_touching([path]) if repository else []
    return next((c for c in commits if repository and repository.file_at(c, path)), "HEAD")


def _committed(workspace: Workspace, repository: Repository) -> list[Tampering]:
    def search() -> bytes:
        return json.dumps(_history(repository)).encode()

    # A shallow clone can be deepened without HEAD moving, so its history has no stable key.
    recall = workspace.cache.recall
    found = search() if repository.is_shallow else recall("history", _head_key(repository), search)
    changes = [FileChange(*fields) for fields in json.loads(found)]
    deleted = [(change.path, change.before) for change in changes if change.after is None]
    present = [pair for pair in deleted if (workspace.root / pair[0]).is_file()]
    restored = set(present) - set(_differing(repository, present))
    return [
        Tampering(path, after is None, commit, after is None and (path, before) in restored)
        for commit, path, before, after in changes
    ]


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
    # Moving a file into Git LFS, or out of it, changes its blob and not its content.
    edited = [blob for c in records if c.after for blob in (c.before, c.after)]
    content = dict(zip(edited, _content_hashes(repository, edited), strict=True))
    return [c for c in records if c.after is None or content[c.before] != content[c.after]]


def _uncommitted(workspace: Workspace, repository: Repository) -> list[Tampering]:
    """Compare the records' bytes with HEAD, since `git status` trusts sizes and times."""
    vouching = workspace.cache.recall(
        "committed-records", _head_key(repository), lambda: _vouching_blobs(repository)
    )
    return [
        Tampering(path, deleted=not (workspace.root / path).exists(), commit=None)
        for path, _ in _differing(repository, list(json.loads(vouching).items()))
    ]


def _vouching_blobs(repository: Repository) -> bytes:
    """List the blobs of HEAD's records, except files that a committed seal already covers."""
    tree = repository.tree(repository.head or "HEAD", _RECORDS)
    blobs = {}
    for path, entry in tree.items():
        seal = f"{'/'.join(path.split('/', 4)[:4])}/{SEAL}"
        if (path == seal or seal not in tree) and _is_record(path):
            blobs[path] = entry.object_id
    return json.dumps(blobs).encode()


def _differing(repository: Repository, files: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Keep the pairs of path and blob whose working file has other content than the blob."""
    root = repository.root
    suspects = [(path, blob) for path, blob in files if _blob_id(f"{root}/{path}", blob) != blob]
    hashes = _content_hashes(repository, [blob for _, blob in suspects])
    return [
        (path, blob)
        for (path, blob), committed in zip(suspects, hashes, strict=True)
        if _working_hash(root / path) != committed
    ]


def _content_hashes(repository: Repository, blobs: Sequence[str]) -> Iterator[str]:
    for data in repository.blobs(blobs) if blobs else ():
        yield lfs.pointed_at(data) or hash_bytes(data)


def _working_hash(path: Path) -> str | None:
    try:
        return hash_file(path)
    except OSError:
        return None


def _head_key(repository: Repository) -> list[str | None]:
    return [repository.head, repository.project_folder]


def _is_record(path: str) -> bool:
    if "/." in path or path.endswith(_NOT_RECORDS):
        return False
    return path.endswith(".json") if path.startswith(AMENDMENTS) else path.count("/") >= 4


def _blob_id(path: str, like: str) -> str | None:
    try:
        data = read_bytes(path)
    except OSError:
        return None
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest()
