"""Appends, seals and reads the records on disk, and audits them against git."""
