"""Reads the files and tables that the arguments name into sheets."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from benchledger.core.errors import InputError, suggest
from benchledger.core.notices import note
from benchledger.core.reading import ColumnRole
from benchledger.core.units import is_time_symbol
from benchledger.reading import mapping
from benchledger.reading.copies import have_same_content
from benchledger.reading.names import (
    Meaning,
    meaning,
    safe_column,
    words,
)
from benchledger.reading.options import Options
from benchledger.reading.score_lists import as_tables, is_score_list
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet

_SUFFIXES = re.compile(
    r"(?:\.(?:csv|tsv|jsonl?|ndjson|parquet|xlsx|eval|txt|log|out|md))?(?:\.gz)?$", re.I
)


class Use(NamedTuple):
    """What became of a column."""

    role: ColumnRole
    detail: str | None = None


@dataclass(frozen=True, kw_only=True)
class ArmSheet(Sheet):
    """A sheet with the arm that it belongs to. One or more of them make a run."""

    arm: str = ""
    own_arm: str | None
    """The arm's name in the file itself, if it has one."""
    argument: int
    """Which argument it came from."""
    path: Path | None
    """The file or folder that was named. None for a table in memory."""
    named: bool
    """The user gave the arm's name."""
    headers: Mapping[str, str]
    """The file's own columns: each one's name here, and as the file spells it."""
    uses: Mapping[str, Use] = field(default_factory=dict)
    """The columns that a step has found a use for."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The columns whose unit is stated elsewhere than in their name."""
    meanings: Mapping[str, Meaning] = field(default_factory=dict)
    """The columns that are scores by `--pass`, or because they hold pass and fail."""

    @property
    def key(self) -> list[str]:
        """The columns that name the items."""
        return [header for header, use in self.uses.items() if use.role == "item"]

    def using(self, header: str, role: ColumnRole, detail: str | None = None) -> Self:
        return replace(self, uses={**self.uses, header: Use(role, detail)})

    def unused_headers(self) -> list[str]:
        return [header for header in self.headers if header not in self.uses and header != ITEM]

    @cached_property
    def unit_columns(self) -> list[str]:
        """The columns that hold units, by their names or by cells such as `ms`."""
        return [
            h for h in self.headers if words(h)[-1] in ("unit", "units") or self._holds_units(h)
        ]

    def _holds_units(self, header: str) -> bool:
        column = self.rows.get_column(header, default=None)
        if column is None or column.dtype != pl.String or not is_time_symbol(column[0]):
            return False
        return all(map(is_time_symbol, column.drop_nulls().unique()))

    def renaming(self, names: Mapping[str, str]) -> Self:
        headers = {names.get(header, header): spelt for header, spelt in self.headers.items()}
        inherited = frozenset(names.get(header, header) for header in self.inherited)
        return replace(
            self, rows=self.rows.rename(dict(names)), headers=headers, inherited=inherited
        )

    def with_numbers(self, header: str, values: pl.Series) -> Self:
        """Replace a column's numbers. Its bad cells stay as they are, to be reported."""
        if values.is_nan().any():
            # With an exponent, no file's decimal comma can make the point mark thousands.
            texts = pl.Series([None if v is None else f"{v:.17e}" for v in values], dtype=pl.String)
            is_bad = values.is_nan().fill_null(False)
            values = self.rows[header].cast(pl.String).zip_with(is_bad, texts)
        return replace(self, rows=self.rows.with_columns(values.alias(header)))


@note
def copy_left_out(file: str, original: str) -> str:
    return f"{file} is left out, as a copy of {original}."


class Inputs:
    """The files and tables of one command. They are read once for each `rows` and `query`."""

    def __init__(self, given: Sequence[object], declared_metrics: Collection[str]) -> None:
        self._given, self._declared = given, declared_metrics
        self._read: dict[object, list[ArmSheet]] = {}

    def sheets(self, options: Options) -> list[ArmSheet]:
        key = (options.rows, options.query, options.arm)
        if key not in self._read:
            self._read = {key: _read_all(self._given, options, self._declared)}
        _require_labels(self._read[key], options)
        return [_with_passes(sheet, options) for sheet in self._read[key]]


def _read_all(
    inputs: Iterable[object], options: Options, declared: Collection[str]
) -> list[ArmSheet]:
    given = as_tables(list(named_inputs(inputs)), options)
    if not given:
        raise InputError(
            "There is nothing to compare.",
            "Give one or more files, as [ARM=]FILE.",
            code="no-input",
        )
    alone = len(given) == 1 and given[0][0] is None
    names = names_from_paths([what for arm, what in given if not arm and isinstance(what, Path)])
    # One file against itself is a way to try the tool out, and is meant as two arms.
    against_itself = len(given) == 2 and len(names) == 1 and not any(arm for arm, _ in given)
    sheets = []
    for index, (arm, what) in enumerate(given):
        path = what if isinstance(what, Path) else None
        name = arm or (names[path] if path else f"table-{index + 1}")
        if against_itself and index and all(isinstance(each, Path) for _, each in given):
            name += "-again"
        found = (
            _read(path, alone, options) if path else [mapping.read_table(what, name, options.read)]
        )
        own = len({sheet.arm for sheet in found}) > 1
        for sheet in _without_copies(found):
            full = f"{arm}-{sheet.arm}" if arm and own else (own and sheet.arm) or name
            fields: dict[str, Any] = vars(sheet) | {"arm": full, "own_arm": sheet.arm}
            fields["headers"] = {header: header for header in sheet.rows.columns if header != LINE}
            whole = ArmSheet(**fields, argument=index, path=path, named=arm is not None)
            sheets.append(_with_safe_headers(whole, declared))
    return sheets


