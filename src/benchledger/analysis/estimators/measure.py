"""Defines `Measure`, the estimate and noise that an estimator finds for one question."""

import math
from dataclasses import dataclass, replace

from benchledger.analysis.caveats import public
from benchledger.core import numbers
from benchledger.core.result import Caveat, Flips, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.records import Stop
from benchledger.ledger.round import Turns
from benchledger.stats.estimate import Estimate, moved
from benchledger.stats.noise import UNMEASURED, Noise
from benchledger.stats.sequential import is_unbounded, loss_of_resolution, widened

EXACT = "exact"
"""The method of a count that is the same in every trial."""
CHECK_OF_STAGE = (2, 2, 3, 4)
"""For each stage of `bench check`, the check of `stop: early` whose critical value it takes.

Their levels add up to 4.9%, so all four intervals hold together, however the stages are spaced.
"""
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Measure:
    estimate: Estimate | None = None
    """None if the metric is unmeasured."""
    noise: Noise = UNMEASURED
    arm_value: float | None = None
    baseline_value: float | None = None
    in_logs: bool = False
    """A difference's estimate, the floor and `resolvable` are log ratios."""
    n_items: int = 0
    n_trials: int | None = None
    n_groups: int | None = None
    resolvable: float | None = None
    items_needed: int | None = None
    flips: Flips | None = None
    score_interval: Estimate | None = None
    """The score interval, which is shown too where the plan asks for the t interval."""
    mean_gap: float | None = None
    """The gap between the arms' means, given where the estimate overlooks rare trials."""
    doubt: Caveat | None = None
    """Why no change may be concluded, whatever the interval."""
    caveats: tuple[Caveat, ...] = ()
    is_ratio_in_turns: bool = False
    """It is a ratio from `bench check`, where more runs narrow the interval but not the floor."""

    def with_resolvable(self) -> "Measure":
        """Add the smallest detectable effect: 2.80 standard errors, or the floor."""
        if self.estimate is None or (half := self.estimate.half_width) is None:
            return self
        return replace(self, resolvable=max(self.noise.floor or 0.0, half * 2.80 / 1.96))

    def after_checks(self, stop: Stop | None, turns: Turns | None = None) -> "Measure":
        """Widen the intervals for the checks of `stop: early`, or a ratio's for `bench check`."""
        measure = self._widened(stop.check) if stop else self
        if turns is None or not self.in_logs:
            return measure
        ratio = replace(measure, is_ratio_in_turns=True)
        return ratio if turns.stage is None else ratio._widened(CHECK_OF_STAGE[turns.stage])

    def _widened(self, check: int) -> "Measure":
        wide = self.estimate and widened(self.estimate, check)
        if wide and is_unbounded(wide):
            text = "There are too few values for an interval that allows for repeated checks."
            caveats = (*self.caveats, public.note(RuleId.VERDICT, "too-few-for-checks", text))
            bare = Estimate(wide.value, None, None, wide.method)
            return replace(self, estimate=bare, resolvable=None, caveats=caveats)
        return replace(
            self,
            estimate=wide,
            score_interval=self.score_interval and widened(self.score_interval, check),
            resolvable=self.resolvable and self.resolvable * loss_of_resolution(check),
        )

    def above(self, chance: float | None) -> "Measure":
        """Turn a level into its difference from chance, if there is one to test it against."""
        estimate, noise = self.estimate, self.noise
        if chance is None or estimate is None:
            return self
        if self.in_logs and noise.floor:
            noise = replace(noise, floor=noise.floor * estimate.value)
        return replace(self, estimate=moved(estimate, -chance), noise=noise, in_logs=False)

    def shown(self, number: float | None) -> float | None:
        """Convert a number from the estimate's scale to the result's."""
        if number is None or not self.in_logs:
            return number
        return math.expm1(min(number, _LARGEST_LOG))

    def figures(self, *, is_level: bool = False) -> list[float | None]:
        """Give the value and its two limits on the result's scale. A level is already on it."""
        found = self.estimate
        figures: list[float | None] = [found.value, found.low, found.high] if found else [None] * 3
        return figures if is_level else [*map(self.shown, figures)]


def written(result: Result, change: Estimate, in_logs: bool = False) -> str:
    """Write a change and its interval in the units of `result`."""
    value, low, high = Measure(change, in_logs=in_logs).figures()
    return f"{numbers.change(result, value)} {numbers.limits(result, low, high)}"
