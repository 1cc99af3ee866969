"""Reads the files, tables and lists of scores that a command is given into sheets."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchledger.core.errors import InputError, suggest
from benchledger.core.notices import Note
from benchledger.reading import mapping
from benchledger.reading.copies import have_same_content
from benchledger.reading.names import meaning, safe_column, words
from benchledger.reading.options import Options
from benchledger.reading.sheets import ArmSheet, Sheets
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet

Given = tuple[str | None, Any]
"""A path or a table, after the arm that it was given for."""

_SUFFIXES = r"(?i)(?:\.(?:csv|tsv|jsonl?|ndjson|parquet|xlsx|eval|txt|log|out|md))?(?:\.gz)?$"


def named_inputs(inputs: Iterable[object]) -> Iterator[Given]:
    """Yield each path or table, with the arm that it was given for."""
    for each in inputs:
        if isinstance(each, Mapping):
            yield from ((str(arm), _path_or_table(what)) for arm, what in each.items())
        elif isinstance(each, str):
            yield _arm_and_path(each)
        elif isinstance(each, tuple) and len(each) == 2 and isinstance(each[0], str):
            yield each[0], _path_or_table(each[1])
        elif isinstance(each, list) and each and not isinstance(each[0], Mapping):
            yield from [(None, each)] if _is_score_list(each) else named_inputs(each)
        else:
            yield None, _path_or_table(each)


def _path_or_table(what: object) -> object:
    return Path(what) if isinstance(what, str | os.PathLike) else what


def _arm_and_path(text: str) -> Given:
    """Split `ARM=FILE`. An existing file such as `k=5.csv` is taken whole."""
    arm, equals, file = text.partition("=")
    if not equals or os.path.lexists(text):
        arm, file = "", text
    if not file:
        cause = f"{text!r} names no file."
        raise InputError(cause, "Write FILE or ARM=FILE.", code="no-such-input")
    # A shell leaves the ~ of `old=~/a.csv` alone.
    return arm.strip() or None, Path(os.path.expanduser(file) if arm else file)  # noqa: PTH111


def read_inputs(given: Sequence[Given], options: Options, declared: Collection[str]) -> Sheets:
    """Read every input into sheets, applying `--rows` and `--query`. `declared` names metrics."""
    if not given:
        remedy = "Give one or more files, as [ARM=]FILE."
        raise InputError("There is nothing to compare.", remedy, code="no-input")
    given = _with_lists_as_tables(given, options)
    unnamed = [what for arm, what in given if not arm and isinstance(what, Path)]
    names, sheets = names_from_paths(unnamed), []
    for index, (arm, what) in enumerate(given):
        path = what if isinstance(what, Path) else None
        name = arm or (names[path] if path else f"table-{index + 1}")
        if index and len(given) == len(unnamed) == 2 and len(names) == 1:
            name += "-again"  # One file against itself is a way to try the tool, with two arms.
        if path:
            found = _read(path, options, is_alone=len(given) == 1 and arm is None)
        else:
            found = [mapping.read_table(what, name, options.read)]
        has_arms = len({sheet.arm for sheet in found}) > 1
        for sheet in _without_copies(found):
            full = f"{arm}-{sheet.arm}" if arm and has_arms else (has_arms and sheet.arm) or name
            fields: dict[str, Any] = vars(sheet) | {"arm": full, "own_arm": sheet.arm}
            fields["headers"] = {header: header for header in sheet.rows.columns if header != LINE}
            whole = ArmSheet(**fields, argument=index, path=path, named=arm is not None)
            sheets.append(_with_safe_headers(whole, declared))
    return sheets


def _read(path: Path, options: Options, *, is_alone: bool) -> Sequence[Sheet]:
    sheets = mapping.read_path(path, options.read, own_arms=is_alone)
    if options.arm and not is_alone and sheets[0].arms_by == options.arm:
        return mapping.read_path(path, options.read, own_arms=True)
    if is_alone and not options.arm and sheets[0].workloads and len({s.origin for s in sheets}) > 1:
        # The folder's files are the arms, so their commands are items.
        return mapping.read_path(path, options.read)
    return sheets


def _without_copies(sheets: Sequence[Sheet]) -> Iterable[Sheet]:
    """Leave out a folder's `out.jsonl` if it repeats `out.json`, which would hide all noise."""
    kept: dict[object, Sheet] = {}
    for index, sheet in enumerate(sheets):
        first = kept.get(key := (sheet.origin.rpartition(".")[0], sheet.arm, sheet.rows.height))
        if first and first.origin != sheet.origin and have_same_content([first], [sheet]):
            said = f"{sheet.origin} is left out, as a copy of {first.origin}."
            fields = {"file": sheet.origin, "original": first.origin}
            kept[key] = first.with_note(Note(said, "copy-left-out", fields))
        else:
            kept[index if first else key] = sheet
    return kept.values()


