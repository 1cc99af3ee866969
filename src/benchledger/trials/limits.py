"""How much input is accepted. Each limit is far above real use, and refuses before the work."""

import zipfile
from pathlib import Path
from typing import Protocol

from benchledger.core.errors import InputError, Problem

MIB = 1024**2
MAX_FILE_BYTES = 2048 * MIB
MAX_UNPACKED_BYTES = 1024 * MIB
MAX_DEPTH = 200
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000

_SLIM_DOWN = "Export the ids and scores without the transcripts, or split the file."


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_file(path: Path, origin: str) -> bytes:
    """The bytes of a file or a pipe, as they are on disk."""
    try:
        size = path.stat().st_size
        if size <= MAX_FILE_BYTES:
            with path.open("rb") as stream:
                data = stream.read() if size else _read_up_to(stream, MAX_FILE_BYTES)
            size = len(data)
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
        raise InputError(
            Problem(cause, origin), "Check the path.", code="unreadable-file"
        ) from error
    if size > MAX_FILE_BYTES:
        cause = f"holds {size / MIB:,.0f} MiB; the limit is {MAX_FILE_BYTES / MIB:,.0f} MiB"
        raise InputError(Problem(cause, origin), _SLIM_DOWN, code="too-large")
    return data


def read_bounded(stream: Readable, origin: str, *, already: int = 0) -> bytes:
    """All that a decompressing stream holds. `already` counts an archive's earlier members."""
    data = _read_up_to(stream, MAX_UNPACKED_BYTES - already)
    check_unpacked(already + len(data), origin)
    return data


def _read_up_to(stream: Readable, limit: int) -> bytes:
    """Read up to one chunk past the limit, so that the caller can see that it was passed."""
    chunks, size = [], 0
    while size <= limit and (chunk := stream.read(MIB)):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks) if size <= limit else bytes(size)


def check_unpacked(size: int, origin: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        cause = f"unpacks to more than the limit of {MAX_UNPACKED_BYTES / MIB:,.0f} MiB"
        raise InputError(Problem(cause, origin), _SLIM_DOWN, code="too-large")


def check_archive(archive: zipfile.ZipFile, origin: str) -> None:
    """Refuse by the declared sizes, which `zipfile` never reads beyond."""
    check_unpacked(sum(member.file_size for member in archive.infolist()), origin)


def check_shape(rows: int, columns: int, origin: str) -> None:
    if columns > MAX_COLUMNS:
        cause = f"has {columns:,} columns; the limit is {MAX_COLUMNS:,}"
        raise InputError(
            Problem(cause, origin), "Write one row for each trial.", code="too-many-columns"
        )
    if rows * columns > MAX_CELLS:
        cause = f"has {rows * columns:,} cells; the limit is {MAX_CELLS:,}"
        raise InputError(Problem(cause, origin), _SLIM_DOWN, code="too-large")


def too_deep(origin: str, line: int | None = None) -> InputError:
    cause = f"is nested more than {MAX_DEPTH} levels deep"
    return InputError(
        Problem(cause, origin, line), "Write flat rows, one for each trial.", code="too-deep"
    )
