"""What the metrics of a whole set share, such as F1 or a ratio of sums.

Each turns itself into one score for every trial, whose mean is the metric. The noise floor, drift,
clusters, ranks and power then work as they do for a mean.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

from benchledger.analysis.aligned import Flags
from benchledger.analysis.estimators import sizing
from benchledger.analysis.estimators.base import Estimator, noise_of_scores, scored_by
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.core.result import Caveat
from benchledger.stats.estimate import Bounds, Estimate, Floats, within
from benchledger.stats.noise import Noise
from benchledger.stats.paired import clustered, clustered_level, resolvable_effect, score_difference
from benchledger.stats.power import items_needed
from benchledger.stats.sample import differences


@dataclass(frozen=True)
class Scored:
    """One arm on the items that are compared."""

    trials: ArmScores
    """The formula's inputs."""
    value: float
    scores: ArmScores
    """Their mean over items is the value, or its log."""


class OfWholeSet(Estimator):
    has_floor_from_repeats = True

    def level(self, arm: ArmScores) -> Measure:
        kept, in_logs = scored_by(arm), self._in_logs(arm)
        if isinstance(found := self._score(kept, [arm], in_logs), Measure):
            return found
        (scored,) = found
        noise = self._noise(kept, found)
        estimate = within(self._level(scored, kept), self.bounds)
        return Measure(
            estimate=estimate,
            in_logs=in_logs,
            n_items=int(kept.sum()),
            n_groups=self.count_groups(kept),
            arm_value=scored.value,
            noise=noise,
        )

    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        return self._compared(base, arm, None)

    def bare_difference(self, base: ArmScores, arm: ArmScores, noise: Noise) -> Measure:
        return self._compared(base, arm, noise)

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        found = self._score(scored_by(*arms), list(arms), bool(self.in_logs))
        return [] if isinstance(found, Measure) else [scored.scores for scored in found]

    def bounds_of_scores(self, *arms: ArmScores) -> Bounds | None:
        found = self._score(scored_by(*arms), list(arms), in_logs=False)
        ranges = [] if isinstance(found, Measure) else [self._range(scored) for scored in found]
        ends = [end for each in ranges for end in each or ()]
        return (min(ends), max(ends)) if ends else None

    def contrast_sql(self, query: Query) -> str:
        return self.sql(query)

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        kept = scored_by(base, arm)
        found = self._score(kept, [base, arm], measure.in_logs)
        assert not isinstance(found, Measure)
        old, new = found
        span = self._largest_change(old, new)
        return sizing.from_items(old.scores, new.scores, kept, measure, effect, span, None)

    def _compared(self, base: ArmScores, arm: ArmScores, noise: Noise | None) -> Measure:
        kept, in_logs = scored_by(base, arm), self._in_logs(base, arm)
        if isinstance(found := self._score(kept, [base, arm], in_logs), Measure):
            return found
        old, new = found
        noise = noise or self._noise(kept, found)
        d, extra = differences(old.scores.items[kept], new.scores.items[kept]), noise.run_variance
        change = math.log(new.value / old.value) if in_logs else new.value - old.value
        change = 0.0 if math.isclose(old.value, new.value, rel_tol=1e-13) else change
        estimate = replace(self._change(old, new, kept, d, extra, in_logs), value=change)
        if self.span and not in_logs:
            estimate = within(estimate, (-self.span, self.span))
        needed = None
        if change and estimate.low is not None:
            spread = sizing.planning_variance(d, estimate, extra)
            needed = items_needed(change, spread, self._largest_change(old, new), extra)
        return Measure(
            estimate=estimate,
            in_logs=in_logs,
            n_items=d.size,
            n_groups=self.count_groups(kept),
            baseline_value=old.value,
            arm_value=new.value,
            noise=noise,
            resolvable=resolvable_effect(d, noise.floor, extra, estimate),
            items_needed=needed,
            doubt=self._doubt(old, new),
        )

    def _score(self, kept: Flags, arms: list[ArmScores], in_logs: bool) -> list[Scored] | Measure:
        """Score each arm on the kept items, or say why one of them has no value."""
        if not kept.any():
            return Measure(in_logs=in_logs)
        found = [self._scored(arm.within(kept), in_logs) for arm in arms]
        if why_not := tuple(each for each in found if isinstance(each, Caveat)):
            return Measure(in_logs=in_logs, n_items=int(kept.sum()), caveats=why_not)
        return [each for each in found if isinstance(each, Scored)]

    @abstractmethod
    def _scored(self, trials: ArmScores, in_logs: bool) -> Scored | Caveat:
        """Compute the metric and each trial's score, or say why it is undefined."""

    @abstractmethod
    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        """Put an interval on one arm's value."""

    def _change(
        self, old: Scored, new: Scored, kept: Flags, d: Floats, extra: float, in_logs: bool
    ) -> Estimate:
        """Put an interval on the mean of `d`. `extra` is the variance that whole runs add."""
        span = max(self._largest_change(old, new) or 0.0, float(abs(d).max()))
        estimate, groups = score_difference(d, span, extra), self.groups_of(kept)
        return estimate if groups is None else clustered(estimate, d, groups, extra, span)

    def _with_clusters(self, level: Estimate, arm: Scored, kept: Flags) -> Estimate:
        groups = self.groups_of(kept)
        return level if groups is None else clustered_level(level, arm.scores.items[kept], groups)

    def _largest_change(self, old: Scored, new: Scored) -> float | None:
        """Give the most that one item's score could differ by. None if there is no limit."""
        return None

    def _range(self, arm: Scored) -> Bounds | None:
        """Give the least and greatest score that an item could have."""
        return None

    def _doubt(self, old: Scored, new: Scored) -> Caveat | None:
        return None

    def _in_logs(self, *arms: ArmScores) -> bool:
        return False

    def _noise(self, kept: Flags, arms: list[Scored]) -> Noise:
        return noise_of_scores(kept, *(arm.scores for arm in arms))