def _require_labels(sheets: Sequence[ArmSheet], options: Options) -> None:
    """Refuse `--pass` with labels that no row has, since it would score every trial 0."""
    for name, labels in options.pass_.items():
        columns = (cells.texts(s, mapping.header_of(s, name, "--pass")) for s in sheets)
        found = pl.concat(columns).drop_nulls().unique().sort()
        if not mapping.as_labels(pl.Series(labels)).is_in(mapping.as_labels(found).implode()).any():
            cause = f"--pass {name}: no row has the label {' or '.join(map(repr, labels))}."
            raise InputError(cause, suggest(labels[0], found), code="no-such-label", column=name)


def _with_passes(sheet: ArmSheet, options: Options) -> ArmSheet:
    scores = {mapping.header_of(sheet, n, "--pass"): mapping.score_of(n) for n in options.pass_}
    headers = {scores.get(header, header): spelt for header, spelt in sheet.headers.items()}
    meanings = dict.fromkeys(scores.values(), meaning("passed"))
    return replace(mapping.with_passes(sheet, options.pass_), headers=headers, meanings=meanings)


def named_inputs(inputs: Iterable[object]) -> Iterator[tuple[str | None, object]]:
    """Each path or table, with the arm that it was given for."""
    for each in inputs:
        if isinstance(each, Mapping):
            yield from ((str(arm), _path_or_table(what)) for arm, what in each.items())
        elif isinstance(each, str):
            yield _arm_and_path(each)
        elif _is_pair(each):
            assert isinstance(each, tuple)
            yield each[0], _path_or_table(each[1])
        elif isinstance(each, list) and each and not _is_table(each):
            yield from named_inputs(each)
        else:
            yield None, _path_or_table(each)


def _is_table(value: list[object]) -> bool:
    return isinstance(value[0], Mapping) or is_score_list(value)


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str)


def _path_or_table(what: object) -> object:
    return Path(what) if isinstance(what, str | os.PathLike) else what


def _arm_and_path(text: str) -> tuple[str | None, Path]:
    """Split `ARM=FILE`. An existing file such as `k=5.csv` is taken whole."""
    arm, equals, file = text.partition("=")
    if not equals or os.path.lexists(text):
        arm, file = "", text
    if not file:
        raise InputError(
            f"{text!r} names no file.", "Write FILE or ARM=FILE.", code="no-such-input"
        )
    # A shell leaves the ~ of `old=~/a.csv` alone.
    return arm.strip() or None, Path(os.path.expanduser(file) if arm else file)  # noqa: PTH111


def _read(path: Path, alone: bool, options: Options) -> Sequence[Sheet]:
    sheets = mapping.read_path(path, options.read, own_arms=alone)
    if options.arm and not alone and sheets[0].arms_by == options.arm:
        return mapping.read_path(path, options.read, own_arms=True)
    if alone and not options.arm and sheets[0].workloads and len({s.origin for s in sheets}) > 1:
        # The folder's files are the arms, so their commands are items.
        return mapping.read_path(path, options.read)
    return sheets


def _without_copies(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Leave out a folder's `out.jsonl` if it repeats `out.json`, which would hide all noise."""
    kept: dict[object, Sheet] = {}
    for index, sheet in enumerate(sheets):
        key = (sheet.origin.rpartition(".")[0], sheet.arm, sheet.rows.height)
        first = kept.get(key)
        if first and first.origin != sheet.origin and have_same_content(first, sheet):
            said = copy_left_out(sheet.origin, first.origin)
            kept[key] = replace(first, notes=(*first.notes, said))
        else:
            kept[index if first else key] = sheet
    return list(kept.values())


def _with_safe_headers(sheet: ArmSheet, declared: Collection[str]) -> ArmSheet:
    """Respell headers for results' ids. A declared metric may have `_per_` for any slash."""
    renamed: dict[str, str] = {}
    for old in sheet.headers:
        as_rate = safe_column(old.replace("/", "_per_"))
        new = as_rate if as_rate in declared else safe_column(old)
        if new not in sheet.headers and new not in renamed.values():
            renamed[old] = new
    return sheet.renaming(renamed)


def names_from_paths(paths: Sequence[Path]) -> dict[Path, str]:
    """Name an arm after each file or, where two are alike, the folder that tells them apart."""
    whole = {
        path: path.absolute() if path.name not in ("", "..") else path.resolve() for path in paths
    }
    stems = {path: _SUFFIXES.sub("", full.name) or full.name for path, full in whole.items()}
    names = {}
    for path, stem in stems.items():
        alike = {whole[other] for other in stems if stems[other] == stem}
        depths = range(1, min(len(each.parts) for each in alike) + 1)
        telling = (d for d in depths if len({each.parts[-d] for each in alike}) == len(alike))
        names[path] = stem if len(alike) == 1 else whole[path].parts[-next(telling, 1)]
    if len(set(names.values())) < len(set(whole.values())):
        numbers = {full: number for number, full in enumerate(dict.fromkeys(whole.values()), 1)}
        return {path: f"{name}-{numbers[whole[path]]}" for path, name in names.items()}
    return names
