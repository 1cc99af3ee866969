"""Reads `bench.yaml` into typed objects, and gives each key a role."""
