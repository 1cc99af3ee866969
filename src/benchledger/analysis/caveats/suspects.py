"""Warns when a result may owe its size to suspect trials, or to an arm that gives one answer.

A suspect trial was cut off at a token limit, has retries in its time, or is of a holdout item that
also occurs in a tuning split. A few of them are normal. So each kind is tested in the same way:
the change is estimated on the suspect items and on the rest, and the two are compared.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from benchledger.analysis.caveats import public
from benchledger.analysis.drafts import Draft
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core import numbers
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted
from benchledger.ledger.round import Run
from benchledger.spec.functions import SECONDS, function_in
from benchledger.stats.estimate import Estimate, Z
from benchledger.trials import flags
from benchledger.trials.columns import ITEM, SAME_ANSWER, TWIN

_WIDENING = 2.576 / Z
"""From 95% to 99%, since a round makes this test for several results and kinds of suspect."""
_ENOUGH = 20
_LEAST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class _Suspicion:
    rule: RuleId
    code: str
    is_suspect: pl.Expr
    finding: str
    remedy: str


_CUT_OFF = _Suspicion(
    RuleId.ERRORS,
    "cut-off-answers",
    flags.WAS_CUT_OFF,
    "An answer was cut off at a token limit",
    "Raise the limit, unless it is part of what you compare.",
)
_RETRIED = _Suspicion(
    RuleId.ERRORS,
    "timed-retries",
    flags.WAS_RETRIED,
    "The time includes retries",
    "Time only the last attempt, or run it again with fewer calls at once.",
)
_TWINS = _Suspicion(
    RuleId.HOLDOUT,
    "holdout-twins",
    pl.col(TWIN).fill_null(False),
    "The holdout has the same inputs as a row outside it",
    "Exclude the duplicates in the dataset's `errata`.",
)


class Suspects:
    """The suspect trials of one round. Results with the same arms share the work."""

    def __init__(self, rows: RoundRows) -> None:
        self._rows, self._experiment = rows, rows.experiment
        self._parts, self._constant = cache(self._split), cache(self._constant_answer)

    def caveats(self, draft: Draft) -> Iterator[Caveat]:
        arms, is_timed, experiment = draft.question.arms, draft.estimator.is_timed, self._experiment
        if not is_timed and draft.question.metric not in experiment.spending_metrics:
            yield from filter(None, map(self._constant, arms))
        if draft.question.is_level or (whole := draft.measured.estimate) is None:
            return
        # benchledger times only the last attempt of a function. Any other time may include all.
        are_functions = all(function_in(experiment.command_of(arm)) for arm in arms)
        has_retries = is_timed and not (are_functions and SECONDS in draft.inputs.columns)
        for suspicion in (_CUT_OFF, _RETRIED, _TWINS) if has_retries else (_CUT_OFF, _TWINS):
            if parts := self._parts(suspicion, arms):
                suspect, rest = (_measure(part, draft) for part in parts)
                yield from _judged(suspicion, draft, whole, suspect, rest)

    def _split(self, suspicion: _Suspicion, arms: tuple[str, ...]) -> list[RoundRows | None]:
        """Split the round into the suspect items and the rest. Empty if nothing is suspect.

        An item is suspect if any of these arms' trials is. A workload is split by trials.
        """
        is_suspect = suspicion.is_suspect
        (column,) = is_suspect.meta.root_names()  # Most runs have no value in it.
        tables = (run.trials for run in self._rows.runs_of(*arms) if run.trials[column].count())
        found = [trials.filter(is_suspect)[ITEM] for trials in tables]
        if not any(map(len, found)):
            return []
        if self._rows.is_paired:
            is_suspect = pl.col(ITEM).is_in(pl.concat(found).implode())
        return [self._part(is_suspect), self._part(~is_suspect)]

    def _part(self, is_kept: pl.Expr) -> RoundRows | None:
        round_, is_paired = self._rows.round, self._rows.is_paired
        items = round_.items.filter(is_kept) if is_paired else round_.items
        if is_paired and len(items) < 2:
            return None
        runs = tuple(Run(run.record, run.trials.filter(is_kept)) for run in round_.runs)
        part = replace(round_, items=items, runs=runs)
        return RoundRows(part, list(self._rows.tags.added.values()))

    def _constant_answer(self, arm: str) -> Caveat | None:
        """Warn of an arm that nearly always gives one answer, unless it is finding a rare class."""
        runs = [r.trials for r in self._rows.runs_of(arm) if r.trials[SAME_ANSWER].any()]
        # A metric of classes, such as F1, gives no credit for always naming the common one.
        if not runs or self._experiment.label_columns:
            return None
        trials, is_usual = pl.concat(runs), pl.col(SAME_ANSWER).fill_null(False)
        name, metric = next(iter(self._experiment.metrics.items()))
        if name in trials and (ends := metric.worst_and_best):
            is_right = pl.col(name) == ends[1]
            if len(trials.filter(~is_usual & is_right)) > len(trials.filter(is_usual & ~is_right)):
                return None
        same, n = len(trials.filter(is_usual)), len(trials)
        text = (
            f"{arm} gave the same answer in {same:,} of {counted(n, 'trial')}, so its score may "
            "only show how often that answer is right. Read its answers."
        )
        return public.warn(RuleId.UNMEASURED, "constant-answer", text, arm=arm, same=same, trials=n)


def _measure(part: RoundRows | None, draft: Draft) -> Measure:
    """Measure a result again on a part of the round, on the result's own scale."""
    if part is None:
        return Measure()
    rows = QuestionRows(part, draft.question, draft.factors)
    rows.estimator = replace(rows.estimator, in_logs=draft.measured.in_logs)
    if rows.measured.estimate or not rows.estimator.is_paired:
        return rows.measured
    # Items can be left and give no estimate, as when they are all of one class or one slice.
    return Measure(n_items=sum(scope.items.size for scope in rows.scopes))


