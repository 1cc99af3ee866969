"""Prepares a round's trials: all of them as a download, and a sample for its page."""

import json
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from benchledger.analysis.aligned import AlignedRound, Tags, without_unpriced
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.flips import flipped_items
from benchledger.core import numbers
from benchledger.core.result import Result
from benchledger.core.text import spreadsheet_text
from benchledger.ledger.round import Round
from benchledger.report.result_view import ResultView
from benchledger.site import addresses
from benchledger.site.views.published_round import PublishedRound
from benchledger.trials.columns import CACHED, ITEM, OK, OPTIONAL, REASON, REPEAT, STATUS

ARM = "arm"
RUN = "__run__"
COUNTED = "__counted__"
"""False in rows that are in no result. The column is there only where there are some."""

_RANK = "__rank__"
_MOST_FLIP_LISTS = 3
_MOST_COLUMNS = 12
_LONGEST_CELL = 120


@dataclass(frozen=True)
class FlipView:
    item: str
    change: str


@dataclass(frozen=True)
class FlipsView:
    number: ResultView
    gained: list[FlipView]
    lost: list[FlipView]


@dataclass(frozen=True)
class Cell:
    text: str
    is_number: bool


class TrialTable:
    """All the rows of a round, as far as they may be shown."""

    def __init__(self, published: PublishedRound) -> None:
        self.privacy = published.privacy
        self.metrics = published.metrics
        self.file_name = addresses.download_name(published.id, "trials.csv")
        rows = counted_rows(published.whole, published.workspace.ledger.added_tags(published.id))
        aligned, tags = rows.aligned, rows.tags
        hidden = published.hidden_columns
        self.tags = [tag for tag in (*tags.fixed, *tags.varying) if tag not in hidden]
        self.varying_tags = [tag for tag in tags.varying if tag not in hidden]
        table = _all_runs(published.whole, aligned, tags).drop(hidden)
        if not self.privacy.shows_text:
            codes = self.privacy.codes
            listed = {ITEM, ARM, STATUS, *self.tags}
            texts = (name for name, dtype in table.schema.items() if dtype == pl.String)
            table = table.with_columns(
                *(pl.col(name).replace(codes[name]) for name in codes if name in listed),
                *(pl.lit(None, pl.String).alias(name) for name in texts if name not in listed),
            )
            # The dataset's own order would tell which item a stand-in is for.
            table = table.sort(RUN, ITEM, maintain_order=True) if ITEM in codes else table
        empty = (name for name in OPTIONAL if name in table and table[name].is_null().all())
        self.table = table.drop(name for name in empty if name not in (*self.metrics, *self.tags))
        self.run_column = self.name_of(RUN)

    def name_of(self, column: str) -> str:
        """A column's name in the download. A metric or a tag may itself be called `run`."""
        plain = column.strip("_")
        is_ours = column in (RUN, COUNTED) and plain not in self.table.columns
        return plain if is_ours else spreadsheet_text(column)

    def csv(self) -> str:
        table = self.table
        texts = [name for name, dtype in table.schema.items() if dtype == pl.String]
        table = table.with_columns(_defused(table[name]) for name in texts)
        return table.rename(self.name_of).write_csv(line_terminator="\n")


