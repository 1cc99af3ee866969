"""Computes sums that do not depend on the order of their terms or on rounding."""

import numpy as np

from benchledger.stats.estimate import Floats, Ints

_RELATIVE_FUZZ = 1e-14
_ABSOLUTE_FUZZ = 1e-15
# Where every value is tiny, as numerical errors are, being tiny is no sign of rounding.
_LARGEST_FUZZ_SHARE = 1e-6
# A difference carries the rounding of its operands, which may be far larger than it is.
_RELATIVE_SPREAD = 1e-10


def ordered(values: Floats) -> Floats:
    """Sort a copy of the values, which must hold at least one number and only finite ones."""
    result = np.sort(np.asarray(values, dtype=np.float64))
    if result.size == 0 or not (np.isfinite(result[0]) and np.isfinite(result[-1])):
        raise ValueError("a sample needs at least one value, and only finite ones")
    return result


def fuzz(*samples: Floats) -> float:
    """Give the largest gap between values of this size that could be only rounding."""
    largest = max(float(np.abs(sample).max()) for sample in samples)
    return max(_RELATIVE_FUZZ * largest, _least_fuzz(largest))


def differences(base: Floats, arm: Floats) -> Floats:
    """Give `arm - base`, with exactly 0 where the two differ only by rounding."""
    gaps = np.subtract(arm, base, dtype=np.float64)
    size = np.maximum(np.abs(base), np.abs(arm))
    least = _least_fuzz(float(np.fmax.reduce(size, axis=None, initial=0.0)))
    gaps[np.abs(gaps) <= np.maximum(_RELATIVE_FUZZ * size, least)] = 0.0
    return gaps


def total(values: Floats) -> float:
    return float(np.sort(values, axis=None).sum())


def sums_by(groups: Ints, values: Floats, size: int = 0) -> Floats:
    """Sum the values of each group. Groups are numbered from 0, and there are at least `size`."""
    return np.asarray(np.bincount(groups, values, size), dtype=np.float64)


def means_by(groups: Ints, values: Floats) -> Floats:
    group_of = np.unique(groups, return_inverse=True)[1]
    return sums_by(group_of, values) / np.bincount(group_of)


def mean(sample: Floats) -> float:
    """Give the mean of an ordered sample. It is exactly 0 when the terms cancel."""
    value = float(sample.sum()) / sample.size
    size = float(np.abs(sample).mean())
    if abs(value) <= max(_RELATIVE_FUZZ * size, _least_fuzz(size)):
        return 0.0
    return min(max(value, float(sample[0])), float(sample[-1]))


def variance(sample: Floats) -> float:
    """Give the variance of an ordered sample. It is exactly 0 when the sample is constant."""
    first, last = float(sample[0]), float(sample[-1])
    if last - first <= _RELATIVE_SPREAD * max(-first, last):
        return 0.0
    return float(np.square(sample - sample.mean()).sum()) / (sample.size - 1)


def _least_fuzz(size: float) -> float:
    return min(_ABSOLUTE_FUZZ, _LARGEST_FUZZ_SHARE * size)
