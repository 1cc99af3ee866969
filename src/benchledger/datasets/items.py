"""The items that an experiment plans: its dataset's rows, verified and narrowed to its split."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.hashing import hash_bytes
from benchledger.core.text import some_of
from benchledger.datasets.errata import corrected_rows, read_errata
from benchledger.datasets.hashing import verified_hash
from benchledger.reading import read_table
from benchledger.reading.plain.records import frame_of
from benchledger.shell.process import Capture, run_command
from benchledger.spec.config import Config, Dataset
from benchledger.spec.experiment import DATASET_TAG, Experiment, suite_prefix
from benchledger.stats.weighted import MIN_GROUP_SIZE
from benchledger.trials import cells, limits
from benchledger.trials.columns import ITEM, ITEM_HASH, LINE
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

_HASH_DIGITS = 16

Rows = list[tuple[int, dict[str, Any]]]
"""Each row with its line, or its place in a file that has no lines."""


class Naming(NamedTuple):
    """How the rows that a command writes for one dataset name its items."""

    dataset: str | None = None
    field: str | None = None
    """The dataset's id field, which rows may use in place of `item`."""
    prefix: str = ""
    """What the ledger puts before each id, where the datasets of a suite use the same ids."""


@dataclass(frozen=True)
class Items:
    table: pl.DataFrame
    """`columns.item_dtypes`, in the dataset's order."""
    lines: Sequence[str]
    """Each item's whole row as JSON, in the same order."""
    total: int
    """Items in the whole dataset."""
    hashes: Mapping[str, str]
    """Of the data that was read, by dataset."""
    namings: Mapping[str, Naming]
    """By dataset."""
    holdouts: tuple[str, ...]
    """The dataset's holdout splits that hold any of these items."""
    held_out: frozenset[str] = frozenset()
    """The items of all its holdout splits."""

    @property
    def prefixes(self) -> dict[str, str]:
        """By dataset. None unless the datasets of a suite use the same ids."""
        return {name: naming.prefix for name, naming in self.namings.items() if naming.prefix}

    def by_dataset(self) -> dict[str, list[str]]:
        if len(self.namings) == 1:
            return dict.fromkeys(self.namings, self.table[ITEM].to_list())
        parts = self.table.partition_by(DATASET_TAG)
        return {part[DATASET_TAG][0]: part[ITEM].to_list() for part in parts}


def load_items(
    root: Path, config: Config, experiment: Experiment, *, execute: bool
) -> Items | None:
    """None without a dataset, and when only a command could list it but `execute` is false."""
    declared = [config.dataset(name) for name in experiment.datasets]
    if not declared or (not execute and any(d.items or (root / d.path).is_dir() for d in declared)):
        return None
    loaded = {name: _load(root, config, experiment, name) for name in experiment.datasets}
    members = {name: items for name, (items, _) in loaded.items()}
    if not experiment.is_suite:
        return members[experiment.datasets[0]]
    # Over whole datasets, so that an item has one name in every split.
    is_ambiguous = pl.concat([ids for _, ids in loaded.values()]).is_duplicated().any()
    return _suite(members, is_ambiguous=is_ambiguous)


def _suite(members: Mapping[str, Items], *, is_ambiguous: bool) -> Items:
    prefixes = {name: suite_prefix(name) if is_ambiguous else "" for name in members}
    tables = (
        items.table.with_columns(
            pl.lit(name).alias(DATASET_TAG), (prefixes[name] + pl.col(ITEM)).alias(ITEM)
        )
        for name, items in members.items()
    )
    return Items(
        table=pl.concat(tables),
        lines=[line for items in members.values() for line in items.lines],
        total=sum(items.total for items in members.values()),
        hashes={name: items.hashes[name] for name, items in members.items()},
        namings={n: items.namings[n]._replace(prefix=prefixes[n]) for n, items in members.items()},
        holdouts=tuple(split for items in members.values() for split in items.holdouts),
        held_out=frozenset(prefixes[n] + i for n, items in members.items() for i in items.held_out),
    )


def refuse_shared(suite: Items) -> None:
    if len(shared := suite.table.filter(pl.col(ITEM_HASH).is_duplicated())):
        datasets = " and ".join(shared[DATASET_TAG].unique(maintain_order=True))
        raise InputError(
            f"{datasets} share items, which a suite would count twice: "
            f"{some_of(shared[ITEM].unique(maintain_order=True))}.",
            "Take them out of one dataset, or choose a `split` that keeps them apart.",
        )


