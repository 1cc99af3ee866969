"""Calls the Python functions that `bench.yaml` names, and writes the rows that a command would."""