class Rows:
    """What a round's page shows of its trials."""

    def __init__(self, published: PublishedRound, trials: TrialTable, most: int) -> None:
        self._trials = trials
        self._round = published
        self._most = most
        self._few = max(2, most // 24)
        self._table = trials.table
        self._numeric = {name for name, kind in self._table.schema.items() if kind.is_numeric()}
        self.count = self._table.height

    @cached_property
    def flips(self) -> list[FlipsView]:
        published = self._round
        flipping = [
            result
            for result in published.all_results
            if result.id in published.numbers and result.is_leading
            if result.flips and result.flips.gained + result.flips.lost and not result.between
        ][:_MOST_FLIP_LISTS]
        tables = flipped_items(published.whole, flipping)
        return [
            FlipsView(
                published.numbers[result.id],
                gained=self._listed(result, table.filter("gained")),
                lost=self._listed(result, table.filter(~pl.col("gained"))),
            )
            for result, table in zip(flipping, tables, strict=True)
        ]

    @property
    def number_columns(self) -> str:
        """The names of the numeric columns as JSON, for the row finder."""
        names = filter(self._is_number, self._table.columns)
        return json.dumps([self._trials.name_of(name) for name in names])

    @cached_property
    def header(self) -> list[Cell]:
        return [Cell(self._trials.name_of(name), self._is_number(name)) for name in self._columns]

    @cached_property
    def sample(self) -> list[list[Cell]]:
        """The rows on the page, item by item, starting with the most informative items."""
        ranks = {item: rank for rank, item in enumerate(dict.fromkeys(self._telling_items()))}
        rank = pl.col(ITEM).replace_strict(ranks, default=len(ranks), return_dtype=pl.Int64)
        ordered = self._table.with_columns(rank.alias(_RANK)).sort(_RANK, ITEM, REPEAT, RUN)
        return [
            [Cell(_written(value, name), self._is_number(name)) for name, value in row.items()]
            for row in ordered.head(self._most).select(self._columns).iter_rows(named=True)
        ]

    @cached_property
    def _columns(self) -> list[str]:
        table = self._table
        repeat = [REPEAT] if table[REPEAT].n_unique() > 1 else []
        notes = [CACHED] * table[CACHED].any() + [REASON] * table[REASON].is_not_null().any()
        named = (*self._round.whole.experiment.number_columns, *self._trials.tags)
        declared = [name for name in named if name in table][:_MOST_COLUMNS]
        # The main score comes early, so that a phone shows it without scrolling.
        return [ITEM, ARM, *declared[:1], STATUS, RUN, *repeat, *declared[1:], *notes]

    def _listed(self, result: Result, flips: pl.DataFrame) -> list[FlipView]:
        level, privacy = partial(numbers.level, result), self._round.privacy
        return [
            FlipView(privacy.value(ITEM, item), f"{level(old)} → {level(new)}")
            for item, old, new in flips.select(ITEM, "baseline", ARM).head(self._few).rows()
        ]

    def _is_number(self, name: str) -> bool:
        return name in self._numeric

    def _telling_items(self) -> list[str]:
        """The most informative items: some that flipped, some that failed, one of each slice."""
        table, few = self._table.sort(ITEM, maintain_order=True), self._few
        sides = (side for flips in self.flips[:1] for side in (flips.gained, flips.lost))
        found = [flip.item for side in sides for flip in side]
        found.extend(table.filter(pl.col(STATUS) != OK)[ITEM].unique(maintain_order=True).head(few))
        for tag in self._round.whole.experiment.slice_tags:
            found.extend(
                table.unique(tag, keep="first", maintain_order=True)[ITEM].head(self._most)
            )
        return found


def _all_runs(whole: Round, aligned: AlignedRound, tags: Tags) -> pl.DataFrame:
    """Every row, with its item's own tags, as the analysis sees them."""
    table = pl.concat(
        run.trials.select(
            pl.lit(run.record.position, pl.Int64).alias(RUN),
            pl.lit(run.record.arm, pl.String).alias(ARM),
            pl.all(),
        )
        for run in without_unpriced(whole).runs
    )
    of_items = (
        pl.col(ITEM)
        .replace_strict(aligned.ids, values, default=table.get_column(tag, default=None))
        .alias(tag)
        for tag, values in tags.fixed.items()
    )
    positions = [run.record.position for run in aligned.runs]
    counted = pl.col(RUN).is_in(positions) & pl.col(ITEM).is_in(aligned.ids.implode())
    table = table.with_columns(*of_items, counted.alias(COUNTED))
    return table.drop(COUNTED) if table[COUNTED].all() else table


def _defused(column: pl.Series) -> pl.Series:
    changed = {text: spreadsheet_text(text) for text in column.drop_nulls().unique()}
    changed = {text: safe for text, safe in changed.items() if safe != text}
    return column.replace(changed) if changed else column


def _written(value: object, column: str) -> str:
    if value is None:
        return "" if column in (REASON, CACHED) else numbers.UNMEASURED
    if isinstance(value, float):
        return numbers.plain(value)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"
