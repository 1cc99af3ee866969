"""Prepares a round's trials: the download, the queries that read it, and a sample for the page."""

from collections.abc import Iterable, Mapping

import polars as pl

from benchledger.analysis.aligned import without_unpriced
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators import estimator_behind
from benchledger.analysis.estimators.sql import Query, name, text
from benchledger.core import numbers
from benchledger.core.result import Result
from benchledger.core.text import spreadsheet_text
from benchledger.site import addresses
from benchledger.site.views.published_round import PublishedRound
from benchledger.trials import columns as standard
from benchledger.trials.columns import CACHED, ITEM, REASON, REPEAT, STATUS

ARM, RUN = "arm", "__run__"
COUNTED = "__counted__"
"""False in the rows that no result uses. The column is left out if there are none."""

_MOST_COLUMNS = 12
_LONGEST_CELL = 120


class TrialTable:
    """All the rows of a round, as far as they may be shown."""

    def __init__(self, published: PublishedRound) -> None:
        self._round, self._plan, privacy = published, published.stored.plan, published.privacy
        rows = counted_rows(published.load(), published.workspace.ledger.added_tags(published.id))
        hidden = _hidden_columns(published)
        self._tags = [tag for tag in (*rows.tags.fixed, *rows.tags.varying) if tag not in hidden]
        table = pl.concat(
            run.trials.select(
                pl.lit(run.record.position, pl.Int64).alias(RUN),
                pl.lit(run.record.arm, pl.String).alias(ARM),
                pl.all(),
            )
            for run in without_unpriced(published.load()).runs
        )
        for tag, values in rows.tags.fixed.items():
            own = table.get_column(tag, default=None)
            of_item = pl.col(ITEM).replace_strict(rows.ids, values, default=own)
            table = table.with_columns(of_item.alias(tag))
        positions = [run.record.position for run in rows.runs]
        counted = pl.col(RUN).is_in(positions) & pl.col(ITEM).is_in(rows.ids.implode())
        table = table.with_columns(counted.alias(COUNTED)).drop(hidden)
        if not privacy.shows_text:
            codes, listed = privacy.codes, {ITEM, ARM, STATUS, *self._tags}
            free_text = {*table.select(pl.col(pl.String)).columns} - listed
            table = table.with_columns(
                *(pl.col(column).replace(codes[column]) for column in codes if column in listed),
                *(pl.lit(None, pl.String).alias(column) for column in free_text),
            )
            # The dataset's own order would reveal which item each stand-in is for.
            table = table.sort(RUN, ITEM, maintain_order=True) if ITEM in codes else table
        optional = {*standard.OPTIONAL} & {*table.columns} - {*published.metrics, *self._tags}
        table = table.drop(column for column in optional if table[column].is_null().all())
        self.table = table.drop(COUNTED) if table[COUNTED].all() else table
        self._statuses, self._has_repeats = {*table[STATUS].unique()}, table[REPEAT].n_unique() > 1
        self._with_gaps = {t for t in rows.tags.varying if t in table and table[t].has_nulls()}
        self.number_columns = [self._name(each.name) for each in table if each.dtype.is_numeric()]

    def _name(self, column: str) -> str:
        """Return a column's name in the download. A metric or a tag may itself be called `run`."""
        plain = column.strip("_")
        is_ours = column in (RUN, COUNTED) and plain not in self.table.columns
        return plain if is_ours else spreadsheet_text(column)

    def csv(self) -> str:
        table = self.table
        for column in table.select(pl.col(pl.String)):
            safe = {cell: spreadsheet_text(cell) for cell in column.drop_nulls().unique()}
            if changed := {cell: new for cell, new in safe.items() if new != cell}:
                table = table.with_columns(column.replace(changed))
        return table.rename(self._name).write_csv(line_terminator="\n")

    def sample(self, first_items: Iterable[str], most: int) -> list[list[str]]:
        """Return a header and some rows: `first_items`, some that failed, and one of each slice."""
        table, experiment = self.table.sort(ITEM, maintain_order=True), self._round.experiment
        failed = table.filter(pl.col(STATUS) != standard.OK)[ITEM].unique(maintain_order=True)
        items = [*first_items, *failed.head(max(2, most // 24))]
        for tag in experiment.slice_tags:
            items.extend(table.unique(tag, keep="first", maintain_order=True)[ITEM].head(most))
        ranks = {item: rank for rank, item in enumerate(dict.fromkeys(items))}
        rank = pl.col(ITEM).replace_strict(ranks, default=len(ranks), return_dtype=pl.Int64)
        named = [c for c in (*experiment.number_columns, *self._tags) if c in table][:_MOST_COLUMNS]
        # The main score comes early, so that a phone shows it without scrolling.
        columns = [ITEM, ARM, *named[:1], STATUS, RUN, *([REPEAT] if self._has_repeats else ())]
        columns += [*named[1:], *([CACHED] if table[CACHED].any() else ())]
        columns += [REASON] if table[REASON].count() else []
        rows = table.sort(rank, ITEM, REPEAT, RUN).head(most).select(columns).rows()
        return [[*map(self._name, columns)], *([*map(_cell, row, columns)] for row in rows)]

    def query(self, result: Result) -> str | None:
        """Write the DuckDB query that recomputes a result from the download, if possible."""
        estimator = estimator_behind(result, self._plan.declaration)
        declared = self._round.privacy.tags(estimator.metric.where) | (result.slice or {})
        wheres = [declared | side for side in result.between or ({},)]
        is_withheld = not {*estimator.metric.columns(result.metric)} <= {*self.table.columns}
        if result.value is None or is_withheld or any(self._with_gaps & {*w} for w in wheres):
            return None
        queries = [self._query(result, where, estimator.filling.errors) for where in wheres]
        if not result.between:
            return estimator.sql(queries[0])
        gap = " - ".join(f"(\n{estimator.contrast_sql(query)}\n)" for query in queries)
        return f"SELECT exp({gap}) - 1" if result.scale == "relative" else f"SELECT {gap}"

    def _query(self, result: Result, where: Mapping[str, str], filling: float | None) -> Query:
        plan, metric = self._plan, result.metric
        has_errors = standard.ERROR in self._statuses
        conditions = [f"{name(tag)} = {text(value)}" for tag, value in where.items()]
        if standard.SKIPPED in self._statuses:
            conditions.append(f"{STATUS} <> '{standard.SKIPPED}'")
        if COUNTED in self.table:
            conditions.append(f"{self._name(COUNTED)} = 'true'")
        sources = [run.source for run in plan.schedule]
        if sittings := plan.shared_sittings(*result.arms):
            counted = (str(run.position) for run in plan.schedule if run.source in sittings)
            conditions.append(f"{self._name(RUN)}::INT IN ({', '.join(counted)})")
            sources = [source if source in sittings else min(sittings) for source in sources]
        is_calibrated = any(other.name == "raw" for other in result.alternatives)
        positive_class = plan.declaration.metrics[metric].positive_class
        return Query(
            result,
            addresses.download_name(self._round.id, "trials.csv"),
            conditions,
            run=self._name(RUN),
            sources=sources,
            has_repeats=self._has_repeats,
            has_zeros=metric in self.table and (self.table[metric] == 0).any(),
            has_errors=has_errors,
            errors_score=filling if has_errors else None,
            factors=plan.calibration[metric] if is_calibrated else {},
            positive_class=self._round.privacy.class_(positive_class),
        )


def _hidden_columns(published: PublishedRound) -> set[str]:
    """Find the columns of withheld metrics, apart from those that a shown formula needs too."""
    metrics, hidden = published.experiment.metrics, published.disclosure.hidden_metrics
    shown = {column for metric in published.metrics for column in metrics[metric].columns(metric)}
    inputs = {column for m in hidden & metrics.keys() for column in metrics[m].columns(m)}
    return inputs - (shown - hidden) - {*published.experiment.slice_tags}


def _cell(value: object, column: str) -> str:
    if value is None:
        return "" if column in (REASON, CACHED) else numbers.UNMEASURED
    if isinstance(value, float):
        return numbers.plain(value)
    cell = str(value).lower() if isinstance(value, bool) else str(value)
    return cell if len(cell) <= _LONGEST_CELL else f"{cell[: _LONGEST_CELL - 1]}…"
