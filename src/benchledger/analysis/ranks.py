"""Ranks three or more arms. Every pair is tested, and only each arm's ranks are kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from benchledger.analysis.conclusions import clears_floor, excludes_zero
from benchledger.analysis.drafts import DraftResult
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.ranking import FEWEST_ARMS
from benchledger.analysis.scores import ArmScores, Filling
from benchledger.analysis.sittings import across_sittings
from benchledger.core.notices import caveat, some
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat, Rank
from benchledger.core.rule_ids import RuleId
from benchledger.spec.experiment import Experiment
from benchledger.stats import timing
from benchledger.stats.distributions import t_critical
from benchledger.stats.noise import Noise
from benchledger.stats.rank_sets import rank_sets
from benchledger.trials.columns import ITEM


def rank_arms(drafts: Sequence[DraftResult], experiment: Experiment) -> None:
    """Sets `rank` on the levels of each metric, or of each metric and workload."""
    if len(experiment.arms) < FEWEST_ARMS:
        return
    boards: dict[tuple[str, str | None], list[DraftResult]] = {}
    for draft in drafts:
        question = draft.question
        is_overall = question.where.keys() <= {ITEM} and not question.between
        if is_overall and question.standing != "exploratory" and draft.rows.metric.direction:
            boards.setdefault((question.metric, question.where.get(ITEM)), []).append(draft)
    for board in boards.values():
        levels = {draft.question.arm: draft for draft in board if draft.question.is_level}
        is_whole = levels.keys() == experiment.arms.keys()
        if is_whole and not any(draft.is_invalid for draft in board):
            from_control = {
                draft.question.arm: draft.measure
                for draft in board
                if draft.question.baseline == experiment.control
            }
            control = levels[experiment.control]
            _rank(
                [
                    _Contender(level, control, from_control.get(arm))
                    for arm, level in levels.items()
                    if experiment.arms[arm].role != "reference" and level.measure.estimate
                ]
            )


@dataclass(frozen=True)
class _Contender:
    level: DraftResult
    control: DraftResult
    """The baseline's level. An arm that ran once is taken to be as noisy as the baseline."""
    from_control: Measure | None

    @cached_property
    def merit(self) -> float:
        """The level, signed so that more is better, and without the rounding that breaks a tie."""
        value = float(f"{self.level.measure.arm_value:.12g}")
        return value if self.level.criteria.higher_is_better else -value

    @cached_property
    def scores(self) -> ArmScores:
        return self.level.rows.scores(self.level.question.arm)

    @cached_property
    def at_worst_and_best(self) -> tuple[ArmScores, ArmScores]:
        """The scores with every left-out trial at its worst, and with every one at its best."""
        rows = self.level.rows
        ends, as_declared, part = rows.metric.worst_and_best, rows.filling.errors, rows.parts[0]
        if not ends or not (part.other_gaps or (part.blank_errors and as_declared is None)):
            return self.scores, self.scores
        worst, best = (
            rows.scores(part.arm, Filling(end if as_declared is None else as_declared, end))
            for end in ends
        )
        return worst, best

    @cached_property
    def noise(self) -> Noise:
        own, baseline = self.level.measure.noise, self.control.measure.noise
        if len(self.scores.runs) > 1 or baseline.basis != "runs":
            return own
        floor = max(own.floor or 0.0, baseline.floor or 0.0)
        return Noise(floor, baseline.run_variance * self.control_runs, "runs")

    @property
    def control_runs(self) -> int:
        return len(self.control.rows.round_rows.aligned.runs_of(self.control.question.arm))


def _rank(contenders: list[_Contender]) -> None:
    if len(contenders) < 2:
        return
    if why_not := _differing_items(contenders):
        for contender in contenders:
            contender.level.caveats.append(why_not)
        return
    contenders.sort(key=lambda contender: -contender.merit)
    leads = {
        (i, j): _p_of_lead(ahead, behind)
        for (i, ahead), (j, behind) in combinations(enumerate(contenders), 2)
        if ahead.merit > behind.merit
    }
    for contender, (best, worst) in zip(contenders, rank_sets(len(contenders), leads), strict=True):
        rank = 1 + sum(other.merit > contender.merit for other in contenders)
        contender.level.rank = Rank(rank=rank, best=best, worst=worst, of=len(contenders))


@caveat(RuleId.DENOMINATOR, public=True)
def not_ranked(metric: str, lacking: dict[str, int]) -> str:
    arms = some(f"{arm} lacks {counted(items, 'item')}" for arm, items in lacking.items())
    return f"The arms are not ranked on {metric}, since their items differ: {arms}."


def _differing_items(contenders: Sequence[_Contender]) -> Caveat | None:
    parts = [contender.level.rows.parts[0] for contender in contenders]
    attempted = np.array([part.attempts > 0 for part in parts])
    lacking = (attempted.any(axis=0) & ~attempted).sum(axis=1)
    by_arm = {part.arm: int(n) for part, n in zip(parts, lacking, strict=True) if n}
    return not_ranked(contenders[0].level.question.metric, by_arm) if by_arm else None


def _p_of_lead(ahead: _Contender, behind: _Contender) -> float:
    """Give the p of a lead, or 1 if it fails a verdict's tests or the least favourable filling."""
    p = _p_of(ahead, behind, ahead.scores, behind.scores)
    worst, best = ahead.at_worst_and_best[0], behind.at_worst_and_best[1]
    if worst is ahead.scores and best is behind.scores:
        return p
    return max(p, _p_of(ahead, behind, worst, best))


def _p_of(ahead: _Contender, behind: _Contender, own: ArmScores, other: ArmScores) -> float:
    rows, noise = ahead.level.rows, _noise_of(ahead, behind)
    measure = rows.estimator.across_batches(lambda each: each.bare_difference(other, own, noise))
    measure = _with_run_shift(measure, ahead)
    if rows.round_rows.aligned.plan.top_up:
        control = ahead.control.rows.scores(ahead.control.question.arm)
        drift = partial(rows.estimator.bare_difference, noise=noise)
        measure = across_sittings(measure, drift, control, other, own)
    estimate = measure.at_stop(rows.round_rows.aligned.round.stop).estimate
    if estimate is None or measure.doubt or not (excludes_zero(measure) and clears_floor(measure)):
        return 1.0
    p = estimate.p if ahead.level.criteria.is_gain(estimate.value) else None
    return 1.0 if p is None else p


def _noise_of(*pair: _Contender) -> Noise:
    """Combine the two arms' own noise, which saves going through the runs for every pair."""
    floor = math.sqrt(sum((contender.noise.floor or 0.0) ** 2 for contender in pair) / 2)
    return Noise(floor, sum(contender.noise.run_variance for contender in pair), "runs")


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
