"""Reads users' text files, writes files atomically, and takes file locks."""

import io
import json
import math
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchledger.core.errors import InputError, Problem

TEMPORARY_SUFFIX = ".bench-tmp"


def write_atomically(path: Path, content: bytes | str, *, durable: bool = True) -> None:
    """Replace a file so that a crash leaves either the old contents or the new.

    Pass `durable=False` to skip the flush to disk, for a file that can be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    try:
        with temporary.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_bytes(path: Path | str) -> bytes:
    with io.FileIO(path) as file:
        return file.readall()


def decode(data: bytes) -> tuple[str, str]:
    """Decode a user's bytes, and return the text and the name of its encoding.

    Line ends and any byte-order mark are kept. This never fails, because Latin-1 is the last resort
    and fits any bytes.
    """
    from charset_normalizer import from_bytes

    # A sample of one character turns off the guess at which text looks likeliest, which goes
    # wrong on short tables. What is left takes the Unicode form that the first bytes show, or else
    # the first encoding that fits.
    match = from_bytes(
        data,
        cp_isolation=[json.detect_encoding(data).removesuffix("-sig"), "cp1252", "latin_1"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )[0]
    return "\ufeff" * match.bom + str(match), match.encoding


def encode_like(original: bytes, text: str) -> bytes:
    """Encode `text` with the same encoding and byte order as `original`."""
    before, encoding = decode(original)
    if encoding in ("utf_16", "utf_32"):
        encoding += "_le" if before.encode(f"{encoding}_le") == original else "_be"
    return text.encode(encoding, "xmlcharrefreplace")


def read_text(path: Path, name: str, remedy: str = "") -> str:
    """Read a user's text file. If that fails, the error uses `name` and `remedy`."""
    try:
        text, _ = decode(path.read_bytes())
    except OSError as error:
        problem = Problem(f"cannot be read: {error.strerror}", name)
        raise InputError(problem, remedy, code="unreadable-file") from error
    require_text(text, name)
    return text


def require_text(text: str, name: str) -> None:
    if (nul := text.find("\0")) >= 0:
        problem = Problem("holds a NUL, so it is not text", name, text.count("\n", 0, nul) + 1)
        remedy = "Save it as UTF-8, or write it again if it was interrupted."
        raise InputError(problem, remedy, code="not-text")


@contextmanager
def locked(file: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that ends with the process. Without `wait`, may raise TimeoutError."""
    from filelock import FileLock

    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file, blocking=wait):
        yield


def project_lock(root: Path) -> AbstractContextManager[None]:
    """Hold the project's lock, for a short write that must not overlap another command's."""
    return locked(root / "build" / "project.lock")
