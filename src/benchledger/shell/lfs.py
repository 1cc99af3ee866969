"""Reads Git LFS pointers, which stand for files stored outside git, and finds their content."""

import re
from pathlib import Path

from benchledger.core.errors import CheckError
from benchledger.shell.git import Repository

LARGEST_POINTER = 1024
FETCH = "Fetch the content with `git lfs install && git lfs pull`; in CI, set `lfs: true`."

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\n"
)


def pointed_at(data: bytes) -> str | None:
    """Return the SHA-256 that a pointer names, or None if `data` is not a pointer."""
    found = _POINTER.match(data) if len(data) <= LARGEST_POINTER else None
    return found[1].decode() if found else None


def is_pointer(path: Path) -> bool:
    """Whether a working file is still a pointer, because Git LFS has not fetched it."""
    try:
        return path.stat().st_size <= LARGEST_POINTER and bool(pointed_at(path.read_bytes()))
    except OSError:
        return False


def stored_at(repository: Repository, sha256: str) -> Path:
    """Return the path at which Git LFS stores this content after fetching it."""
    return repository.shared_folder / "lfs" / "objects" / sha256[:2] / sha256[2:4] / sha256


def fetched(repository: Repository, name: str, blob: bytes) -> Path | None:
    """Fetch the file that a pointer stands for. Return None for any other blob."""
    if not (sha256 := pointed_at(blob)):
        return None
    content = stored_at(repository, sha256)
    if not content.is_file():
        repository.git.run("lfs", "smudge", given=blob, may_fail=True)
    if not content.is_file():
        cause = f"Git LFS does not have the revision's {name}."
        raise CheckError(cause, "Run `git lfs fetch origin REVISION`.", code="lfs-not-fetched")
    return content
