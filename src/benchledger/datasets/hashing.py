"""Hashes a dataset, and checks it against its pin: the SHA-256 of its exact bytes."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchledger.core.errors import CheckError, InputError, Problem
from benchledger.core.hashing import hash_bytes, hash_file
from benchledger.shell import lfs
from benchledger.spec.config import Dataset

_LITTER = frozenset((".DS_Store", "Thumbs.db", "__pycache__", ".git"))


def hash_dataset(path: Path) -> str:
    """Hash a file.

    For a folder, hash the lines that `sha256sum` gives its files, sorted by path.
    """
    if not path.is_dir():
        return hash_file(path)
    files = sorted(
        (os.fsencode(file.relative_to(path).as_posix()), file) for file in files_in(path)
    )
    return hash_bytes(b"".join(b"%s  %s\n" % (hash_file(f).encode(), name) for name, f in files))


def is_present(path: Path) -> bool:
    """Whether the data is on disk. An empty folder, as a failed fetch leaves, does not count."""
    return (any(files_in(path)) if path.is_dir() else path.exists()) and not awaits_lfs(path)


def awaits_lfs(path: Path) -> bool:
    """Whether any of the data is still a Git LFS pointer in this clone."""
    return any(map(lfs.is_pointer, files_in(path) if path.is_dir() else [path]))


def verified_hash(root: Path, name: str, dataset: Dataset) -> str:
    """Hash the data on disk. Refuse it if it is absent or differs from its pin."""
    path = root / dataset.path
    refuse_pointers(root, dataset)
    if not is_present(path):
        problem = Problem(f"the dataset {name!r} is absent", dataset.path)
        raise InputError(problem, f"`bench pin {name}` fetches it.", code="dataset-absent")
    found = hash_dataset(path)
    if dataset.sha256 not in (None, found):
        raise mismatch(name, dataset, found, dataset.path)
    return found


def refuse_pointers(root: Path, dataset: Dataset) -> None:
    if awaits_lfs(root / dataset.path):
        raise InputError(
            Problem("has not been fetched from Git LFS", dataset.path),
            lfs.FETCH,
            code="lfs-not-fetched",
        )


def mismatch(
    name: str, dataset: Dataset, found: str, origin: str, accept: str | None = None
) -> CheckError:
    hashes = {"pinned": dataset.sha256, "accepted": accept, "found": found}
    listed = "".join(f"\n  {label:8} {digest}" for label, digest in hashes.items() if digest)
    return CheckError(
        f"{origin} is not the {'accepted' if accept else 'pinned'} dataset {name!r}.{listed}",
        "Restore the data. If this change is meant, it makes earlier rounds stale:\n"
        f"  bench pin {name} --accept {found}",
        code="pin-mismatch",
    )


def files_in(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name not in _LITTER:
            yield from files_in(entry) if entry.is_dir() else [entry]
