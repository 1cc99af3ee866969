"""Works out how many items, repeats or runs it takes to detect an effect with 80% power."""

import math
from dataclasses import replace

import numpy as np

from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores
from benchledger.core.record import Record
from benchledger.stats.estimate import Bounds, Estimate, Floats, Z, t_critical
from benchledger.stats.power import POWER_FACTOR, items_needed, repeats_needed, resolvable_effect
from benchledger.stats.ranks import METHOD, METHOD_IN_TURNS
from benchledger.stats.sample import differences, ordered, variance
from benchledger.stats.timing import samples_needed

RUNS = "runs of each arm"
_MOST_RUNS = 100


class Option(Record):
    """One way to resolve an effect, with everything else as it was."""

    what: str
    """`items`, `trials`, `trials of each item` or `runs of each arm`."""
    count: int | None
    """None when no number of them is enough."""
    now: int
    cost_usd: float | None = None
    seconds: float | None = None
    runs: int | None = None
    """Where no single change is enough: the runs of each arm that this count needs too."""


def _planning_variance(d: Floats, estimate: Estimate, run_variance: float) -> float:
    """Give the variance of the items' differences, raised to what their clusters imply."""
    spread = variance(ordered(d))
    if estimate.half_width is None or not estimate.method.endswith(("cluster", "batches")):
        return spread
    return max(spread, ((estimate.half_width / Z) ** 2 - run_variance) * d.size)


def with_power(measure: Measure, d: Floats, span: float | None) -> Measure:
    """Add the effect that the differences `d` can resolve, and the items that this one needs."""
    estimate, extra, needed = measure.estimate, measure.noise.run_variance, None
    assert estimate
    if estimate.value and estimate.low is not None:
        spread = _planning_variance(d, estimate, extra)
        needed = items_needed(estimate.value, spread, span, extra)
    least = resolvable_effect(d, measure.noise.floor, extra, estimate)
    return replace(measure, resolvable=least, items_needed=needed)


def from_items(
    arms: list[ArmScores], measure: Measure, effect: float, span: float | None, ends: Bounds | None
) -> list[Option]:
    """Plan from the spread of per-item scores. `span` is that of the score interval, if used."""
    assert measure.estimate
    base, arm = arms
    extra, n, kept = measure.noise.run_variance, measure.n_items, base.is_scored & arm.is_scored
    d = differences(base.items[kept], arm.items[kept])
    spread = _planning_variance(d, measure.estimate, extra)
    if span and np.isin(arm.items[kept], ends or ()).all():
        # However little the arms disagreed here, a real effect must flip some items.
        spread = max(spread, effect * (span - effect))
    options = [Option(what="items", count=items_needed(effect, spread, span, extra), now=n)]
    repeats = [(v[kept & (k > 1)], k[kept]) for v, k in (s.repeat_variances() for s in arms)]
    if known := [float(variances.mean()) for variances, _ in repeats if variances.size]:
        within = sum(known) * 2 / len(known)
        current = [float(counts.mean()) for _, counts in repeats]
        between = max(0.0, spread - within / 2 * sum(1 / k for k in current))
        count = repeats_needed(effect, n, between, within, span, extra)
        now = max(1, round(min(current)))
        options.append(Option(what="trials of each item", count=count, now=now))
    if extra <= 0:
        return options
    allowed = (effect / POWER_FACTOR) ** 2
    shift = 2 * extra / sum(1 / len(scores.runs) for scores in arms)
    room = allowed - spread / n if n >= (items_needed(effect, 0.0, span) or 0) else 0.0
    count = max(2, math.ceil(shift / room)) if room > 0 else None
    options.append(Option(what=RUNS, count=count, now=min(len(base.runs), len(arm.runs))))
    if not any(option.count for option in options):
        runs = math.ceil(2 * shift / allowed)
        count = items_needed(effect, spread, span, shift / runs)
        options.append(Option(what="items", count=count, now=n, runs=runs))
    return options


def from_interval(
    measure: Measure, effect: float, runs: list[int], quantile: float | None
) -> list[Option]:
    """Plan from an interval's half-width: the sample's part and the runs' part, in quadrature."""
    estimate, noise = measure.estimate, measure.noise
    assert estimate and estimate.half_width is not None
    method = estimate.method
    # Ratios and Hodges-Lehmann shifts are widened by a t interval of the runs, unless in turns.
    is_widened = method == METHOD or (measure.in_logs and method != METHOD_IN_TURNS)
    shift = noise.run_variance / sum(1 / n for n in runs)
    if is_widened and noise.basis == "runs":
        shift = (noise.floor or 0.0) ** 2 / 2

    def run_part(counts: list[int]) -> float:
        if not shift:
            return 0.0
        critical = t_critical(sum(counts) - len(counts)) if is_widened else Z
        return critical**2 * shift * sum(1 / n for n in counts)

    allowed = (effect * Z / POWER_FACTOR) ** 2
    sample_part = max(0.0, estimate.half_width**2 - run_part(runs))
    what, now = ("trials", measure.n_trials) if measure.n_trials else ("items", measure.n_items)
    fewest = samples_needed(quantile or 0.5)

    def sample_needed(counts: list[int]) -> int | None:
        room = allowed - run_part(counts)
        return max(fewest, math.ceil(now * sample_part / room)) if room > 0 else None

    options = [Option(what=what, count=sample_needed(runs), now=now)]
    if not shift:
        return options
    choices = range(2, _MOST_RUNS + 1)
    # Each further run of a workload brings trials of its own.
    parts = {n: sample_part * (min(runs) / n if measure.n_trials else 1) for n in choices}
    count = next((n for n in choices if parts[n] + run_part([n, n]) <= allowed), None)
    options.append(Option(what=RUNS, count=count, now=min(runs)))
    halved = next((n for n in choices if run_part([n, n]) <= allowed / 2), None)
    if halved and not measure.n_trials and not any(option.count for option in options):
        options.append(Option(what=what, count=sample_needed([halved] * 2), now=now, runs=halved))
    return options
