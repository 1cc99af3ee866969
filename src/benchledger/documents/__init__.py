"""Findings, decisions, and the numbers that other files take from them."""
