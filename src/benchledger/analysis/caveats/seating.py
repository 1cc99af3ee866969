"""Caveats on head-to-head judging, where the order in which answers are shown can sway a judge."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchledger.analysis.drafts import DraftResult
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.trials.columns import SEAT

_FEWEST_ITEMS = 5


@caveat(RuleId.JUDGE, public=True)
def orders_disagree(disagreeing: int, pairs: int) -> str:
    return (
        f"The judge saw each pair of answers in both orders. Its two verdicts disagreed on "
        f"{disagreeing:,} of {counted(pairs, 'pair')} ({disagreeing / pairs:.0%})."
    )


@caveat(RuleId.JUDGE, "warn", public=True)
def seat_never_changes(arm: str, baseline: str) -> str:
    return (
        f"{arm} and {baseline} were judged head to head, each always in the same position, so a "
        "judge that favours one position would give this result. Judge every pair in both orders, "
        "as `pairwise` does."
    )


def seating_caveats(draft: DraftResult) -> Iterator[Caveat]:
    question, rows = draft.question, draft.rows
    if question.baseline is None:
        return
    runs = {arm: rows.round_rows.aligned.runs_of(arm) for arm in question.arms}
    if rows.estimator.is_head_to_head:
        records = [run.record for own in runs.values() for run in own]
        if pairs := sum(record.judged_pairs for record in records):
            yield orders_disagree(sum(record.disagreeing_pairs for record in records), pairs)
        return
    seats = [
        pl.concat(run.trials[SEAT] for run in own).drop_nulls() for own in runs.values() if own
    ]
    if len(seats) == 2 and all(own.n_unique() == 1 for own in seats) and _are_shares(draft):
        yield seat_never_changes(question.arm, question.baseline)


def _are_shares(draft: DraftResult) -> bool:
    """Say whether the arms' scores vary, and yet never both rise, as when one's win is a loss."""
    first, second = (draft.rows.scores(arm).items for arm in draft.question.arms)
    if first.ndim > 1:
        return False
    sums = (first + second)[~np.isnan(first + second)]
    ends = draft.rows.metric.worst_and_best or draft.rows.extremes
    if ends is None or sums.size < _FEWEST_ITEMS:
        return False
    return bool(sums.max() <= sum(ends) + 1e-9 and np.isclose(sums, sum(ends)).mean() > 0.25)
