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
    """Hash a file, or the lines that `sha256sum` prints for a folder's files, sorted by path."""
    if not path.is_dir():
        return hash_file(path)
    files = sorted((os.fsencode(f.relative_to(path).as_posix()), f) for f in files_in(path))
    return hash_bytes(b"".join(b"%s  %s\n" % (hash_file(f).encode(), name) for name, f in files))


def files_in(path: Path) -> Iterator[Path]:
    """Yield a dataset's files, which for a single file is that file."""
    if not path.is_dir():
        yield path
        return
    for entry in path.iterdir():
        if entry.name not in _LITTER:
            yield from files_in(entry)


def is_present(path: Path) -> bool:
    """Whether the data is on disk. An empty folder or a Git LFS pointer does not count."""
    return path.exists() and any(files_in(path)) and not any(map(lfs.is_pointer, files_in(path)))


def verified_hash(root: Path, name: str, dataset: Dataset) -> str:
    """Hash the data on disk. Refuse it if it is absent or differs from its pin."""
    if not is_present(root / dataset.path):
        refuse_pointers(root, dataset)
        problem = Problem(f"the dataset {name!r} is absent", dataset.path)
        raise InputError(problem, f"`bench pin {name}` fetches it.", code="dataset-absent")
    return require_pin(name, dataset, hash_dataset(root / dataset.path), dataset.path)


def refuse_pointers(root: Path, dataset: Dataset) -> None:
    if any(map(lfs.is_pointer, files_in(root / dataset.path))):
        problem = Problem("has not been fetched from Git LFS", dataset.path)
        raise InputError(problem, lfs.FETCH, code="lfs-not-fetched")


def require_pin(
    name: str, dataset: Dataset, found: str, origin: str, accept: str | None = None
) -> str:
    """Return the hash `found`, unless it differs from `accept` or, without that, from the pin."""
    if (accept or dataset.sha256) in (None, found):
        return found
    hashes = {"pinned": dataset.sha256, "accepted": accept, "found": found}
    listed = "".join(f"\n  {label:8} {digest}" for label, digest in hashes.items() if digest)
    raise CheckError(
        f"{origin} is not the {'accepted' if accept else 'pinned'} dataset {name!r}.{listed}",
        "Restore the data. If this change is meant, it makes earlier rounds stale:\n"
        f"  bench pin {name} --accept {found}",
        code="pin-mismatch",
    )
