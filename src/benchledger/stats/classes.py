"""Computes precision, recall, F1 and AUC, and per-trial scores whose mean equals each metric."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchledger.stats.estimate import (
    Estimate,
    Floats,
    Ints,
    Z,
    lopsided,
    normal_p,
    transformed,
    within,
)
from benchledger.stats.levels import wilson
from benchledger.stats.roots import crossing

SHARES = {"precision": (1, 0), "recall": (0, 1), "f1": (1, 1), "macro_f1": (1, 1)}
"""How often each rate's denominator counts the predicted members of a class, and the actual."""


@dataclass(frozen=True)
class ClassRates:
    """One arm's counts by class. The rate is averaged over the classes, apart from class 0."""

    function: str
    hits: Floats
    predicted: Floats
    actual: Floats

    @cached_property
    def classes(self) -> Ints:
        """The classes that have a rate."""
        return np.flatnonzero(self._denominators[1:]) + 1

    @cached_property
    def value(self) -> float:
        return min(math.fsum(self._rates[self.classes]) / self.classes.size, 1.0)

    def scores(self, predicted: Ints, actual: Ints) -> Floats:
        """Give each trial a score: the rate plus that trial's influence on the rate."""
        hit, of_predicted, of_actual = self._influences
        moves = (predicted == actual) * hit[actual] - of_predicted[predicted] - of_actual[actual]
        return np.asarray(self.value + moves)

    def extreme_scores(self) -> tuple[Floats, Floats]:
        """Give the worst and the best score that an item of each actual class could have."""
        classes, costliest = np.arange(self.hits.size), np.argsort(self._influences[1])
        wrong = np.where(classes == costliest[-1], costliest[-2], costliest[-1])
        return self.scores(wrong, classes), self.scores(classes, classes)

    def level(self) -> Estimate:
        each = [
            rate_level(self.function, self.hits[c], self.predicted[c], self.actual[c])
            for c in self.classes
        ]
        return replace(each[0] if len(each) == 1 else _mean_of_rates(each), value=self.value)

    @cached_property
    def _denominators(self) -> Floats:
        of_predicted, of_actual = SHARES[self.function]
        return of_predicted * self.predicted + of_actual * self.actual

    @cached_property
    def _rates(self) -> Floats:
        return sum(SHARES[self.function]) * self.hits / np.maximum(self._denominators, 1e-300)

    @cached_property
    def _influences(self) -> tuple[Floats, Floats, Floats]:
        """By class: what a hit adds to a score, and what a prediction and a member take off."""
        of_predicted, of_actual = SHARES[self.function]
        weights = np.zeros(self.hits.size)
        weights[self.classes] = 1 / self._denominators[self.classes]
        weights *= self.actual.sum() / self.classes.size
        costs = self._rates * weights
        return (of_predicted + of_actual) * weights, of_predicted * costs, of_actual * costs


def largest_change(base: ClassRates, arm: ClassRates) -> float:
    """Give the largest difference that any one item's score could show, and at least 1."""
    (old_worst, old_best), (new_worst, new_best) = base.extreme_scores(), arm.extreme_scores()
    changes = np.maximum(np.abs(new_best - old_worst), np.abs(old_best - new_worst))
    return max(1.0, float(changes.max()))


def rate_level(function: str, hits: float, predicted: float, actual: float) -> Estimate:
    """Give Wilson's interval. F1 takes it from the Jaccard index J, since F1 = 2J / (1 + J)."""
    if SHARES[function] != (1, 1):
        return wilson(hits, predicted if function == "precision" else actual)
    jaccard = wilson(hits, predicted + actual - hits)
    return transformed(jaccard, lambda j: 2 * j / (1 + j), lambda f1: f1 / max(2 - f1, 1e-9))


def _mean_of_rates(rates: list[Estimate]) -> Estimate:
    """Add the classes' half-widths in quadrature, times √2 since a mistake touches two classes."""
    value, factor = math.fsum(r.value for r in rates) / len(rates), math.sqrt(2) / len(rates)
    below = factor * math.hypot(*(rate.value - (rate.low or 0.0) for rate in rates))
    above = factor * math.hypot(*((rate.high or 1.0) - rate.value for rate in rates))
    return within(lopsided(value, below, above, "wilson"), (0.0, 1.0))


def auc_scores(scores: Floats, is_positive: Floats, weights: Floats) -> tuple[float, Floats]:
    """Give the AUC, and score each trial by the share of the other class that it outranks."""
    rank = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(rank, weights * w) for w in (is_positive, 1 - is_positive))
    m, n = positives.sum(), negatives.sum()
    of_positives = (negatives.cumsum() - negatives / 2) / n
    of_negatives = 1 - (positives.cumsum() - positives / 2) / m
    auc = min(float(positives @ of_positives / m), 1.0)
    moves = np.where(is_positive, (of_positives[rank] - auc) / m, (of_negatives[rank] - auc) / n)
    return auc, auc + moves * (m + n)


def auc_level(auc: float, positives: float, negatives: float) -> Estimate:
    """Give Newcombe's score interval, which keeps a width at an AUC of 0 or 1."""

    def z(theta: float) -> float:
        overlap = (1 - theta) / (2 - theta) + theta / (1 + theta)
        spread = theta * (1 - theta) * (1 + ((positives + negatives) / 2 - 1) * overlap)
        return (theta - auc) / math.sqrt(max(spread, 1e-30) / (positives * negatives))

    low, high = crossing(lambda t: z(t) + Z, 0.0, auc), crossing(lambda t: z(t) - Z, auc, 1.0)
    return within(Estimate(auc, low, high, "newcombe-auc", lambda t: normal_p(z(t))), (0, 1))
