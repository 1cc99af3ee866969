"""Scores item by item, and the items on which an arm and its comparator disagree."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.calibration import factors_behind
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core.result import Result
from benchledger.ledger.records import AddedTag
from benchledger.ledger.round import Round
from benchledger.stats.sample import differences
from benchledger.trials.columns import ITEM


def item_scores(round_: Round, metric: str, arm: str) -> pl.DataFrame:
    """List `item` and `score`, for the items that have one under the plan's policy for errors."""
    aligned = AlignedRound(round_)
    rows = QuestionRows(RoundRows(aligned, Tags(aligned, ())), Question(metric, arm))
    ids = aligned.ids.gather(rows.round_rows.scope(rows.wheres[0]).items)
    table = pl.DataFrame({ITEM: ids, "score": rows.estimator.outcomes(rows.scores(arm))})
    return table.filter(pl.col("score").is_not_nan()).sort(ITEM)


def flipped_items(
    round_: Round, results: Sequence[Result], added_tags: Sequence[AddedTag] = ()
) -> list[pl.DataFrame]:
    """List each result's `item`, `baseline`, `arm` and `gained`, the largest changes first."""
    if not results:
        return []
    round_rows = counted_rows(round_, added_tags)
    return [_flips(round_rows, result) for result in results]


def _flips(round_rows: RoundRows, result: Result) -> pl.DataFrame:
    question = Question(result.metric, result.arm, result.baseline, result.slice or {})
    rows = QuestionRows(round_rows, question, factors_behind(result, round_rows))
    before, after = (
        rows.estimator.outcomes(rows.scores(arm)) for arm in (result.arms[0], result.arm)
    )
    moved = np.flatnonzero(np.abs(differences(before, after)) > 0)
    places = round_rows.scope(rows.wheres[0]).items[moved]
    # As lists, since handing polars an array makes it load all of `numpy.ma`.
    flips = pl.DataFrame(
        [
            round_rows.aligned.ids.gather(pl.Series(places.tolist(), dtype=pl.Int64)),
            pl.Series("baseline", before[moved].tolist(), pl.Float64),
            pl.Series("arm", after[moved].tolist(), pl.Float64),
        ]
    )
    flips = flips.with_columns(
        gained=(pl.col("arm") > pl.col("baseline")) == (result.better == "higher")
    )
    return flips.sort(-(pl.col("arm") - pl.col("baseline")).abs().round(12), ITEM)
