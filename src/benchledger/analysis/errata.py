"""Applies errata to a round's rows, and shows what its results would be without them."""

from collections.abc import Iterable, Sequence

import polars as pl

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.rows import RoundRows
from benchledger.core import numbers
from benchledger.core.errors import InputError
from benchledger.core.notices import caveat
from benchledger.core.result import Alternative, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.records import AddedTag
from benchledger.ledger.round import Round, Run
from benchledger.plans.plan import Erratum, Plan
from benchledger.trials.columns import ITEM


def with_errata(round_: Round) -> Round:
    """Drop the excluded items and correct the tags. Return the same object if there are none."""
    errata = [e for e in round_.plan.errata if e.leaves_out or e.tags]
    if not errata:
        return round_
    if (items := _corrected(round_.items, errata)).is_empty():
        raise InputError(
            "The errata leave out every item.",
            "Correct the dataset's `errata`.",
            code="errata-exclude-all",
        )
    runs = (_with_trials(run, _corrected(run.trials, errata)) for run in round_.runs)
    return Round(round_.plan, items, tuple(runs), round_.turns)


def counted_rows(round_: Round, added_tags: Sequence[AddedTag] = ()) -> RoundRows:
    """Give the round's rows with its errata applied, as its results count them."""
    aligned = AlignedRound(with_errata(round_))
    return RoundRows(aligned, Tags(aligned, added_tags))


def beside_the_uncorrected(
    plan: Plan, results: Sequence[Result], with_all_items: Sequence[Result]
) -> tuple[Result, ...]:
    """Say on each result what the errata do, and give its figure with the excluded items in.

    That is the figure without the errata only if no answer was given or graded under a correction.
    """
    left_out = sum(erratum.leaves_out for erratum in plan.errata)
    said = errata(left_out, len(plan.errata) - left_out, "errata" in plan.post_hoc)
    noted = (result.model_copy(update={"caveats": (*result.caveats, said)}) for result in results)
    return _beside(
        noted, with_all_items, is_uncorrected=not any(each.corrected for each in plan.errata)
    )


def beside_the_original(
    results: Iterable[Result], original: Sequence[Result]
) -> tuple[Result, ...]:
    """Give the figures of a round that graded the same answers before there were any errata."""
    return _beside(map(_without_partial_figure, results), original, is_uncorrected=True)


def _without_partial_figure(result: Result) -> Result:
    caveats = tuple(each for each in result.caveats if each.code != with_excluded_items.code)
    return result.model_copy(update={"caveats": caveats})


def _beside(
    results: Iterable[Result], others: Sequence[Result], *, is_uncorrected: bool
) -> tuple[Result, ...]:
    by_id = {other.id: other for other in others}

    def beside(result: Result) -> Result:
        other = by_id.get(result.id, result)
        if other.value is None or (other.value, other.n_items) == (result.value, result.n_items):
            return result
        verdict = other.verdict if other.verdict != result.verdict else None
        kind, alternatives = with_excluded_items, result.alternatives
        if is_uncorrected:
            figure = Alternative(
                name="without-errata", value=other.value, low=other.low, high=other.high
            )
            kind, alternatives = without_errata, (*alternatives, figure)
        caveats = (*result.caveats, kind(other, other.value, verdict))
        return result.model_copy(update={"caveats": caveats, "alternatives": alternatives})

    return tuple(map(beside, results))


@caveat(RuleId.DENOMINATOR, public=True)
def errata(left_out: int, corrected: int, post_hoc: bool) -> str:
    counts = {"leave out": left_out, "correct": corrected}
    deeds = (f"{deed} {numbers.counted(n, 'item')}" for deed, n in counts.items() if n)
    return f"Errata{', written post hoc,' if post_hoc else ''} {' and '.join(deeds)}."


@caveat(RuleId.DENOMINATOR, public=True)
def without_errata(other: Result, value: float, other_verdict: str | None) -> str:
    verdict = f", {other_verdict}" if other_verdict else ""
    return f"Without the errata it is {numbers.value_with_interval(other)}{verdict}."


@caveat(RuleId.DENOMINATOR, public=True)
def with_excluded_items(other: Result, value: float, other_verdict: str | None) -> str:
    figure = numbers.value_with_interval(other) + (f", {other_verdict}" if other_verdict else "")
    return f"With the excluded items counted and the corrections kept, it is {figure}."


def _corrected(table: pl.DataFrame, errata: Sequence[Erratum]) -> pl.DataFrame:
    table = table.filter(~pl.col(ITEM).is_in([e.item for e in errata if e.leaves_out]))
    return table.with_columns(
        pl.col(ITEM)
        .replace_strict({e.item: e.tags[tag] for e in errata if tag in e.tags}, default=pl.col(tag))
        .alias(tag)
        for tag in sorted({tag for erratum in errata for tag in erratum.tags} & {*table.columns})
    )


def _with_trials(run: Run, trials: pl.DataFrame) -> Run:
    """Replace a run's trials, and adjust the harness's own totals for the rows that are gone."""
    facts, dropped = run.record.harness, run.trials.height - trials.height
    if not dropped:
        return Run(run.record, trials)
    planned = facts.planned_trials and facts.planned_trials - dropped
    facts = facts.model_copy(update={"planned_trials": planned, "headlines": ()})
    return Run(run.record.model_copy(update={"harness": facts}), trials)
