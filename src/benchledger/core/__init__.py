"""Shared basics: errors, caveats and notes, the result type, and number formatting."""
