"""What the results of a top-up say about the rounds, sittings and items that it grew from."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from benchledger.analysis.conclusions import clears_floor
from benchledger.analysis.drafts import DraftResult
from benchledger.core import numbers
from benchledger.core.notices import caveat
from benchledger.core.record import Record
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.round import Round, Run
from benchledger.stats import ALPHA
from benchledger.trials.columns import ITEM


class _Sitting(Record):
    date: str | None
    arms: list[str]
    baseline_level: float | None
    written: str
    """The baseline's level, as its result writes it."""


@caveat(RuleId.SIBLINGS, public=True)
def grew_from(rounds: Sequence[str]) -> str:
    return f"This top-up grew from {', '.join(rounds)}."


@caveat(RuleId.SAME_ROUND, public=True)
def sittings(baseline: str, each: list[_Sitting]) -> str:
    told = (
        f"{', '.join(s.arms) or baseline} on {s.date}, when {baseline} scored {s.written}"
        for s in each
    )
    return f"Each arm is compared with the baseline of its own sitting: {'; '.join(told)}."


@caveat(RuleId.DRIFT, "warn", public=True)
def drift_between_sittings(baseline: str, first: _Sitting, later: _Sitting) -> str:
    return (
        f"{baseline} drifted between sittings, from {first.written} on {first.date} to "
        f"{later.written} on {later.date}. Compare the arms by their differences from it, and not "
        "by their levels."
    )


@caveat(RuleId.DENOMINATOR, public=True)
def items_revised(items: int, earlier: Result, value: float | None, changes_verdict: bool) -> str:
    verdict = f", {earlier.verdict}" if earlier.verdict and changes_verdict else ""
    remedy = " Restore them, or record a new round." if changes_verdict else ""
    return (
        f"{numbers.counted(items, 'item')} {'was' if items == 1 else 'were'} corrected or removed "
        f"post hoc. With the first answers it is {numbers.value_with_interval(earlier)}{verdict}."
        f"{remedy}"
    )


@caveat(RuleId.SIBLINGS, public=True)
def after_tries(tries: int) -> str:
    return f"These items were explored beforehand in {tries} {'try' if tries == 1 else 'tries'}."


def note_earlier_looks(drafts: Sequence[DraftResult], round_: Round) -> None:
    """List earlier rounds and tries beside the results, and sittings beside the main metric's."""
    for draft in drafts if round_.plan.tries else ():
        draft.caveats.append(after_tries(round_.plan.tries))
    if round_.plan.top_up is None:
        return
    main, control = next(iter(round_.experiment.metrics)), round_.experiment.control
    own = [d for d in drafts if d.question.is_leading and d.question.metric == main]
    level = next(d for d in own if d.question.is_level and d.question.arm == control)
    found = list(_about_sittings(level, round_))
    for draft in drafts:
        draft.caveats.append(grew_from(round_.plan.top_up.rounds))
    for draft in own:
        draft.caveats += found


def _about_sittings(level: DraftResult, round_: Round) -> Iterator[Caveat]:
    control, estimator = level.question.arm, level.rows.estimator
    scores = level.rows.scores(control)
    plain = level.numbers.model_copy(update={"low": None, "high": None})

    def described(source: int) -> _Sitting:
        schedule = round_.plan.schedule
        runs = [r.record for r in round_.runs if schedule[r.record.position - 1].source == source]
        value = estimator.level(scores.of_source(source)).arm_value
        return _Sitting(
            date=next((f"{run.started:%Y-%m-%d}" for run in runs if run.started), None),
            arms=list(dict.fromkeys(run.arm for run in runs if run.arm != control)),
            baseline_level=value,
            written=numbers.level(plain, value),
        )

    if len(scores.sources) < 2:
        return
    each = list(map(described, scores.sources))
    yield sittings(control, each)
    first, *later = map(scores.of_source, scores.sources)
    for other, sitting in zip(later, each[1:], strict=True):
        moved = estimator.difference(first, other)
        p = moved.estimate.p if moved.estimate else None
        if (math.inf if p is None else p) < ALPHA / len(later) and clears_floor(moved):
            yield drift_between_sittings(control, each[0], sitting)


def beside_the_first_answers(
    round_: Round, results: Sequence[Result], analyse: Callable[[Round], Sequence[Result]]
) -> tuple[Result, ...]:
    """Add each result as it would be had no item been corrected or removed, and block on a change.

    An arm that was added after such a change has only today's items, and so no earlier figure.
    """
    revised = {
        run.record.arm: frozenset(str(row[ITEM]) for row in run.record.set_aside)
        for run in reversed(round_.runs)
    }
    earlier = {
        items: {result.id: result for result in analyse(_with_first_answers(round_, items))}
        for items in set(revised.values())
        if items
    }

    def compared(result: Result) -> Result:
        items = revised[result.arm]
        if (other := earlier.get(items, {}).get(result.id)) is None:
            return result
        depends = (other.verdict, other.held) != (result.verdict, result.held)
        found = items_revised(len(items), other, other.value, depends).at(
            "block" if depends else "warn"
        )
        return result.model_copy(update={"caveats": (*result.caveats, found)})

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
    return replace(
        round_, items=pl.concat([round_.items, gone], how="diagonal").sort(ITEM), runs=runs
    )
