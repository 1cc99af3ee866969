"""Caveats on planned trials that are missing, skipped, errored or empty."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.rows import QuestionRows
from benchledger.core import numbers
from benchledger.core.notices import Some, caveat, some
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats import ALPHA
from benchledger.stats.estimate import Floats
from benchledger.stats.paired import score_difference
from benchledger.stats.sample import differences
from benchledger.stats.unpaired import newcombe
from benchledger.trials.columns import OK, REASON, STATUS, UNGRADED, UNPRICED

_Scoring = Literal["excluded", "worst", "kept"]


def absence_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    """Find rows that an arm lacks or should not have. These affect every slice of the arm."""
    for arm in arms:
        runs = aligned.runs_of(arm)
        irregular = [run for run in runs if not run.is_regular]
        absent = np.zeros(aligned.size, dtype=np.int64)
        for run in irregular:
            absent += (run.planned_per_item - run.rows_per_item) * ~aligned.excused
        if irregular and absent.any():
            yield missing_rows(arm, int(absent.sum()), some(aligned.names(absent > 0)))
        if unplanned := sorted({item for run in runs for item in run.unplanned.to_list()}):
            yield unplanned_rows(arm, some(unplanned))
        for run in runs:
            facts, rows = run.record.harness, run.item.size + len(run.unplanned)
            harness, position = facts.name or "The harness", run.record.position
            if facts.planned_trials is not None and facts.planned_trials != rows:
                yield other_total_planned(arm, position, harness, facts.planned_trials, rows)
            if facts.complete is False:
                yield run_unfinished(arm, position, harness)
            if run.is_regular or aligned.workloads or absent.any():
                continue
            present = run.rows_per_item[run.rows_per_item > 0]
            if present.size and np.ptp(present):
                yield uneven_repeats(arm, run.item.size, present.size)


def skip_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    for arm in arms:
        runs = aligned.runs_of(arm)
        for record in aligned.skipped_runs(arm):
            made = run_skipped(arm, record.position, record.reason)
            yield made.at("warn") if runs and record.reason else made
        skipped = [(run, run.trials[REASON].filter(run.skipped)) for run in runs if run.has_skips]
        if silent := sum(reasons.null_count() for _, reasons in skipped):
            yield skipped_without_reason(arm, silent)
        elif runs and all(run.skipped.all() for run in runs):
            yield all_skipped(arm)
        elif own := sum(int((r.skipped & ~aligned.excused[r.item]).sum()) for r, _ in skipped):
            yield skipped_by_one_run(arm, own, _commonest([reasons for _, reasons in skipped]))
    if aligned.excused.any():
        first = aligned.runs[0]
        reason = _commonest([first.trials[REASON].filter(aligned.excused[first.item])])
        made = skipped_by_all(some(aligned.names(aligned.excused)), aligned.size, reason)
        yield made.at("warn") if aligned.is_much_skipped else made


def gap_caveats(rows: QuestionRows) -> Iterator[Caveat]:
    """Find errors and empty values among one result's own trials."""
    aligned, metric = rows.round_rows.aligned, rows.question.metric
    for arm, counts in rows.counts.items():
        parts = [part for part in rows.parts if part.arm == arm]
        if empty := sum(part.empty for part in parts):
            yield from _why_empty(rows, arm, empty)
        if counts.errored:
            runs = aligned.runs_of(arm)
            reason = _commonest([run.trials[REASON].filter(run.errored) for run in runs])
            scoring: _Scoring = "excluded" if rows.filling.errors is None else "worst"
            if not any(part.blank_errors for part in parts):
                scoring = "kept"
            yield errored_trials(arm, metric, counts.errored, counts.planned, scoring, reason)
    if len(rows.counts) > 1:
        yield from _lopsided_errors(rows)


def _why_empty(rows: QuestionRows, arm: str, empty: int) -> Iterator[Caveat]:
    """Say which of an arm's empty values are the grader's fault, or lack a price."""
    aligned, metric = rows.round_rows.aligned, rows.question.metric
    scopes = [rows.round_rows.scope(where) for where in rows.wheres]
    trials = pl.concat(run.trials[s.rows(run)[0]] for run in aligned.runs_of(arm) for s in scopes)
    is_empty = pl.any_horizontal(pl.col(rows.metric.columns(metric)).is_null())
    trials = trials.filter(is_empty & (pl.col(STATUS) == OK))
    is_cost = aligned.experiment.is_in_dollars(metric)
    if not is_cost and len(ungraded := trials.filter(UNGRADED)):
        can_regrade = aligned.plan.origin == "run" and bool(aligned.experiment.grade)
        yield grader_failed(arm, len(ungraded), _commonest([ungraded[REASON]]), can_regrade)
        empty -= len(ungraded)
    elif is_cost and (unpriced := len(trials.filter(UNPRICED))):
        yield unpriced_trials(arm, metric, unpriced)
        empty -= unpriced
    if empty > 0:
        yield empty_values(arm, metric, empty)


def _lopsided_errors(rows: QuestionRows) -> Iterator[Caveat]:
    tried = {arm: (c.errored, c.scored + c.errored) for arm, c in rows.counts.items()}
    first, second = tried.values()
    if first[0] + second[0] == 0 or not (first[1] and second[1]):
        return
    is_unpaired = not rows.estimator.is_paired
    p = newcombe(*first, *second).p if is_unpaired else _p_of_errors_by_item(rows)
    if p is not None and p < ALPHA:
        yield uneven_errors(tried, p)


