"""Limits the size of inputs. Each limit is far above real use, and is checked early."""

import zipfile
from io import BufferedIOBase
from pathlib import Path

from benchledger.core.errors import InputError, Problem

MIB = 1024**2
MAX_FILE_BYTES = 2048 * MIB
MAX_UNPACKED_BYTES = 1024 * MIB
MAX_DEPTH = 200
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000

_SLIM_DOWN = "Export the ids and scores without the transcripts, or split the file."


def read_file(path: Path, origin: str) -> bytes:
    """Return the bytes of a file or a pipe, as they are on disk."""
    try:
        if (size := path.stat().st_size) <= MAX_FILE_BYTES:
            with path.open("rb") as stream:
                data = stream.read() if size else read_up_to(stream, MAX_FILE_BYTES)
            size = len(data)
    except OSError as error:
        problem = Problem(f"cannot be read: {error.strerror}", origin)
        raise InputError(problem, "Check the path.", code="unreadable-file") from error
    if size > MAX_FILE_BYTES:
        cause = f"holds {size / MIB:,.0f} MiB; the limit is {MAX_FILE_BYTES / MIB:,.0f} MiB"
        raise InputError(Problem(cause, origin), _SLIM_DOWN, code="too-large")
    return data


def read_up_to(stream: BufferedIOBase, limit: int) -> bytes:
    """Read up to one chunk past the limit, so the caller can see that it was exceeded."""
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
    """Refuse an archive whose declared sizes are too large. `zipfile` never reads past them."""
    check_unpacked(sum(member.file_size for member in archive.infolist()), origin)


def check_shape(rows: int, columns: int, origin: str) -> None:
    if columns > MAX_COLUMNS:
        problem = Problem(f"has {columns:,} columns; the limit is {MAX_COLUMNS:,}", origin)
        raise InputError(problem, "Write one row for each trial.", code="too-many-columns")
    if rows * columns > MAX_CELLS:
        cause = f"has {rows * columns:,} cells; the limit is {MAX_CELLS:,}"
        raise InputError(Problem(cause, origin), _SLIM_DOWN, code="too-large")


def too_deep(origin: str, line: int | None = None) -> InputError:
    problem = Problem(f"is nested more than {MAX_DEPTH} levels deep", origin, line)
    return InputError(problem, "Write flat rows, one for each trial.", code="too-deep")
