"""Holds what the metrics of a whole set share, such as F1 or a ratio of sums.

Each turns itself into one score for every trial, whose mean is the metric. The noise floor, drift,
clusters, ranks and power then work as they do for a mean.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

from benchledger.analysis.aligned import Flags
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import sizing
from benchledger.analysis.estimators.base import Estimator, noise_of_scores, scored_by, with_power
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Bounds, Estimate, Floats, within
from benchledger.stats.noise import Noise
from benchledger.stats.paired import clustered, score_difference
from benchledger.stats.sample import differences


@dataclass(frozen=True)
class Scored:
    """One arm on the items that are compared."""

    trials: ArmScores
    """The formula's inputs."""
    value: float
    scores: ArmScores
    """Their mean over items is the value, or its log."""
    range: Bounds | None = None
    """The least and greatest score that an item could have."""


class OfWholeSet(Estimator):
    has_floor_from_repeats = True

    def level(self, arm: ArmScores) -> Measure:
        kept, in_logs = arm.is_scored, self._in_logs(arm)
        if isinstance(found := self._score([arm], in_logs), Measure):
            return found
        estimate, noise = within(self._level(found[0], kept), self.bounds), self._noise(kept, found)
        return self._counted(Measure(estimate, noise, found[0].value, in_logs=in_logs), kept)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        kept, in_logs = scored_by(base, arm), self._in_logs(base, arm)
        if isinstance(found := self._score([base, arm], in_logs), Measure):
            return found
        (old, new), noise = found, noise or self._noise(kept, found)
        d = differences(old.scores.items[kept], new.scores.items[kept])
        change = math.log(new.value / old.value) if in_logs else new.value - old.value
        estimate = self._change(found, kept, d, noise.run_variance, in_logs)
        is_tied = math.isclose(old.value, new.value, rel_tol=1e-13)
        estimate = replace(estimate, value=0.0 if is_tied else change)
        if self.span and not in_logs:
            estimate = within(estimate, (-self.span, self.span))
        measure = Measure(estimate, noise, new.value, old.value, in_logs, doubt=self._doubt(*found))
        return with_power(self._counted(measure, kept), d, self._largest_change(old, new))

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        found = self._score(list(arms), bool(self.in_logs))
        return [] if isinstance(found, Measure) else [scored.scores for scored in found]

    def bounds_of_scores(self, *arms: ArmScores) -> Bounds | None:
        found = self._score(list(arms), in_logs=False)
        ends = [] if isinstance(found, Measure) else [e for each in found for e in each.range or ()]
        return (min(ends), max(ends)) if ends else None

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        found = self._score([base, arm], measure.in_logs)
        assert not isinstance(found, Measure)
        (old, new), span = found, self._largest_change(*found)
        return sizing.from_items(old.scores, new.scores, measure, effect, span, None)

    def _score(self, arms: list[ArmScores], in_logs: bool) -> list[Scored] | Measure:
        """Score each arm on the items that all of them have, or say why one has no value."""
        if not (kept := scored_by(*arms)).any():
            return Measure(in_logs=in_logs)
        found = [self._scored(arm.within(kept), in_logs) for arm in arms]
        if why_not := tuple(each for each in found if isinstance(each, Caveat)):
            return Measure(in_logs=in_logs, n_items=int(kept.sum()), caveats=why_not)
        return [each for each in found if isinstance(each, Scored)]

    @abstractmethod
    def _scored(self, trials: ArmScores, in_logs: bool) -> Scored | Caveat:
        """Compute the metric and each trial's score, or say why the metric is undefined."""

    @abstractmethod
    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        """Put an interval on one arm's value."""

    def _change(
        self, arms: list[Scored], kept: Flags, d: Floats, extra: float, in_logs: bool
    ) -> Estimate:
        """Put an interval on the mean of `d`. `extra` is the variance that whole runs add."""
        span = max(self._largest_change(*arms) or 0.0, float(abs(d).max()))
        return clustered(score_difference(d, span, extra), d, self._groups_of(kept), extra, span)

    def _largest_change(self, old: Scored, new: Scored) -> float | None:
        """Give the most that one item's score could differ by. None if there is no limit."""
        return None

    def _doubt(self, old: Scored, new: Scored) -> Caveat | None:
        return None

    def _in_logs(self, *arms: ArmScores) -> bool:
        return False

    def _noise(self, kept: Flags, arms: list[Scored]) -> Noise:
        return noise_of_scores(kept, *(arm.scores for arm in arms))

    def _undefined(self, code: str, why: str) -> Caveat:
        text = f"{self.name} is undefined, because {why}."
        return public.block(RuleId.UNMEASURED, code, text, metric=self.name)
