"""Runs the score test for the mean of bounded differences, on one side of their mean."""

import math

import numpy as np

from benchledger.stats.estimate import Floats, Z
from benchledger.stats.roots import crossing

# Keeps the tilt off the pole that an observation on the bound would put there.
_SHORT_OF_POLE = 1 - 1e-12


class Side:
    """Hypotheses that put the true mean a `gap` below the observed one.

    The likeliest distribution with such a mean reweights each deviation c by 1/(1 + tilt·c).
    Both the gap and its variance are explicit in the tilt, so a limit takes one root search.
    Past the largest tilt, the remaining weight sits on the bound, `room` below the mean, and
    the variance is gap·(room − gap).
    """

    def __init__(
        self, deviations: Floats, counts: Floats, room: float, run_variance: float
    ) -> None:
        self._n = float(counts.sum())
        self._deviations = deviations
        self._squares = np.square(deviations) * counts / self._n
        self._room = room
        self._run_variance = run_variance
        self._max_tilt = _SHORT_OF_POLE / room if room > 0 else 0.0
        self._max_tilted_gap = self._tilted(self._max_tilt)[0]

    def limit(self) -> float:
        """Find the largest gap that the test accepts."""
        k = Z * Z / self._n
        linear = k * self._room
        root = math.sqrt(linear**2 + 4 * (1 + k) * Z * Z * self._run_variance)
        gap = (linear + root) / (2 * (1 + k))
        if gap < self._max_tilted_gap:
            tilt = crossing(lambda u: self._z(*self._tilted(u)) - Z, 0.0, self._max_tilt)
            gap = self._tilted(tilt)[0]
        return gap

    def z(self, gap: float) -> float:
        if gap >= self._max_tilted_gap:
            return self._z(gap, gap * max(self._room - gap, 0.0))
        tilt = crossing(lambda u: self._tilted(u)[0] - gap, 0.0, self._max_tilt)
        return self._z(*self._tilted(tilt))

    def _tilted(self, tilt: float) -> tuple[float, float]:
        """Give the gap and the variance at this tilt."""
        spread = float((self._squares / (1 + tilt * self._deviations)).sum())
        scale = 1 + tilt * tilt * spread
        return tilt * spread / scale, spread / scale**2

    def _z(self, gap: float, variance: float) -> float:
        if gap == 0:
            return 0.0
        error = math.sqrt(variance / self._n + self._run_variance)
        return gap / error if error > 0 else math.inf
