"""Decides which conclusions an estimate supports, and gives the p of each."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from benchledger.core.result import Expectation, Result, Verdict
from benchledger.spec.fields import from_percentage

if TYPE_CHECKING:  # The gate imports this, and must not load numpy.
    from benchledger.analysis.estimators.measure import Measure

Conclusion = Literal["improved", "regressed", "changed", "equivalent", "no-worse"]

CHANGES: tuple[Conclusion, ...] = ("improved", "regressed", "changed")
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Criteria:
    """The standard that a result is judged by: the better direction, the margin and chance."""

    better: Literal["higher", "lower"] | None
    """None for a metric with no direction, which can only have changed."""
    margin: float | None
    """On the scale of the result's `delta`."""
    chance: float | None = None
    """What a level is tested against."""

    def supported(self, measure: "Measure") -> set[Conclusion]:
        measure = measure.above(self.chance)
        estimate = measure.estimate
        if estimate is None or estimate.low is None or estimate.high is None:
            return set()
        found: set[Conclusion] = set()
        if excludes_zero(measure) and self.is_large_enough(measure) and not measure.doubt:
            way: Conclusion = "improved" if self.is_gain(estimate.value) else "regressed"
            found.add(way if self.better else "changed")
        if self.margin is not None:
            least, most = self._limits(measure)
            gap = estimate.value if measure.mean_gap is None else measure.mean_gap
            above, below = min(estimate.low, gap) >= least, max(estimate.high, gap) <= most
            if above and below:
                found.add("equivalent")
            if self.better and (above if self.better == "higher" else below):
                found.add("no-worse")
        return found

    def is_large_enough(self, measure: "Measure") -> bool:
        """Tell whether a change exceeds the floor. `bench check` goes by the margin instead."""
        return clears_floor(measure) or (measure.is_ratio_in_turns and self.margin is not None)

    def is_gain(self, delta: float) -> bool:
        return self.better == ("higher" if delta > 0 else "lower")

    def p_of(self, conclusion: Expectation | Conclusion | None, measure: "Measure") -> float | None:
        """Give a conclusion's p-value. `no-worse` is tested at its margin, `equivalent` at both."""
        estimate = measure.above(self.chance).estimate
        if estimate is None or estimate.p_at is None:
            return None
        if conclusion not in ("equivalent", "no-worse") or self.margin is None:
            return estimate.p
        least, most = self._limits(measure)
        p_at, value = estimate.p_at, estimate.value
        above = 0.0 if math.isinf(least) else p_at(least) if value > least else 1.0
        below = p_at(most) if value < most else 1.0
        if conclusion == "equivalent":
            return max(above, below)
        return above if self.better == "higher" else below

    def _limits(self, measure: "Measure") -> tuple[float, float]:
        margin = (self.margin or 0.0) * (1 + _ROUNDING)
        if not measure.in_logs:
            return -margin, margin
        return math.log1p(-margin) if margin < 1 else -math.inf, math.log1p(margin)


def margin_of(declared: float | str | None, measure: "Measure") -> float | None:
    """Put a margin on the result's scale. With `%` it is a share of the baseline's value."""
    if declared is None:
        return None
    is_share, baseline = isinstance(declared, str), abs(measure.baseline_value or 0.0)
    size = float(from_percentage(declared))
    if is_share == measure.in_logs:
        return size
    if is_share:
        return size * baseline
    return size / baseline if baseline else None


def excludes_zero(measure: "Measure") -> bool:
    return measure.estimate is not None and measure.estimate.excludes_zero


def clears_floor(measure: "Measure") -> bool:
    size = abs(measure.estimate.value) if measure.estimate else 0.0
    return size > (measure.noise.floor or 0.0) * (1 + _ROUNDING)


def is_inside_floor(result: Result) -> bool:
    """Tell whether a finished result's change is no larger than its noise floor."""
    if result.verdict in CHANGES or result.delta is None:
        return False
    size, floor = result.delta, result.noise_floor or 0.0
    if result.scale == "relative":
        size, floor = math.log1p(size), math.log1p(floor)
    return abs(size) <= floor * (1 + _ROUNDING)


def verdict_of(supported: set[Conclusion]) -> Verdict:
    strongest_first: tuple[Verdict, ...] = ("improved", "regressed", "changed", "equivalent")
    return next((verdict for verdict in strongest_first if verdict in supported), "inconclusive")


def holds(expect: Expectation | Conclusion, supported: set[Conclusion]) -> bool:
    return supported.isdisjoint(CHANGES) if expect == "inconclusive" else expect in supported