def _p_of_errors_by_item(rows: QuestionRows) -> float | None:
    """Test the error rates by item, so that an item's repeats count as one observation."""

    def shares(arm: str) -> Floats:
        parts = [part for part in rows.parts if part.arm == arm]
        errors = np.concatenate([part.errors for part in parts])
        attempts = np.concatenate([part.attempts for part in parts])
        return np.where(attempts > 0, errors / attempts.clip(min=1), np.nan)

    d = differences(*map(shares, rows.question.arms))
    paired = d[~np.isnan(d)]
    return score_difference(paired, 1.0).p if paired.size else None


def _commonest(columns: list[pl.Series]) -> str | None:
    tally = pl.concat(columns).drop_nulls().value_counts(name="n")
    reasons = tally.sort("n", REASON, descending=[True, False])[REASON]
    return reasons[0] if len(reasons) else None


def _because(reason: str | None) -> str:
    return "" if reason is None else f"; commonest reason: {reason.rstrip('.')}"


@caveat(RuleId.DENOMINATOR, "block", private=["items"])
def missing_rows(arm: str, trials: int, items: Some) -> str:
    return f"{arm} has no row for {counted(trials, 'planned trial')}: {items}."


@caveat(RuleId.DENOMINATOR, "block", private=["items"])
def unplanned_rows(arm: str, items: Some) -> str:
    return f"{arm} has rows for {counted(items.count, 'item')} not in the plan: {items}."


@caveat(RuleId.DENOMINATOR, "block")
def other_total_planned(arm: str, run: int, harness: str, planned: int, rows: int) -> str:
    has = counted(rows, "row")
    return f"{harness} planned {planned:,} trials for run {run} ({arm}), which has {has}."


@caveat(RuleId.DENOMINATOR, "block")
def run_unfinished(arm: str, run: int, harness: str) -> str:
    return f"{harness} says that run {run} ({arm}) did not end."


@caveat(RuleId.DENOMINATOR, public=True)
def uneven_repeats(arm: str, rows: int, items: int) -> str:
    cover = f"{counted(rows, 'row')} of {arm} cover {items:,} items"
    return f"{cover}: an item's repeats are averaged first."


@caveat(RuleId.DENOMINATOR, "block", public=True)
def empty_values(arm: str, metric: str, trials: int) -> str:
    return f"{arm} has no value of {metric} in {counted(trials, 'trial')}."


@caveat(RuleId.ERRORS, "warn", private=["reason"])
def grader_failed(arm: str, trials: int, reason: str | None, can_regrade: bool) -> str:
    why = f" ({reason})" if reason else ""
    remedy = " `bench regrade` grades only those again." if can_regrade else ""
    answers = f"{counted(trials, 'answer')} of {arm}"
    return f"The grader failed on {answers}{why}, so no score is counted there.{remedy}"


@caveat(RuleId.UNMEASURED, "block", public=True)
def unpriced_trials(arm: str, metric: str, trials: int) -> str:
    return (
        f"{arm} used tokens at a {metric} of 0 in {counted(trials, 'trial')}, while other trials "
        "have a price, so those costs are unmeasured. Add its model to your price list."
    )


@caveat(RuleId.SKIPS, "block")
def run_skipped(arm: str, run: int, reason: str | None) -> str:
    return f"Run {run} ({arm}) was skipped" + (f": {reason}" if reason else ", with no reason.")


@caveat(RuleId.SKIPS, "block", public=True)
def skipped_without_reason(arm: str, trials: int) -> str:
    return f"{arm} skipped {counted(trials, 'trial')} with no reason."


@caveat(RuleId.SKIPS, "block", public=True)
def all_skipped(arm: str) -> str:
    return f"Every trial of {arm} was skipped."


@caveat(RuleId.SKIPS, "warn", private=["reason"])
def skipped_by_one_run(arm: str, trials: int, reason: str | None) -> str:
    return f"{arm} skipped {counted(trials, 'trial')} that another run attempted{_because(reason)}."


@caveat(RuleId.SKIPS, private=["items", "reason"])
def skipped_by_all(items: Some, total: int, reason: str | None) -> str:
    share = f"{items.count:,} of {counted(total, 'item')}"
    return f"Every arm skipped {share}, left out of the denominator: {items}{_because(reason)}."


@caveat(RuleId.ERRORS, private=["reason"])
def errored_trials(
    arm: str, metric: str, errored: int, planned: int, scoring: _Scoring, reason: str | None
) -> str:
    fate = {
        "excluded": "are left out",
        "worst": "take the worst score",
        "kept": "keep the scores that they got",
    }[scoring]
    return (
        f"{errored:,} of {counted(planned, 'trial')} of {arm} errored "
        f"({numbers.percent(errored / planned)}%){_because(reason)}. In {metric} they {fate}."
    )


@caveat(RuleId.ERRORS, "block", public=True)
def uneven_errors(errored_of_tried: dict[str, tuple[int, int]], p: float) -> str:
    shares = (f"{n:,} of {of:,} in {arm}" for arm, (n, of) in errored_of_tried.items())
    return (
        f"The arms error at different rates: {' against '.join(shares)} (p {numbers.p_value(p)})."
    )