def _judged(
    kind: _Suspicion, draft: Draft, whole: Estimate, suspect: Measure, rest: Measure
) -> Iterator[Caveat]:
    """Warn if the result differs without the suspects, or too few other items are left."""
    unit = "item" if draft.measured.n_trials is None else "trial"
    total, left = (each.n_trials or each.n_items for each in (draft.measured, rest))
    if left >= total:
        return  # The suspects lie in other slices.
    value, low, high = rest.figures()
    figure = numbers.value_with_interval(draft.result.replace(delta=value, low=low, high=high))
    if too_few := value is None or left < max(min(_ENOUGH, total / 2), _LEAST_SHARE * total):
        without = f"That leaves {counted(left, unit)}, too few to judge by"
        without += "." if value is None else f": {figure}."
    elif rest.estimate and _has_moved(whole, suspect.estimate, rest.estimate):
        without = f"Without them it is {figure}."
    else:
        return
    text = f"{kind.finding} in {total - left:,} of {counted(total, unit)}. {without} {kind.remedy}"
    counts = {"suspects": total - left, "total": total, "unit": unit}
    yield public.warn(kind.rule, kind.code, text, **counts, too_few=too_few, value=value)


def _has_moved(whole: Estimate, suspect: Estimate | None, rest: Estimate) -> bool:
    """Tell whether leaving out the suspect trials alters the result by more than chance."""
    shift, reach = abs(rest.value - whole.value), _reach(whole, rest.value)
    if suspect is None or suspect.half_width is None:
        return 0 < reach < shift  # The suspects are too few or too alike for an interval.
    if shift <= reach / Z:
        return False  # Less than a standard error does not matter, however real it is.
    chance = math.hypot(_reach(suspect, rest.value), _reach(rest, suspect.value))
    return abs(suspect.value - rest.value) > _WIDENING * chance


def _reach(estimate: Estimate, towards: float) -> float:
    """Give the interval's half-width on a value's side, or 0 if every item changed alike."""
    return 0.0 if estimate.half_width is None else abs(estimate.reach[towards > estimate.value])
