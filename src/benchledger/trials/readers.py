"""The interface for readers of result files: `Source` is what they get, `Reader` what they are."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from json import JSONDecodeError, JSONDecoder
from pathlib import Path
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import decode
from benchledger.trials import limits
from benchledger.trials.sheet import Sheet

HEAD_BYTES = 64 * 1024
_GZIP = b"\x1f\x8b"
_OPENS_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[\]{"]|[-\d.]+\s*[,\]]))')
_NOT_BLANK = re.compile(r"\S")


class Source:
    """A file or folder to read. Each view of its content is computed once, when first used.

    A folder has no content: `data` and `head` are empty, and `json` is None.
    """

    def __init__(self, path: Path, origin: str | None = None, table: str | None = None) -> None:
        self.path = path
        self.table = table
        """Which of the file's tables is wanted, as `--rows` names it."""
        self.origin = str(path) if origin is None else origin
        self.is_folder = path.is_dir()

    def error(self, code: str, cause: str, remedy: str = "") -> InputError:
        return InputError(Problem(cause, self.origin), remedy, code=code)

    @cached_property
    def data(self) -> bytes:
        """The bytes, unpacked if the file is gzipped."""
        if self.is_folder:
            return b""
        data = limits.read_file(self.path, self.origin)
        if not data.startswith(_GZIP):
            return data
        try:
            stream = gzip.GzipFile(fileobj=io.BytesIO(data))
            data = limits.read_up_to(stream, limits.MAX_UNPACKED_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            cause = f"is a damaged or unfinished gzip file ({error})"
            raise self.error("invalid-archive", cause, "Copy or pack it again.") from error
        limits.check_unpacked(len(data), self.origin)
        return data

    @cached_property
    def head(self) -> str:
        """The first 64 KiB as text, for detection. Never fails on binary content."""
        return self.text[:HEAD_BYTES]

    @cached_property
    def text(self) -> str:
        return decode(self.data)[0].lstrip("\ufeff")

    @cached_property
    def utf8(self) -> bytes:
        """The text as UTF-8 without a byte-order mark, for polars. Usually not a copy."""
        is_ascii = self.text.isascii() and len(self.text) == len(self.data)
        return self.data if is_ascii else self.text.encode()

    @cached_property
    def opens_as_json(self) -> bool:
        """Whether the content starts like JSON or JSON Lines, valid or not."""
        return _OPENS_JSON.match(self.head) is not None

    @cached_property
    def first_json(self) -> Any:
        """The first value: the whole of a document, or the first row of JSON Lines. Else None."""
        return self._first_value[0]

    @cached_property
    def json(self) -> Any:
        """The parsed document; None for anything else, JSON Lines and broken JSON included."""
        value, is_everything = self._first_value
        return value if is_everything else None

    def each_json_line(self) -> Iterator[tuple[int, Any]]:
        """Yield (line number, value) for each line that is not blank. Detect with `first_json`."""
        lines, decoder = io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8"), JSONDecoder()
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                yield number, parse_json(line, decoder, self.origin, number)

    @cached_property
    def _first_value(self) -> tuple[Any, bool]:
        if not self.opens_as_json:
            return None, False
        start = len(self.head) - len(self.head.lstrip())
        try:
            value, end = JSONDecoder().raw_decode(self.text, start)
        except RecursionError:
            raise limits.too_deep(self.origin) from None
        except ValueError:
            return None, False
        return value, _NOT_BLANK.search(self.text, end) is None


def parse_json(text: str, decoder: JSONDecoder, origin: str, line: int | None = None) -> Any:
    """Parse one JSON value, or raise an error that says where the text is invalid."""
    try:
        return decoder.decode(text)
    except RecursionError:
        raise limits.too_deep(origin, line) from None
    except ValueError as error:
        cause = str(error)
        if isinstance(error, JSONDecodeError):
            cause = f"is not valid JSON: {error.msg.removesuffix(' at')} at character {error.colno}"
            line = line or error.lineno
        remedy = "Correct it there. If the file is cut short, run what wrote it again."
        raise InputError(Problem(cause, origin, line), remedy, code="invalid-syntax") from error


@dataclass(frozen=True)
class Reader:
    """One format. A plug-in exports one."""

    name: str
    recognises: Callable[[Source], bool]
    """Tells cheaply from its content whether a file or folder is in this format."""
    read: Callable[[Source, bool], list[Sheet]]
    """The second argument, `own_arms`: the file was given alone and may supply its own arms."""
