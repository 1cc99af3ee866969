"""Caveats on trials that are not fresh attempts: cached, copied, or retried after failing."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from benchledger.analysis.aligned import AlignedRound, RunRows
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats import ALPHA
from benchledger.trials.columns import CACHED


def freshness_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    for arm in arms:
        runs = aligned.runs_of(arm)
        if cached := sum(int(run.trials[CACHED].sum()) for run in runs):
            yield cached_answers(arm, cached)
        if retried := _retried_failures(aligned, runs):
            yield retried_failures(arm, retried)
        for earlier, later in combinations(runs, 2):
            ours, first = later.record, earlier.record
            has_bytes = ours.shares_bytes_with(first) and later.trials.equals(earlier.trials)
            if has_bytes or ours.same_rows_as == first.position:
                yield identical_runs(arm, (first.position, ours.position), has_bytes)
        if any(run.record.indistinct_repeats for run in runs):
            yield identical_repeats(arm)
    copies = [(a, b) for a, b in aligned.copies if {a.arm, b.arm} <= set(arms)]
    for first, second in copies:
        name, other = (run.sources[0].name if run.sources else "A table" for run in (first, second))
        yield file_given_twice(
            (name, other), (first.position, second.position), (first.arm, second.arm)
        )
    if len(arms) > 1 and _are_identical(
        aligned, aligned.runs_of(arms[0]), aligned.runs_of(arms[1])
    ):
        yield identical_arms(arms)


def _retried_failures(aligned: AlignedRound, runs: list[RunRows]) -> int:
    """Count the items with extra attempts, if all had failed and chance cannot explain that."""
    name, metric = next(iter(aligned.experiment.metrics.items()))
    ends = metric.worst_and_best
    if (
        ends is None
        or name not in aligned.experiment.number_columns
        or aligned.workloads
        or not runs
    ):
        return 0
    if all(run.is_regular and not np.isnan(run.values(name)).any() for run in runs):
        return 0
    items = np.concatenate([run.item for run in runs])
    scores = np.concatenate([run.values(name) for run in runs])
    # A retry after an error that left no score is not a second chance.
    items, scores = items[~np.isnan(scores)], scores[~np.isnan(scores)]
    attempts = np.bincount(items, minlength=aligned.size)
    if not items.size or (fewest := attempts[attempts > 0].min()) == attempts.max():
        return 0
    order = np.argsort(items, kind="stable")
    items, scores = items[order], scores[order]
    early = np.arange(items.size) - (attempts.cumsum() - attempts)[items] < fewest
    failed = np.bincount(items[early & (scores != ends[1])], minlength=aligned.size) > 0
    retried = attempts > fewest
    failures, tried, count = int(failed.sum()), int((attempts > 0).sum()), int(retried.sum())
    if not failed[retried].all():
        return 0
    by_chance = np.prod((failures - np.arange(count)) / (tried - np.arange(count)))
    return count if by_chance < ALPHA else 0


def _are_identical(aligned: AlignedRound, first: list[RunRows], second: list[RunRows]) -> bool:
    if not first or not second or not np.array_equal(first[0].item, second[0].item):
        return False
    pairs = [
        (first[0].values(name), second[0].values(name))
        for name in aligned.experiment.number_columns
    ]
    labels = aligned.experiment.label_columns
    if not all(first[0].trials[name].equals(second[0].trials[name]) for name in labels):
        return False
    is_measured = bool(labels) or any(not np.isnan(values).all() for values, _ in pairs)
    return is_measured and all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


@caveat(RuleId.FRESH, "block", public=True)
def cached_answers(arm: str, trials: int) -> str:
    return f"{counted(trials, 'trial')} of {arm} replayed a cached answer."


@caveat(RuleId.FRESH, "block", public=True)
def retried_failures(arm: str, items: int) -> str:
    return f"{arm} had more attempts at {counted(items, 'item')}, all failures."


@caveat(RuleId.FRESH, "warn", public=True)
def identical_runs(arm: str, runs: tuple[int, int], same_bytes: bool) -> str:
    return (
        f"Runs {runs[0]} and {runs[1]} ({arm}) are files with the same "
        f"{'bytes' if same_bytes else 'rows'}: a deterministic rerun cannot be told from a copy."
    )


@caveat(RuleId.FRESH, "warn", public=True)
def identical_repeats(arm: str) -> str:
    return (
        f"The rows of each item of {arm} are equal in every column: deterministic repeats "
        "cannot be told from rows written twice. Number real ones in a column `repeat`."
    )


@caveat(RuleId.FRESH, "block")
def file_given_twice(files: tuple[str, str], runs: tuple[int, int], arms: tuple[str, str]) -> str:
    name, other = files
    file = name if name == other else f"{name}, of which {other} is a copy,"
    return (
        f"{file} was given as both run {runs[0]} ({arms[0]}) "
        f"and run {runs[1]} ({arms[1]}), and one file is one run."
    )


@caveat(RuleId.FRESH, "warn", public=True)
def identical_arms(arms: Sequence[str]) -> str:
    return f"{arms[0]} and {arms[1]} are identical on every value: did the change apply?"
