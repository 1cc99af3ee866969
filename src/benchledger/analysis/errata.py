"""A round as its errata leave it, and what its results would be without them."""

from collections.abc import Mapping, Sequence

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
    """Itself, where no erratum leaves an item out or corrects a tag."""
    errata = [e for e in round_.plan.errata if e.leaves_out or e.tags]
    if not errata:
        return round_
    if (items := _corrected(round_.items, errata)).is_empty():
        raise InputError("The errata leave out every item.", "Correct the dataset's `errata`.")
    runs = (_with_trials(run, _corrected(run.trials, errata)) for run in round_.runs)
    return Round(round_.plan, items, tuple(runs), round_.turns)


def counted_rows(round_: Round, added_tags: Sequence[AddedTag] = ()) -> RoundRows:
    """The rows that the round's results rest on, for whatever else is read off them."""
    aligned = AlignedRound(with_errata(round_))
    return RoundRows(aligned, Tags(aligned, added_tags))


def beside_the_uncorrected(
    plan: Plan, results: Sequence[Result], uncorrected: Sequence[Result]
) -> tuple[Result, ...]:
    by_id = {result.id: result for result in uncorrected}
    return tuple(_beside(plan, result, by_id) for result in results)


def _beside(plan: Plan, result: Result, uncorrected: Mapping[str, Result]) -> Result:
    left_out = sum(erratum.leaves_out for erratum in plan.errata)
    caveats = (
        *result.caveats,
        errata(left_out, len(plan.errata) - left_out, "errata" in plan.post_hoc),
    )
    alternatives = result.alternatives
    other = uncorrected.get(result.id)
    if (
        other
        and other.value is not None
        and (other.value, other.n_items) != (result.value, result.n_items)
    ):
        verdict = other.verdict if other.verdict != result.verdict else None
        caveats = (*caveats, without_errata(other, other.value, verdict))
        without = Alternative(
            name="without-errata", value=other.value, low=other.low, high=other.high
        )
        alternatives = (*alternatives, without)
    return result.model_copy(update={"caveats": caveats, "alternatives": alternatives})


@caveat(RuleId.DENOMINATOR, public=True)
def errata(left_out: int, corrected: int, post_hoc: bool) -> str:
    counts = {"leave out": left_out, "correct": corrected}
    deeds = (f"{deed} {numbers.counted(n, 'item')}" for deed, n in counts.items() if n)
    return f"Errata{', written post hoc,' if post_hoc else ''} {' and '.join(deeds)}."


@caveat(RuleId.DENOMINATOR, public=True)
def without_errata(uncorrected: Result, value: float, other_verdict: str | None) -> str:
    verdict = f", {other_verdict}" if other_verdict else ""
    return f"Without the errata it is {numbers.value_with_interval(uncorrected)}{verdict}."


def _corrected(table: pl.DataFrame, errata: Sequence[Erratum]) -> pl.DataFrame:
    table = table.filter(~pl.col(ITEM).is_in([e.item for e in errata if e.leaves_out]))
    return table.with_columns(
        pl.col(ITEM)
        .replace_strict({e.item: e.tags[tag] for e in errata if tag in e.tags}, default=pl.col(tag))
        .alias(tag)
        for tag in sorted({tag for erratum in errata for tag in erratum.tags} & {*table.columns})
    )


def _with_trials(run: Run, trials: pl.DataFrame) -> Run:
    """The harness's own totals are of the rows that it wrote."""
    facts, dropped = run.record.harness, run.trials.height - trials.height
    if not dropped:
        return Run(run.record, trials)
    planned = facts.planned_trials and facts.planned_trials - dropped
    facts = facts.model_copy(update={"planned_trials": planned, "headlines": ()})
    return Run(run.record.model_copy(update={"harness": facts}), trials)
