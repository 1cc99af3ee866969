"""The mean over items, paired between arms."""

from benchledger.analysis.aligned import Flags
from benchledger.analysis.estimators import sizing
from benchledger.analysis.estimators.base import Estimator, flips, noise_of_scores, scored_by
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.levels import bounded_level, t_level
from benchledger.stats.noise import Noise
from benchledger.stats.paired import clustered, resolvable_effect, score_difference, t_difference
from benchledger.stats.power import items_needed
from benchledger.stats.sample import differences, mean, ordered


class Mean(Estimator):
    is_item_mean = True
    has_floor_from_repeats = True

    def level(self, arm: ArmScores) -> Measure:
        kept = scored_by(arm)
        if not kept.any():
            return Measure()
        scores, groups, bounds = arm.items[kept], self.groups_of(kept), self.bounds
        estimate = bounded_level(scores, *bounds) if bounds else t_level(scores)
        if groups is not None:
            estimate = clustered(estimate, scores, groups, bounds=bounds)
        return Measure(
            estimate=estimate,
            n_items=scores.size,
            n_groups=self.count_groups(kept),
            arm_value=estimate.value,
            noise=noise_of_scores(kept, arm),
        )

    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        kept = scored_by(base, arm)
        if not kept.any():
            return Measure(baseline_value=_own_mean(base), arm_value=_own_mean(arm))
        before, after = base.items[kept], arm.items[kept]
        d = differences(before, after)
        noise = noise_of_scores(kept, *self.as_they_move_the_difference(base, arm))
        estimate = self._interval(d, kept, noise, self.score_span)
        needed = None
        if estimate.value and estimate.low is not None:
            spread = sizing.planning_variance(d, estimate, noise.run_variance)
            needed = items_needed(estimate.value, spread, self.score_span, noise.run_variance)
        is_replaced = self.span and not self.score_span
        return Measure(
            estimate=estimate,
            n_items=d.size,
            n_groups=self.count_groups(kept),
            baseline_value=mean(ordered(before)),
            arm_value=mean(ordered(after)),
            noise=noise,
            resolvable=resolvable_effect(d, noise.floor, noise.run_variance, estimate),
            items_needed=needed,
            flips=flips(d, self.metric.direction),
            score_interval=self._interval(d, kept, noise, self.span) if is_replaced else None,
        )

    def bare_difference(self, base: ArmScores, arm: ArmScores, noise: Noise) -> Measure:
        kept = scored_by(base, arm)
        if not kept.any():
            return Measure()
        d = differences(base.items[kept], arm.items[kept])
        return Measure(estimate=self._interval(d, kept, noise, self.score_span), noise=noise)

    def sql(self, query: Query) -> str:
        return query.weighted_mean() if query.result.averaged_over else self.contrast_sql(query)

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        kept = scored_by(base, arm)
        return sizing.from_items(base, arm, kept, measure, effect, self.score_span, self.bounds)

    @property
    def score_span(self) -> float | None:
        """The span that the score interval allows for. None where the t interval is used."""
        return self.span if self.metric.interval == "score" else None

    def _interval(self, d: Floats, kept: Flags, noise: Noise, span: float | None) -> Estimate:
        groups, extra = self.groups_of(kept), noise.run_variance
        found = score_difference(d, span, extra) if span else t_difference(d, extra)
        return found if groups is None else clustered(found, d, groups, extra, self.span)


def _own_mean(arm: ArmScores) -> float | None:
    scores = arm.items[scored_by(arm)]
    return mean(ordered(scores)) if scores.size else None
