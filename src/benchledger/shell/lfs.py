"""Git LFS pointers: the few lines that stand for a file whose content is stored outside git."""

import re
from pathlib import Path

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