def require_groups(items: Items, experiment: Experiment) -> None:
    """Refuses, before anything is paid for, the items of an average that could not be taken."""
    table, average = items.table, experiment.average
    if experiment.is_suite:
        refuse_shared(items)
    if average is None or table[average.over].has_nulls():
        return  # The trials may yet give the tag.
    sizes = dict.fromkeys(average.weights, 0) | dict(table[average.over].value_counts().iter_rows())
    if small := sorted(name for name, size in sizes.items() if size < MIN_GROUP_SIZE):
        raise InputError(
            f"An average over {average.over} needs {MIN_GROUP_SIZE} items in each group, and "
            f"{some_of(f'{name} has {sizes[name]}' for name in small)}.",
            "Add items, or leave that group out of the experiment and its `weights`.",
        )
    if average.weights and (unweighted := sorted(sizes.keys() - average.weights.keys())):
        raise InputError(f"`average.weights` lacks {some_of(unweighted)}.", "Give each a weight.")


def _load(root: Path, config: Config, experiment: Experiment, name: str) -> tuple[Items, pl.Series]:
    """One dataset's items, and the ids of all its rows."""
    dataset = config.dataset(name)
    sha256 = verified_hash(root, name, dataset)
    rows = read_rows(root, name, dataset)
    where, tags = config.split_of(experiment, name).where, experiment.kept_tags
    filters = [field for split in dataset.splits.values() for field in split.where]
    sheet = _fields(rows, [dataset.item, *filters, *tags], origin_of(name, dataset))
    known = list(dict.fromkeys(key for _, row in rows[:100] for key in row))
    ids = _ids(sheet, _required(sheet, dataset.item, known))
    chosen = _matching(sheet, where, known)
    corrected = {}
    if errata := read_errata(root, dataset):
        by_id = {item: row for item, (_, row) in zip(ids, rows, strict=True)}
        corrected = corrected_rows(dataset, errata, by_id)
    # An item keeps the hash of its pinned row, so that it is still the same item.
    own = zip(ids.gather(chosen), chosen, strict=True)
    lines = [json.dumps(corrected.get(item, rows[index][1]), default=str) for item, index in own]
    table = pl.DataFrame(
        {
            ITEM: ids.gather(chosen),
            ITEM_HASH: [_row_hash(rows[index][1]) for index in chosen],
            **{tag: _tag(sheet, cells.find_column(sheet, tag)).gather(chosen) for tag in tags},
        }
    )
    held = {key: _matches(sheet, own.where) for key, own in dataset.splits.items() if own.holdout}
    holdouts = tuple(key for key, matches in held.items() if matches.gather(chosen).any())
    held_out = frozenset(item for matches in held.values() for item in ids.filter(matches))
    naming = {name: Naming(name, dataset.item)}
    return Items(table, lines, len(rows), {name: sha256}, naming, holdouts, held_out), ids


def check_errata(root: Path, name: str, dataset: Dataset) -> None:
    """A misspelt id would otherwise touch no round, and pass in silence."""
    if errata := read_errata(root, dataset):
        rows = read_rows(root, name, dataset)
        sheet = _fields(rows, [dataset.item], origin_of(name, dataset))
        ids = _ids(sheet, _required(sheet, dataset.item, list(rows[0][1])))
        corrected_rows(dataset, errata, {i: row for i, (_, row) in zip(ids, rows, strict=True)})


def _fields(rows: Rows, names: Sequence[str], origin: str) -> Sheet:
    """Only the named fields, as text by the same rules as a trial's, so that the two meet."""
    wanted = {_letters(part) for name in names for part in (name, name.partition(".")[0])}
    keys = [key for key in {k for _, row in rows for k in row} if _letters(key) in wanted]
    narrow = [{key: row.get(key) for key in keys} for _, row in rows]
    return Sheet(origin, "jsonl", frame_of(narrow, [line for line, _ in rows], origin))


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _required(sheet: Sheet, name: str, known: Sequence[str]) -> str:
    if column := cells.find_column(sheet, name):
        return column
    raise InputError(
        Problem(f"has no field {name!r}", sheet.origin),
        f"{suggest(name, known)} Correct the dataset's `item` or `where` in bench.yaml.",
    )


def _ids(sheet: Sheet, column: str) -> pl.Series:
    ids = cells.texts(sheet, column)

    def repeated(index: int) -> str:
        return f"is already on line {sheet.rows[LINE][ids.index_of(ids[index]) or 0]}"

    problems = cells.problems_where(sheet, column, ids.is_null(), lambda _: "names no item")
    again = ids.is_not_null() & ~ids.is_first_distinct()
    if problems := problems + cells.problems_where(sheet, column, again, repeated):
        raise InputError(problems, "Each row needs an id of its own, in the field `item` names.")
    return ids


