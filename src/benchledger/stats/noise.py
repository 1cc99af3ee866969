"""Measures how much a mean varies between runs of the same configuration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchledger.stats.estimate import Floats, Ints
from benchledger.stats.sample import differences, mean, ordered, total


@dataclass(frozen=True)
class Noise:
    """A noise floor, and what it was measured from.

    `run_variance` is what whole runs add to a mean's variance, beyond item-level flips.
    """

    floor: float | None
    run_variance: float
    basis: Literal["runs", "repeats", "deterministic", "unmeasured"]


@dataclass(frozen=True)
class Drift:
    z: float
    mean_gap: float
    runs: tuple[int, int] = (0, -1)
    """Which of the arm's runs were compared."""


UNMEASURED = Noise(None, 0.0, "unmeasured")
DETERMINISTIC = Noise(0.0, 0.0, "deterministic")


def noise_from_runs(arms: Sequence[Floats]) -> Noise:
    """Measure noise from each arm's runs × items: one arm for a level, two for a difference."""
    degrees = sum(len(runs) - 1 for runs in arms)
    if degrees < 1 or any(runs.size == 0 for runs in arms):
        return UNMEASURED
    deviations = np.concatenate([_from_item_means(runs) for runs in arms if len(runs) > 1])
    run_moves = np.array([mean(ordered(run)) for run in deviations])
    observed = total(np.square(run_moves)) / degrees
    predicted = total(np.square(deviations)) / (degrees * deviations.shape[1] ** 2)
    if predicted == 0:
        return DETERMINISTIC
    excess = 0.0 if math.isclose(observed, predicted) else max(0.0, observed - predicted)
    floor = math.sqrt(2 * max(observed, predicted))
    return Noise(floor, excess * sum(1 / len(runs) for runs in arms), "runs")


def noise_from_repeats(arms: Sequence[tuple[Floats, Ints]]) -> Noise:
    """Measure noise from per-item variances and trial counts. Half the items must repeat."""
    predicted = 0.0
    for variances, counts in arms:
        repeated = counts > 1
        if not repeated.any() or 2 * repeated.sum() < counts.size:
            return UNMEASURED
        typical = total(variances[repeated]) / int(repeated.sum())
        predicted += total(np.where(repeated, variances, typical) / counts) / counts.size**2
    if predicted == 0:
        return DETERMINISTIC
    return Noise(math.sqrt(2 * predicted / len(arms)), 0.0, "repeats")


def drift(first: Floats, last: Floats) -> Drift:
    """Test whether items' scores mostly rose, or mostly fell, between two runs of one arm."""
    gaps = ordered(differences(first, last))
    size = math.sqrt(np.square(gaps).sum())
    mean_gap = mean(gaps)
    return Drift(mean_gap * gaps.size / size if size else 0.0, mean_gap)


def _from_item_means(runs: Floats) -> Floats:
    # Measured from each item's lowest score, identical runs give exact zeros.
    above_lowest = differences(runs.min(axis=0), runs)
    deviations: Floats = above_lowest - np.sort(above_lowest, axis=0).mean(axis=0)
    return deviations
