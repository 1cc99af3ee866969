"""Defines metrics, claims and contracts. The fields' docstrings are the manual's reference."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from benchledger.core.errors import InputError
from benchledger.core.record import Record
from benchledger.core.result import Expectation
from benchledger.core.units import NANOSECONDS
from benchledger.spec.fields import Margin, RelativePath, Text, Where, from_percentage
from benchledger.spec.formula import Formula, class_name, parse_formula
from benchledger.spec.roles import Declaration, Role

CHANCE = "chance"
"""The value of `against` that makes a claim about one arm's level."""
_ONLY_FOR_A_COLUMN = {"summary", "interval", "estimated", "calibration"}
_QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}


class Bounds(Record):
    min: float | None = None
    """The lowest acceptable value."""
    max: float | None = None
    """The highest acceptable value."""

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs `min` or `max`")
        return self

    def admits(self, value: float) -> bool:
        # A mean that is 0.9 on paper may be 0.8999999999999999 in floating point.
        slack = 1e-12 * abs(value)
        above = self.min is None or value + slack >= self.min
        return above and (self.max is None or value - slack <= self.max)


class Metric(Declaration):
    label: Annotated[Text | None, Role.WORDS] = None
    """The name to show to readers, in place of the metric's key."""
    formula: Annotated[Text | None, Role.ANALYSIS] = None
    """Computes the metric over all items from other columns: `ratio(A, B)`, `auc(SCORE, ACTUAL)`,
    `pass_at(K, COLUMN)`, `pass_all(K, COLUMN)`, `macro_f1(PREDICTED, ACTUAL)`, or `precision`,
    `recall` or `f1` of `(PREDICTED, ACTUAL)` or `(TP, FP, FN)`. Only `ratio` needs `better`."""
    positive: Annotated[Text | None, Role.ANALYSIS] = None
    """The class that a formula takes as positive: by default 1 or true."""
    chance: Annotated[float | None, BeforeValidator(from_percentage), Role.ANALYSIS] = None
    """The score of pure guessing. Each arm's score is then tested against it."""
    better: Annotated[Literal["higher", "lower"] | None, Role.ANALYSIS] = None
    """Which direction is an improvement. Timings default to `lower`. A `guard` needs none."""
    assumed: Annotated[bool, Role.WORDS] = False
    """Marks `better` as a guess. The gate warns until you check `better` and remove this key."""
    range: Annotated[tuple[float, float] | None, Role.ANALYSIS] = None
    """The lowest and highest possible score. A value outside them is an error."""
    unit: Annotated[Text | None, Role.ANALYSIS] = None
    """Shown with each value. A unit of time, such as `ms` or `hours`, makes it a timing."""
    summary: Annotated[Literal["mean", "p50", "p95", "p99"] | None, Role.ANALYSIS] = None
    """How scores are summarised: by default `p50` for a timing and `mean` otherwise."""
    where: Annotated[Where, Role.ANALYSIS] = {}
    """Limits the metric to items with these tag values. The tags must not differ between arms."""
    interval: Annotated[Literal["score", "t"], Role.ANALYSIS] = "score"
    """`t` gives a narrower interval, which may miss more often on few items. Both are shown."""
    margin: Annotated[Margin | None, Role.ANALYSIS] = None
    """The largest difference that does not matter, for claims that state none."""
    guard: Annotated[Bounds | None, Role.ANALYSIS] = None
    """Limits on each arm's value. If an arm is outside them, its other scores are invalid."""
    estimated: Annotated[bool, Role.ANALYSIS] = False
    """Marks the values as estimates. Publishing them then needs `calibration`."""
    calibration: Annotated[RelativePath | None, Role.ANALYSIS] = None
    """A YAML or JSON file with each arm's factor, which turns an estimate into the true value."""

    @model_validator(mode="before")
    @classmethod
    def _describe_a_rate(cls, keys: Any) -> Any:
        """Check the formula, and give one that is a rate its range and its direction."""
        formula = keys.get("formula") if isinstance(keys, dict) else None
        if isinstance(formula, str) and parse_formula(formula).is_rate:
            stated = {key: value for key, value in keys.items() if value is not None}
            return {"better": "higher", "range": (0, 1)} | stated
        return keys

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        formula = self.parsed
        if self.positive and not (formula and formula.has_positive_class):
            raise ValueError("`positive` needs a `formula` of one class, such as `f1(A, B)`")
        if formula and formula.is_rate and (self.range != (0, 1) or self.unit):
            raise ValueError(f"{formula.function} runs from 0 to 1: take out `range` and `unit`")
        stated = self.model_dump(include=_ONLY_FOR_A_COLUMN, exclude_defaults=True)
        if formula and stated:
            raise ValueError(f"`{min(stated)}` is not calibrated for a `formula`: take it out")
        if self.chance is not None and (self.is_relative or not self.direction):
            raise ValueError("`chance` needs a mean or a formula, with `better` and no time unit")
        low, high = self.range or (-math.inf, math.inf)
        if low >= high:
            raise ValueError("`range` must be [least, greatest]")
        if self.chance is not None and not low <= self.chance <= high:
            raise ValueError(f"`chance` must lie between {low:g} and {high:g}")
        if self.direction is None and self.guard is None and not self.assumed:
            raise ValueError("needs `better: higher` or `better: lower`")
        return self

    @property
    def parsed(self) -> Formula | None:
        return None if self.formula is None else parse_formula(self.formula)

    def columns(self, name: str) -> tuple[str, ...]:
        """List the columns that the metric is computed from, given its own name."""
        return self.parsed.columns if self.parsed else (name,)

    @property
    def positive_class(self) -> str:
        return class_name(self.positive or "1")

    @property
    def is_timing(self) -> bool:
        """Whether the values are times, and so depend on the machine."""
        return self.unit in NANOSECONDS

    @property
    def is_relative(self) -> bool:
        """Whether arms are compared by ratio, as a column of times or a percentile is."""
        return not self.formula and (self.is_timing or self.summary in _QUANTILES)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The range, or None if the statistics do not use it."""
        return None if self.is_relative else self.range

    @property
    def worst_and_best(self) -> tuple[float, float] | None:
        if self.bounds is None or self.direction is None:
            return None
        low, high = self.bounds
        return (low, high) if self.direction == "higher" else (high, low)

    @property
    def direction(self) -> Literal["higher", "lower"] | None:
        return self.better or ("lower" if self.is_timing and not self.assumed else None)

    @property
    def statistic(self) -> str:
        return self.summary or ("p50" if self.is_relative else "mean")

    @property
    def quantile(self) -> float | None:
        return _QUANTILES.get(self.statistic)


def require_losable(name: str, metric: Metric, margin: float | str) -> None:
    """Refuse a margin that no loss could exceed, such as `--margin 2` meant as two points."""
    low, high = metric.range or (-math.inf, math.inf)
    if not isinstance(margin, str) and margin >= high - low:
        raise InputError(
            f"{name} runs from {low:g} to {high:g}: no loss could exceed a margin of {margin:g}.",
            f"For 1% of the range, give `--margin {name}={(high - low) / 100:g}`. "
            "`--margin 1%` is a hundredth of the baseline's value.",
            code="margin-exceeds-range",
        )


class Claim(Record):
    metric: Text
    """The metric that the prediction is about."""
    arm: Text
    """The arm that the prediction is about."""
    expect: Expectation
    """The predicted verdict. `inconclusive` predicts that no change will be shown."""
    margin: Margin | None = None
    """The difference that `equivalent` and `no-worse` allow. With `%`, a share of the baseline."""
    against: Text | None = None
    """The arm to compare with, if not the baseline. `chance` tests the arm's own score."""
    where: Where = {}
    """Tag values that limit the claim to a slice."""
    between: tuple[Where, Where] | None = None
    """Compares two slices, first minus second: of `arm`, or of its difference from `against`."""


class ContractLine(Bounds):
    metric: Text
    """The metric whose measured value must lie within `min` and `max`."""
    arm: Text | None = None
    """The arm that this line applies to. By default it applies to every candidate arm."""
    where: Where = {}
    """Tag values that limit the line to a slice. If no item has them, the line does not apply."""
    target: bool = False
    """Makes the line a goal. It is shown, but missing it blocks nothing."""
