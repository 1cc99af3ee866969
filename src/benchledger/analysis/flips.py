"""Lists scores by item, and the items on which two compared arms disagree."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from benchledger.analysis.errata import counted_rows
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core.result import Result
from benchledger.ledger.round import Round
from benchledger.stats.sample import differences
from benchledger.trials.columns import ITEM


def item_scores(round_: Round, metric: str, arm: str) -> pl.DataFrame:
    """List `item` and `score`, for the items that have one under the plan's policy for errors."""
    rows = QuestionRows(RoundRows(round_), Question(metric, arm))
    ids = rows.aligned.ids.gather(rows.scopes[0].items)
    table = pl.DataFrame({ITEM: ids, "score": rows.estimator.outcomes(rows.scores(arm))})
    return table.filter(pl.col("score").is_not_nan()).sort(ITEM)


def flipped_items(round_: Round, results: Sequence[Result]) -> list[pl.DataFrame]:
    """List each result's `item`, `baseline`, `arm` and `gained`, the largest changes first."""
    rows = counted_rows(round_) if results else None
    return [_flips(QuestionRows.behind(result, rows)) for result in results if rows]


def _flips(rows: QuestionRows) -> pl.DataFrame:
    before, after = (rows.estimator.outcomes(rows.scores(rows.question.arms[n])) for n in (0, -1))
    moved = np.flatnonzero(np.abs(differences(before, after)) > 0)
    ids = rows.aligned.ids.gather(rows.scopes[0].items[moved])
    flips = pl.DataFrame({ITEM: ids, "baseline": before[moved], "arm": after[moved]})
    change = pl.col("arm") - pl.col("baseline")
    flips = flips.with_columns(gained=(change > 0) == (rows.metric.direction == "higher"))
    return flips.sort(-change.abs().round(12), ITEM)
