"""Finds the reader for a file or folder: plug-ins, then harnesses, then plain tables."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from itertools import chain
from pathlib import Path

import polars as pl

from benchledger.core.errors import BenchError, InputError, Problem
from benchledger.core.notices import Some, note, some
from benchledger.reading import harnesses
from benchledger.reading.plain import (
    delimited,
    frames,
    json_document,
    json_lines,
    markdown,
    xlsx,
)
from benchledger.reading.plain.finish import EXPORT_SAMPLES, NoRowsError
from benchledger.reading.stops import EVERY_ROW, Choice, UndeclaredError
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

_PLAIN = (
    frames.PARQUET,
    xlsx.READER,
    json_lines.READER,
    json_document.READER,
    markdown.READER,
    delimited.READER,
)
_HOLD_SEVERAL_TABLES = tuple(reader for reader in _PLAIN if reader is not delimited.READER)
_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_FORMATS = (
    "Save it as CSV, TSV, JSON or JSON Lines in UTF-8, or as Parquet or xlsx, with one row for "
    "each trial."
)
_DEEPEST_FOLDER = 4
_PLUGIN_GROUP = "benchledger.readers"


@note
def rows_not_needed(file: str) -> str:
    return f"{file} has one table, so --rows does not apply to it."


@note
def files_left_out(folder: str, files: Some) -> str:
    return f"{folder}: left out what holds no table of results: {files}."


def read(path: Path, *, own_arms: bool = False, rows: str | None = None) -> list[Sheet]:
    """The runs in a file or folder.

    `own_arms`: it was given alone and may supply its own arms. `rows` names one of a file's tables.
    """
    source, plugins = Source(path, table=rows), _plugin_readers(tuple(sys.path))
    if reader := _choose(source, plugins, plain=not source.is_folder):
        return _read_with(reader, source, own_arms)
    if source.is_folder:
        return _Folder(source, plugins, own_arms).sheets()
    raise InputError(
        Problem("is not in a format that benchledger reads", source.origin),
        _FORMATS,
        code="unknown-format",
    )


def is_of_a_harness(source: Source) -> bool:
    """Whether a harness's reader takes this file or folder, or an entry of the folder."""
    entries = map(Source, _listed(source.path)) if source.is_folder else ()
    plugins = _plugin_readers(tuple(sys.path))
    return any(_choose(each, plugins, plain=False) for each in chain([source], entries))


def plain_reader(source: Source) -> Reader | None:
    return _reader_for(source, _PLAIN)


def table_files(folder: Path) -> list[Path]:
    """The files named like tables at any depth, hidden ones too, but none in a hidden folder."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if not name.startswith(("._", "~$"))]
    return sorted(path for path in found if _suffix(path) in _TABLE_SUFFIXES and path.is_file())


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _choose(source: Source, plugins: Sequence[Reader], *, plain: bool) -> Reader | None:
    """Find the reader. With `--rows`, a harness's file is read as a plain table."""
    if plain and source.table and (reader := _reader_for(source, _PLAIN)) in _HOLD_SEVERAL_TABLES:
        return reader
    is_text = not (source.is_folder or source.opens_as_json or source.data.startswith(b"PK"))
    names = harnesses.OF_TEXT if is_text else (*harnesses.OF_JSON, *harnesses.OF_TEXT)
    special = (import_module(f"{harnesses.__name__}.{name}").READER for name in names)
    return _reader_for(source, chain(plugins, special, _PLAIN if plain else ()))


def _reader_for(source: Source, readers: Iterable[Reader]) -> Reader | None:
    for reader in readers:
        with as_input_error(reader, source):
            if reader.recognises(source):
                return reader
    return None


def _read_with(reader: Reader, source: Source, own_arms: bool) -> list[Sheet]:
    with as_input_error(reader, source):
        sheets = reader.read(source, own_arms)
    if not sheets:
        raise InputError(
            Problem("has no rows of results", source.origin), EXPORT_SAMPLES, code="no-rows"
        )
    if source.table and reader not in _HOLD_SEVERAL_TABLES:
        return _with_note(sheets, rows_not_needed(source.origin))
    return sheets


def _with_note(sheets: list[Sheet], note: str) -> list[Sheet]:
    return [replace(sheets[0], notes=(*sheets[0].notes, note)), *sheets[1:]]


@contextmanager
def as_input_error(reader: Reader, source: Source) -> Iterator[None]:
    """Report any exception that malformed content raises in a reader as an input error."""
    try:
        yield
    except BenchError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        detail = f"no field {error}" if isinstance(error, KeyError) else str(error)
        summary = detail.strip().partition("\n")[0][:200] or type(error).__name__
        cause = f"cannot be read as {reader.name}: {summary}"
        remedy = "Check that it is complete and unedited, or export it again."
        raise InputError(Problem(cause, source.origin), remedy, code="malformed-output") from error


