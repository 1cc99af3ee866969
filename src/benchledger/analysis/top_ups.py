"""Adds to a top-up's results the caveats on the rounds, sittings and items that it grew from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from benchledger.analysis.caveats import public, with_caveats
from benchledger.analysis.conclusions import clears_floor
from benchledger.analysis.drafts import Draft
from benchledger.core import numbers
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.records import Analysis
from benchledger.ledger.round import Round, Run
from benchledger.stats import ALPHA
from benchledger.trials.columns import ITEM


def note_earlier_looks(drafts: Sequence[Draft], round_: Round) -> None:
    """List earlier rounds and tries beside the results, and sittings beside the main metric's."""
    found, of_sittings = [], []
    if n := round_.plan.tries:
        text = f"These items were explored beforehand in {n} {'try' if n == 1 else 'tries'}."
        found.append(public.note(RuleId.SIBLINGS, "after-tries", text, tries=n))
    if top_up := round_.plan.top_up:
        text = f"This top-up grew from {', '.join(top_up.rounds)}."
        found.append(public.note(RuleId.SIBLINGS, "grew-from", text, rounds=top_up.rounds))
        levels = (d for d in drafts if d.is_main and d.question.is_leading and d.question.is_level)
        control = next(d for d in levels if d.question.arm == round_.experiment.control)
        of_sittings = list(_about_sittings(control))
    for draft in drafts:
        draft.add(*found, *(of_sittings if draft.is_main and draft.question.is_leading else ()))


def _about_sittings(level: Draft) -> Iterator[Caveat]:
    """Give the baseline's level in each sitting, and warn if it drifted between them."""
    control, aligned, scores = level.question.arm, level.aligned, level.scores(level.question.arm)
    if len(scores.sources) < 2:
        return
    each, told, dated = [], [], []
    for source in scores.sources:
        runs = [run.record for run in aligned.round.runs if aligned.source_of(run.record) == source]
        date = next((f"{run.started:%Y-%m-%d}" for run in runs if run.started), None)
        arms = list(dict.fromkeys(run.arm for run in runs if run.arm != control))
        value = level.estimator.level(scores.of_source(source)).arm_value
        written = numbers.level(level.numbers.replace(low=None, high=None), value)
        each.append({"date": date, "arms": arms, "baseline_level": value})
        told.append(f"{', '.join(arms) or control} on {date}, when {control} scored {written}")
        dated.append(f"{written} on {date}")
    text = f"Each arm is compared with the baseline of its own sitting: {'; '.join(told)}."
    yield public.note(RuleId.SAME_ROUND, "sittings", text, baseline=control, each=each)
    first, *later = map(scores.of_source, scores.sources)
    for n, other in enumerate(later, 1):
        moved = level.estimator.difference(first, other)
        p = moved.estimate.p if moved.estimate else None
        if p is not None and p < ALPHA / len(later) and clears_floor(moved):
            text = (
                f"{control} drifted between sittings, from {dated[0]} to {dated[n]}. Compare the "
                "arms by their differences from it, and not by their levels."
            )
            fields = {"baseline": control, "first": each[0], "later": each[n]}
            yield public.warn(RuleId.DRIFT, "drift-between-sittings", text, **fields)


def beside_the_first_answers(
    round_: Round, results: Sequence[Result], analyse: Callable[[Round], Analysis]
) -> tuple[Result, ...]:
    """Add each result as it would be had no item been corrected or removed, and block on a change.

    An arm that was added after such a change has only today's items, and so no earlier figure.
    """
    revised = {
        run.record.arm: frozenset(str(row[ITEM]) for row in run.record.set_aside)
        for run in reversed(round_.runs)
    }
    earlier = {
        items: {r.id: r for r in analyse(_with_first_answers(round_, items)).results}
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
            f"{numbers.counted(n, 'item')} {'was' if n == 1 else 'were'} corrected or removed post "
            f"hoc. With the first answers it is {numbers.value_with_interval(other)}{verdict}."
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
