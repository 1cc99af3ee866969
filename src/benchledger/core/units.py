"""Parses and converts units as people write them, such as `µs`, `ns/op` or `MB/s`."""

import re
from dataclasses import dataclass
from fractions import Fraction

TIME, SIZE = "time", "size"


@dataclass(frozen=True)
class Unit:
    symbol: str
    """The usual symbol for the part before any `/`."""
    measures: str
    """TIME, SIZE, or the thing that is counted."""
    per: str | None
    size: Fraction
    """In seconds, bytes or single things."""

    def factor_to(self, other: "Unit") -> Fraction | None:
        """Return the factor that converts to `other`, or None if that measures something else."""
        is_alike = (self.measures, self.per) == (other.measures, other.per)
        return self.size / other.size if is_alike else None


_KNOWN: dict[str, tuple[str, Fraction | int, str]] = {
    "ns": (TIME, Fraction(1, 10**9), "nanos nanosecond nanoseconds nsec"),
    "us": (TIME, Fraction(1, 10**6), "µs μs micros microsecond microseconds usec"),
    "ms": (TIME, Fraction(1, 10**3), "millis millisecond milliseconds msec"),
    "s": (TIME, 1, "sec secs second seconds"),
    "min": (TIME, 60, "mins minute minutes"),
    "h": (TIME, 3600, "hr hrs hour hours"),
    "day": (TIME, 86400, "days"),
    "B": (SIZE, 1, "byte bytes"),
    **{f"{prefix}B": (SIZE, 1000**power, "") for power, prefix in enumerate("kMGT", 1)},
    **{f"{prefix}iB": (SIZE, 1024**power, "") for power, prefix in enumerate("KMGT", 1)},
}
_UNITS = {
    spelling: Unit(symbol, measures, None, Fraction(size))
    for symbol, (measures, size, others) in _KNOWN.items()
    for spelling in (symbol.lower(), *others.split())
}
NANOSECONDS = {
    spelling: float(unit.size * 10**9) for spelling, unit in _UNITS.items() if unit.measures == TIME
}
"""Every spelling of a unit of time, with its length in nanoseconds."""


def known_unit(word: str) -> Unit | None:
    """Return the unit of time or size that a word names, if any."""
    return _UNITS.get(word.lower())


def parse_unit(text: str) -> Unit:
    above, *below = map(_simple, re.split(r"/|[ _]per[ _]", text.strip().lower(), maxsplit=1))
    if not below:
        return above
    # A time for each operation, iteration or call is a time.
    per = below[0].measures if below[0].symbol in _KNOWN else None
    return Unit(above.symbol, above.measures, per, above.size / below[0].size)


def _simple(word: str) -> Unit:
    word = word.strip()
    return _UNITS.get(word) or Unit(word, word.removesuffix("s"), None, Fraction(1))