def _matching(sheet: Sheet, where: Mapping[str, Sequence[str]], known: Sequence[str]) -> list[int]:
    if chosen := _matches(sheet, where).arg_true().to_list():
        return chosen
    present = {name: _tag(sheet, _required(sheet, name, known)).drop_nulls() for name in where}
    found = "; ".join(
        f"{name} should be {' or '.join(where[name])}, and is {some_of(values.unique().sort())}"
        for name, values in present.items()
    )
    problem = Problem(f"has no row of the split: {found}", sheet.origin)
    raise InputError(problem, "Correct the split's `where` in bench.yaml.")


def _matches(sheet: Sheet, where: Mapping[str, Sequence[str]]) -> pl.Series:
    matches = pl.repeat(True, sheet.rows.height, eager=True)
    for name, wanted in where.items():
        matches &= _tag(sheet, cells.find_column(sheet, name)).is_in(list(wanted)).fill_null(False)
    return matches


def _tag(sheet: Sheet, column: str | None) -> pl.Series:
    if column is None:
        return pl.repeat(None, sheet.rows.height, dtype=pl.String, eager=True)
    return cells.as_tag(cells.texts(sheet, column))


def _row_hash(row: object) -> str:
    text = json.dumps(row, sort_keys=True, separators=(",", ":"), default=str)
    return hash_bytes(text.encode())[:_HASH_DIGITS]


_ONE_TABLE = "Give one table with a row for each item, or print its rows with `items: COMMAND`."
_GIVE_A_COMMAND = "Give the dataset `items: COMMAND`, which prints one JSON object for each item."


def origin_of(name: str, dataset: Dataset) -> str:
    return f"the output of datasets.{name}.items" if dataset.items else dataset.path


def read_rows(root: Path, name: str, dataset: Dataset) -> Rows:
    source = Source(root / dataset.path, origin_of(name, dataset))
    if dataset.items:
        source.data = _printed(root, name, dataset.items)
        rows = source.json_lines
    elif source.is_folder:
        raise InputError(Problem("is a folder, which has no rows", dataset.path), _GIVE_A_COMMAND)
    else:
        rows = _file_rows(source)
    if not rows:
        raise InputError(Problem("has no rows", source.origin))
    if bad := [line for line, row in rows if not isinstance(row, dict)]:
        raise InputError(Problem("is not a JSON object", source.origin, bad[0]), _GIVE_A_COMMAND)
    return rows


def _printed(root: Path, name: str, command: str) -> bytes:
    finished = run_command(command, root, stdout=Capture(limits.MAX_UNPACKED_BYTES))
    if finished.status != 0:
        raise finished.failure(f"datasets.{name}.items", f"Correct the command: {command}")
    if finished.stdout.dropped:
        raise InputError(
            f"datasets.{name}.items printed more than {limits.MAX_UNPACKED_BYTES:,} bytes.",
            "Print ids and tags only, and let the benchmark read the rest from the dataset.",
        )
    return finished.stdout.data


def _file_rows(source: Source) -> Rows:
    if source.data.startswith(b"PAR1"):
        return list(enumerate(_parquet(source).iter_rows(named=True), 1))
    if not source.opens_as_json:
        return _table_rows(source)
    if isinstance(source.json, list):
        return list(enumerate(source.json, 1))
    if source.json is None or not {".jsonl", ".ndjson"}.isdisjoint(source.path.suffixes):
        return source.json_lines
    lists = [value for value in source.json.values() if value and isinstance(value, list)]
    tables = [rows for rows in lists if isinstance(rows[0], dict)]
    if len(tables) != 1:
        cause = f"holds {len(tables)} lists of objects, where one would be the rows"
        raise InputError(Problem(cause, source.origin), _GIVE_A_COMMAND)
    return list(enumerate(tables[0], 1))


def _parquet(source: Source) -> pl.DataFrame:
    try:
        return pl.read_parquet(source.data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = f"cannot be read as Parquet: {error}"
        raise InputError(Problem(cause, source.origin), _GIVE_A_COMMAND) from error


def _table_rows(source: Source) -> Rows:
    sheet = read_table(source.path, _ONE_TABLE)
    return [(row.pop(LINE), row) for row in sheet.rows.iter_rows(named=True)]