def _with_safe_headers(sheet: ArmSheet, declared: Collection[str]) -> ArmSheet:
    """Respell headers for results' ids. A declared metric may have `_per_` for any slash."""
    renamed: dict[str, str] = {}
    for old in sheet.headers:
        as_rate = safe_column(old.replace("/", "_per_"))
        new = as_rate if as_rate in declared else safe_column(old)
        if new not in sheet.headers and new not in renamed.values():
            renamed[old] = new
    return sheet.renaming(renamed)


def with_passes(sheets: Sheets, options: Options) -> Iterator[ArmSheet]:
    """Apply `--pass`. Refuse labels that no row has, since every trial would score 0."""
    for name, labels in options.pass_.items():
        columns = (cells.texts(s, mapping.header_of(s, name, "--pass")) for s in sheets)
        found = pl.concat(columns).drop_nulls().unique().sort()
        if set(mapping.as_labels(pl.Series(labels))).isdisjoint(mapping.as_labels(found)):
            cause = f"--pass {name}: no row has the label {' or '.join(map(repr, labels))}."
            raise InputError(cause, suggest(labels[0], found), code="no-such-label", column=name)
    for sheet in sheets:
        scores = {mapping.header_of(sheet, n, "--pass"): mapping.score_of(n) for n in options.pass_}
        headers = {scores.get(header, header): spelt for header, spelt in sheet.headers.items()}
        meanings = dict.fromkeys(scores.values(), meaning("passed"))
        yield replace(mapping.with_passes(sheet, options.pass_), headers=headers, meanings=meanings)


def _is_score_list(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and (value[0] is None or isinstance(value[0], Real | np.bool_))
    return len(getattr(value, "shape", ())) == 1


def _with_lists_as_tables(given: Sequence[Given], options: Options) -> list[Given]:
    """Turn lists, arrays and Series into tables. Items pair by a pandas index, or by position.

    The metric is `options.metric`, or else what the Series' names have in common, or else `score`.
    Names that differ also name the arms.
    """
    lists = {index: what for index, (_, what) in enumerate(given) if _is_score_list(what)}
    lengths = {len(each) for each in lists.values()}
    if len(lengths) > 1 and not all(hasattr(each, "notna") for each in lists.values()):
        cause = f"Lists of {min(lengths):,} and {max(lengths):,} scores cannot be paired in order."
        remedy = "Put None where a score is missing, or pass tables that have an `item` column."
        raise InputError(cause, remedy, code="unequal-lists")
    found = {index: getattr(each, "name", "") for index, each in lists.items()}
    names = {index: name if isinstance(name, str) else "" for index, name in found.items()}
    tables, is_one_name = list(given), len(set(names.values())) == 1
    for index, scores in lists.items():
        first = names[min(names)]
        shared = "_".join(w for w in words(first) if all(w in words(n) for n in names.values()))
        metric = [*options.metric_names, (first if is_one_name else shared) or "score"][0]
        pairs = enumerate(scores)
        if hasattr(scores, "notna"):
            pairs = scores.astype(object).where(scores.notna(), None).items()
        plain = ((i, each.item() if isinstance(each, np.generic) else each) for i, each in pairs)
        rows = [{ITEM: str(item), metric: score} for item, score in plain]
        tables[index] = given[index][0] or (None if is_one_name else names[index] or None), rows
    return tables


def names_from_paths(paths: Sequence[Path]) -> dict[Path, str]:
    """Name an arm after each file or, where two are alike, the folder that tells them apart."""
    whole = {p: p.resolve() if p.name in ("", "..") else p.absolute() for p in paths}
    stems = {path: re.sub(_SUFFIXES, "", full.name) or full.name for path, full in whole.items()}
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
