"""Describes charts as data. `chart.py` has the types, and the other modules build them."""