class _Folder:
    """Reads the tables in an ordinary folder, or else those in the folders inside it."""

    def __init__(self, source: Source, plugins: Sequence[Reader], own_arms: bool) -> None:
        self.source, self.plugins, self.own_arms = source, plugins, own_arms
        self.used: set[Path] = set()
        self.summaries: list[NoRowsError] = []

    def sheets(self) -> list[Sheet]:
        top, origin = self.source.path, self.source.origin
        sheets = self._search(top, _DEEPEST_FOLDER)
        ignored = some(path.name for path in _listed(top) if path not in self.used)
        if not sheets and self.summaries:
            raise self.summaries[0]
        if not sheets and len(table_files(top)) > 2:
            cause = "has no file with a table of results, only files of single values"
            offered = [Choice("If each file is one trial", {"rows": ".", "query": EVERY_ROW})]
            raise UndeclaredError(Problem(cause, origin), offered, code="only-records")
        if not sheets:
            cause = "holds no result files" + (f", only {ignored}" if ignored.count else "")
            raise InputError(Problem(cause, origin), EXPORT_SAMPLES, code="no-rows")
        if self.own_arms:
            sheets = _with_folders_as_arms(sheets, top)
        return _with_note(sheets, files_left_out(origin, ignored)) if ignored.count else sheets

    def _search(self, folder: Path, depth: int) -> list[Sheet]:
        paths = _listed(folder)
        sheets = [sheet for path in paths for sheet in self._entry(path)]
        if sheets or not depth:
            return sheets  # Beside results, other folders hold logs and transcripts.
        inner = (path for path in paths if path.is_dir() and not _is_link_within(path, folder))
        return [sheet for path in inner for sheet in self._search(path, depth - 1)]

    def _entry(self, path: Path) -> list[Sheet]:
        """Read one entry. A plain table must be named like one, since a log can pass for CSV."""
        source = Source(path, table=self.source.table)
        if path in self.used or not (source.is_folder or path.is_file()):
            return []
        if source.is_folder and _is_link_within(path, path.parent):
            return []
        suffix = _suffix(path)
        is_table = suffix in _TABLE_SUFFIXES and not source.is_folder
        reader = _choose(source, self.plugins, plain=is_table)
        if reader is None and is_table:
            cause = "is not the table that its name says"
            raise InputError(Problem(cause, source.origin), _FORMATS, code="unknown-format")
        try:
            sheets = _read_with(reader, source, self.own_arms) if reader else []
        except NoRowsError as error:
            # Settings and summaries lie beside results, but an empty table is a run gone wrong.
            if reader not in _PLAIN:
                self.summaries.append(error)
            elif suffix != ".json":
                raise
            return []
        files = {file for sheet in sheets for file in sheet.files}
        self.used.update(part for file in files for part in (file, *file.parents))
        return sheets


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        cause = f"cannot be listed: {error.strerror}"
        raise InputError(
            Problem(cause, str(folder)), "Check its permissions.", code="unreadable-file"
        ) from error


def _is_link_within(path: Path, folder: Path) -> bool:
    """Whether it is a link such as `latest`, whose target is read under its own name."""
    return path.is_symlink() and path.resolve().is_relative_to(folder.resolve())


def _with_folders_as_arms(sheets: list[Sheet], top: Path) -> list[Sheet]:
    """Name the arms after the outer folders of `ARM/RUN/results.json`."""
    places = [sheet.files[0].relative_to(top).parts if sheet.files else () for sheet in sheets]
    if min(map(len, places)) < 3 or any(sheet.arm for sheet in sheets):
        return sheets
    if len({place[0] for place in places}) == 1:
        return sheets
    return [replace(sheet, arm=place[0]) for place, sheet in zip(places, sheets, strict=True)]


@cache
def _plugin_readers(search_path: tuple[str, ...]) -> list[Reader]:
    """The readers that packages on Python's search path register as entry points."""
    readers = []
    for entry in sorted(entry_points(group=_PLUGIN_GROUP), key=lambda entry: entry.name):
        plugin = f"The reader plug-in {entry.name!r} ({entry.value})"
        remedy = "Upgrade or uninstall the package that provides it."
        try:
            reader = entry.load()
        except Exception as error:
            raise InputError(
                f"{plugin} failed to load: {error!r}", remedy, code="plugin-failed"
            ) from error
        if not isinstance(reader, Reader):
            raise InputError(
                f"{plugin} is not a benchledger.trials.readers.Reader.",
                remedy,
                code="plugin-failed",
            )
        readers.append(reader)
    return readers
