"""Ranks three or more arms. Every pair is tested, and only each arm's ranks are kept."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from benchledger.analysis.caveats import public
from benchledger.analysis.conclusions import clears_floor, excludes_zero
from benchledger.analysis.drafts import Draft
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.pooling import across_sittings
from benchledger.analysis.ranking import FEWEST_ARMS
from benchledger.analysis.scores import ArmScores, Filling
from benchledger.core.notices import some
from benchledger.core.result import Rank
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted
from benchledger.spec.experiment import Experiment
from benchledger.stats import timing
from benchledger.stats.estimate import t_critical
from benchledger.stats.noise import Noise
from benchledger.stats.rank_sets import rank_sets
from benchledger.trials.columns import ITEM


def rank_arms(drafts: Sequence[Draft], experiment: Experiment) -> None:
    """Set `rank` on the levels of each metric, or of each metric and workload."""
    if len(experiment.arms) < FEWEST_ARMS:
        return
    boards: dict[tuple[str, str | None], list[Draft]] = {}
    for draft in drafts:
        question = draft.question
        is_overall = question.where.keys() <= {ITEM} and not question.between
        if is_overall and question.standing != "exploratory" and draft.metric.direction:
            boards.setdefault((question.metric, question.where.get(ITEM)), []).append(draft)
    for board in boards.values():
        levels = {draft.question.arm: draft for draft in board if draft.question.is_level}
        if levels.keys() != experiment.arms.keys() or any(draft.is_invalid for draft in board):
            continue
        control, arms = experiment.control, experiment.arms
        changes = {d.question.arm: d.measured for d in board if d.question.baseline == control}
        ranked = [a for a in levels if arms[a].role != "reference" and levels[a].measured.estimate]
        if len(ranked) > 1:
            _rank([_Contender(levels[arm], levels[control], changes.get(arm)) for arm in ranked])


class _Contender:
    """An arm that is ranked. `control` is the baseline's level."""

    def __init__(self, level: Draft, control: Draft, from_control: Measure | None) -> None:
        self.level, self.control, self.from_control = level, control, from_control
        value = float(f"{level.measured.arm_value:.12g}")
        self.merit = value if level.metric.direction == "higher" else -value
        """The level, signed so that more is better, and rounded so that equal levels tie."""
        part, ends, errors = level.parts[0], level.metric.worst_and_best, level.filling.errors
        self.scores = self.worst = self.best = level.scores(part.arm)
        """`worst` and `best` give every left-out trial the worst score, or the best."""
        if ends and (part.other_gaps or (part.blank_errors and errors is None)):
            fillings = (Filling.of_all(end, errors) for end in ends)
            self.worst, self.best = (level.scores(part.arm, filling) for filling in fillings)
        self.control_runs = len(control.aligned.runs_of(control.question.arm))
        self.noise, baseline = level.measured.noise, control.measured.noise
        if len(self.scores.runs) < 2 and baseline.basis == "runs":
            # An arm that ran once is taken to be as noisy as the baseline.
            floor = max(self.noise.floor or 0.0, baseline.floor or 0.0)
            self.noise = Noise(floor, baseline.run_variance * self.control_runs, "runs")


def _rank(contenders: list[_Contender]) -> None:
    attempted = np.array([contender.level.parts[0].attempts > 0 for contender in contenders])
    unattempted = zip(contenders, (attempted.any(axis=0) & ~attempted).sum(axis=1), strict=True)
    if lacking := {contender.level.question.arm: int(n) for contender, n in unattempted if n}:
        arms = some(f"{arm} lacks {counted(items, 'item')}" for arm, items in lacking.items())
        metric = contenders[0].level.question.metric
        text = f"The arms are not ranked on {metric}, since their items differ: {arms}."
        said = public.note(RuleId.DENOMINATOR, "not-ranked", text, metric=metric, lacking=lacking)
        for contender in contenders:
            contender.level.add(said)
        return
    contenders.sort(key=lambda contender: -contender.merit)
    leads = {
        (i, j): _p_of_lead(ahead, behind)
        for (i, ahead), (j, behind) in combinations(enumerate(contenders), 2)
        if ahead.merit > behind.merit
    }
    if top_up := contenders[0].level.aligned.plan.top_up:
        leads = {pair: p * (top_up.additions + 1) for pair, p in leads.items()}
    for contender, (best, worst) in zip(contenders, rank_sets(len(contenders), leads), strict=True):
        rank = 1 + sum(other.merit > contender.merit for other in contenders)
        contender.level.record(rank=Rank(rank=rank, best=best, worst=worst, of=len(contenders)))


def _p_of_lead(ahead: _Contender, behind: _Contender) -> float:
    """Give the p of a lead, or 1 if it fails a verdict's tests or with gaps scored at worst."""
    p = _p_of(ahead, behind, ahead.scores, behind.scores)
    if ahead.worst is ahead.scores and behind.best is behind.scores:
        return p
    return max(p, _p_of(ahead, behind, ahead.worst, behind.best))


def _p_of(ahead: _Contender, behind: _Contender, own: ArmScores, other: ArmScores) -> float:
    # Combining the two arms' own noise saves going through the runs for every pair.
    floor = math.sqrt(((ahead.noise.floor or 0.0) ** 2 + (behind.noise.floor or 0.0) ** 2) / 2)
    noise = Noise(floor, ahead.noise.run_variance + behind.noise.run_variance, "runs")
    level = ahead.level
    measure = _with_run_shift(level.estimator.across_batches(other, own, noise), ahead)
    if level.aligned.plan.top_up:
        control = ahead.control.scores(ahead.control.question.arm)
        drift = partial(level.estimator.difference, noise=noise)
        measure = across_sittings(measure, drift, control, other, own)
    estimate = measure.after_checks(level.aligned.round.stop).estimate
    if estimate is None or measure.doubt or not (excludes_zero(measure) and clears_floor(measure)):
        return 1.0
    p = estimate.p if level.criteria.is_gain(estimate.value) else None
    return 1.0 if p is None else p


def _with_run_shift(measure: Measure, contender: _Contender) -> Measure:
    """Widen the difference of two arms that each ran once by how far the baseline's runs moved."""
    known, degrees = contender.from_control, contender.control_runs - 1
    if measure.noise.floor is not None or measure.estimate is None or known is None:
        return measure
    if not known.noise.floor or known.in_logs != measure.in_logs or degrees < 1:
        return measure
    floor = known.noise.floor
    shift = timing.RunShift(floor, t_critical(degrees) * floor, degrees)
    return replace(measure, estimate=timing.widen(measure.estimate, shift), noise=known.noise)
