"""Applies errata to a round's rows, and shows its results without errata or later revisions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from benchledger.analysis.caveats import public, with_caveats
from benchledger.analysis.rows import RoundRows
from benchledger.core import numbers
from benchledger.core.errors import InputError
from benchledger.core.result import Alternative, Result
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted
from benchledger.ledger.records import AddedTag, Analysis
from benchledger.ledger.round import Round, Run
from benchledger.plans.plan import Erratum
from benchledger.trials.columns import ITEM


def _with_errata(round_: Round) -> Round:
    """Drop the excluded items and correct the tags. Return the same object if there are none."""
    errata = [e for e in round_.plan.errata if e.leaves_out or e.tags]
    if not errata:
        return round_
    if (items := _corrected(round_.items, errata)).is_empty():
        remedy = "Correct the dataset's `errata`."
        raise InputError("The errata leave out every item.", remedy, code="errata-exclude-all")
    runs = (_corrected_run(run, errata) for run in round_.runs)
    return Round(round_.plan, items, tuple(runs), round_.turns)


def counted_rows(round_: Round, added_tags: Sequence[AddedTag] = ()) -> RoundRows:
    """Give the round's rows with its errata applied, as its results count them."""
    return RoundRows(_with_errata(round_), added_tags)


def analysed(round_: Round, analyse: Callable[[Round], Analysis]) -> Analysis:
    """Analyse a round with its errata applied, and note each value if excluded items are counted.

    That is the figure without the errata only if no answer was given or graded under a correction.
    """
    errata, whole = round_.plan.errata, analyse(round_)
    if not errata:
        return whole
    kept = _with_errata(round_)
    analysis = whole if kept is round_ else analyse(kept)
    left_out = sum(erratum.leaves_out for erratum in errata)
    corrected = len(errata) - left_out
    counts = {"leave out": left_out, "correct": corrected}
    deeds = " and ".join(f"{deed} {counted(n, 'item')}" for deed, n in counts.items() if n)
    text = f"Errata {deeds}."
    said = public.note(RuleId.DENOMINATOR, "errata", text, left_out=left_out, corrected=corrected)
    noted = (with_caveats(result, said) for result in analysis.results)
    results = beside(noted, whole.results, is_uncorrected=not any(e.corrected for e in errata))
    return analysis.replace(results=results, item_set=whole.item_set)


def beside(
    results: Iterable[Result], others: Sequence[Result], *, is_uncorrected: bool
) -> tuple[Result, ...]:
    """Add to each result its value in `others`, which were computed with the excluded items."""
    by_id = {other.id: other for other in others}

    def with_figure(result: Result) -> Result:
        kept = tuple(each for each in result.caveats if each.code != "with-excluded-items")
        result, other = result.replace(caveats=kept), by_id.get(result.id, result)
        value = other.value
        if value is None or (value, other.n_items) == (result.value, result.n_items):
            return result
        verdict = other.verdict if other.verdict != result.verdict else None
        figure = numbers.value_with_interval(other) + (f", {verdict}" if verdict else "")
        note = partial(public.note, RuleId.DENOMINATOR, value=value, other_verdict=verdict)
        if not is_uncorrected:
            text = f"With the excluded items counted and the corrections kept, it is {figure}."
            return with_caveats(result, note("with-excluded-items", text))
        plain = Alternative(name="without-errata", value=value, low=other.low, high=other.high)
        said = note("without-errata", f"Without the errata it is {figure}.")
        return with_caveats(result, said, alternatives=(*result.alternatives, plain))

    return tuple(map(with_figure, results))


def _corrected(table: pl.DataFrame, errata: Sequence[Erratum]) -> pl.DataFrame:
    table = table.filter(~pl.col(ITEM).is_in([e.item for e in errata if e.leaves_out]))
    return table.with_columns(
        pl.col(ITEM)
        .replace_strict({e.item: e.tags[tag] for e in errata if tag in e.tags}, default=pl.col(tag))
        .alias(tag)
        for tag in sorted({tag for erratum in errata for tag in erratum.tags} & {*table.columns})
    )


def _corrected_run(run: Run, errata: Sequence[Erratum]) -> Run:
    """Correct a run's trials, and adjust the harness's own totals for the rows that are gone."""
    facts, trials = run.record.harness, _corrected(run.trials, errata)
    if dropped := run.trials.height - trials.height:
        planned = facts.planned_trials and facts.planned_trials - dropped
        facts = facts.replace(planned_trials=planned, headlines=())
    return Run(run.record.replace(harness=facts), trials)


def beside_first_answers(
    round_: Round, results: Sequence[Result], analyse: Callable[[Round], Analysis]
) -> tuple[Result, ...]:
    """Add each result's value before items were corrected or removed. Block on a new verdict.

    An arm that was added after such a change has only today's items, and so no earlier figure.
    """
    revised = {
        run.record.arm: frozenset(str(row[ITEM]) for row in run.record.set_aside)
        for run in reversed(round_.runs)
    }
    earlier = {
        items: {r.id: r for r in analysed(_with_first_answers(round_, items), analyse).results}
        for items in set(revised.values())
        if items
    }

    def compared(result: Result) -> Result:
        items = revised[result.arm]
        if (other := earlier.get(items, {}).get(result.id)) is None:
            return result
        depends, n = (other.verdict, other.held) != (result.verdict, result.held), len(items)
        verdict = f", {other.verdict}" if other.verdict and depends else ""
        text = (
            f"{counted(n, 'item')} {'was' if n == 1 else 'were'} corrected or removed post "
            f"hoc. With the original answers it is {numbers.value_with_interval(other)}{verdict}."
        )
        text += " Restore them, or record a new round." if depends else ""
        make = public.block if depends else public.warn
        said = make(RuleId.DENOMINATOR, "items-revised", text, items=n, value=other.value)
        return with_caveats(result, said)

    return tuple(map(compared, results))


def _with_first_answers(round_: Round, items: frozenset[str]) -> Round:
    def restored(run: Run) -> Run:
        rows = [row for row in run.record.set_aside if row[ITEM] in items]
        first = pl.DataFrame(rows, schema=run.trials.schema, strict=False)
        others = run.trials.join(first, on=ITEM, how="anti")
        return Run(run.record, pl.concat([others, first]).sort(ITEM, maintain_order=True))

    runs = tuple(map(restored, round_.runs))
    known = [name for name in round_.items.columns if name in runs[0].trials.columns]
    gone = pl.concat(run.trials.select(known) for run in runs).filter(pl.col(ITEM).is_in([*items]))
    gone = gone.join(round_.items, on=ITEM, how="anti").unique(ITEM, maintain_order=True)
    every = pl.concat([round_.items, gone], how="diagonal").sort(ITEM)
    return replace(round_, items=every, runs=runs)
