"""The weighted mean of a tag's groups, in place of the mean over items. Suites use it too."""

from dataclasses import dataclass, replace

import numpy as np

from benchledger.analysis.aligned import Flags, Scope, Tags
from benchledger.analysis.estimators import sizing
from benchledger.analysis.estimators.base import Estimator, flips, noise_of_scores, scored_by
from benchledger.analysis.estimators.means import Mean
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores
from benchledger.core.notices import Some, caveat, some
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import natural_order
from benchledger.spec.experiment import Average
from benchledger.stats.distributions import UNBOUNDED
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, Z
from benchledger.stats.noise import Noise
from benchledger.stats.paired import clustered
from benchledger.stats.power import POWER_FACTOR
from benchledger.stats.sample import differences
from benchledger.stats.weighted import MIN_GROUP_SIZE, weighted_mean


@caveat(RuleId.UNMEASURED, "block", public=True)
def average_tag_varies(tag: str) -> str:
    return f"There is no average over {tag}: an item's trials differ in their {tag}."


@caveat(RuleId.UNMEASURED, "block", public=True)
def average_tag_missing(tag: str, items: int) -> str:
    return f"There is no average over {tag}: no {tag} is known for {counted(items, 'item')}."


@caveat(RuleId.UNMEASURED, "block")
def average_weight_missing(tag: str, groups: Some) -> str:
    return f"There is no average over {tag}: `weights` lacks {groups}."


@caveat(RuleId.UNMEASURED, "block")
def average_group_too_small(tag: str, sizes: dict[str, int]) -> str:
    small = some(f"{name} has {counted(size, 'scored item')}" for name, size in sizes.items())
    return f"There is no average over {tag}: {small}, and each needs {MIN_GROUP_SIZE}."


@dataclass(frozen=True)
class Weighting:
    """The groups of an `average`, for the items in a result's scope."""

    tag: str
    names: tuple[str, ...]
    weights: Floats
    """They sum to 1."""
    group_of: Ints
    """Each item's place in `names`."""
    problem: Caveat | None = None
    """Why the items cannot be put into these groups."""


def weighting_of(average: Average, tags: Tags, scope: Scope) -> Weighting:
    """Put the items into the groups that have weights, or without weights into all groups."""
    tag = average.over
    names = tuple(average.weights or tags.values(tag))
    weights = np.array([average.weights.get(name, 1.0) for name in names])
    found = Weighting(tag, names, weights / weights.sum(), np.zeros(scope.items.size, np.int64))
    if tag not in tags.fixed:
        return replace(found, problem=average_tag_varies(tag))
    values = tags.fixed[tag].gather(scope.items)
    if values.has_nulls():
        return replace(found, problem=average_tag_missing(tag, values.null_count()))
    if unweighted := sorted(set(values.unique()) - set(names), key=natural_order):
        return replace(found, problem=average_weight_missing(tag, some(unweighted)))
    places = {name: place for place, name in enumerate(names)}
    return replace(found, group_of=np.array([places[value] for value in values], dtype=np.int64))


@dataclass(frozen=True, kw_only=True)
class WeightedMean(Mean):
    weighting: Weighting

    def level(self, arm: ArmScores) -> Measure:
        kept = scored_by(arm)
        if refused := self._refusal(kept):
            return refused
        estimate = self._estimate(arm.items[kept], kept, self.bounds or UNBOUNDED)
        return Measure(
            estimate=estimate,
            n_items=int(kept.sum()),
            n_groups=self.count_groups(kept),
            arm_value=estimate.value,
            noise=noise_of_scores(kept, *self.item_scores(arm)),
        )

    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        kept = scored_by(base, arm)
        if refused := self._refusal(kept):
            return refused
        scores = self.as_they_move_the_difference(*self.item_scores(base, arm))
        noise = noise_of_scores(kept, *scores)
        measure = self.bare_difference(base, arm, noise)
        estimate, before, after = measure.estimate, base.items[kept], arm.items[kept]
        assert estimate is not None
        resolvable = None
        if estimate.low is not None and estimate.high is not None:
            by_interval = POWER_FACTOR * (estimate.high - estimate.low) / 2 / Z
            resolvable = max(noise.floor or 0.0, by_interval)
        bounds = self.bounds or UNBOUNDED
        return replace(
            measure,
            n_items=before.size,
            n_groups=self.count_groups(kept),
            baseline_value=self._estimate(before, kept, bounds).value,
            arm_value=self._estimate(after, kept, bounds).value,
            resolvable=resolvable,
            flips=flips(differences(before, after), self.metric.direction),
        )

    def bare_difference(self, base: ArmScores, arm: ArmScores, noise: Noise) -> Measure:
        kept = scored_by(base, arm)
        if refused := self._refusal(kept):
            return refused
        d = differences(base.items[kept], arm.items[kept])
        bounds = (-self.span, self.span) if self.span else UNBOUNDED
        return Measure(estimate=self._estimate(d, kept, bounds, noise.run_variance), noise=noise)

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        """Multiply the scores so that their plain mean is the weighted one."""
        kept = scored_by(*arms)
        if self._refusal(kept):
            return []
        by_item = self._factors(kept)[self.weighting.group_of]
        return [arm.with_values([r.values * by_item[r.places] for r in arm.runs]) for arm in arms]

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        return Estimator.sample_sizes(self, base, arm, measure, effect)

    def _estimate(
        self, values: Floats, kept: Flags, bounds: Bounds, run_variance: float = 0.0
    ) -> Estimate:
        group_of = self.weighting.group_of[kept]
        ends = np.bincount(group_of).cumsum()[:-1]
        groups = np.split(values[np.argsort(group_of, kind="stable")], ends)
        estimate = weighted_mean(groups, self.weighting.weights, self.span, run_variance, bounds)
        clusters = self.groups_of(kept)
        if clusters is None:
            return estimate
        residuals = values - np.array([group.mean() for group in groups])[group_of]
        pulls = residuals * (self._factors(kept) * _lost_to_centring(group_of, clusters))[group_of]
        return clustered(estimate, estimate.value + pulls, clusters, run_variance, bounds=bounds)

    def _factors(self, kept: Flags) -> Floats:
        """For each group, the weight of one of its items relative to a plain mean's."""
        sizes = np.bincount(self.weighting.group_of[kept])
        factors: Floats = self.weighting.weights * kept.sum() / sizes
        return factors

    def _refusal(self, kept: Flags) -> Measure | None:
        """Refuse a missing or small group. Giving the others more weight would hide it."""
        weighting = self.weighting
        if not kept.any():
            return Measure()
        if weighting.problem:
            return Measure(caveats=(weighting.problem,))
        sizes = np.bincount(weighting.group_of[kept], minlength=len(weighting.names)).tolist()
        named = zip(weighting.names, sizes, strict=True)
        small = {name: size for name, size in named if size < MIN_GROUP_SIZE}
        return Measure(caveats=(average_group_too_small(weighting.tag, small),)) if small else None


def _lost_to_centring(group_of: Ints, clusters: Ints) -> Floats:
    """Correct each group for its clusters lying closer to its own mean than to the true one."""
    count = np.bincount(np.unique(np.stack([group_of, clusters]), axis=1)[0])
    factors: Floats = np.sqrt(count / (count - 1).clip(min=1))
    return factors
