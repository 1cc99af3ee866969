"""Pure functions on arrays."""

ALPHA = 0.05
"""The significance level of every test. Intervals are at 1 - ALPHA."""
