"""Keyword search as a benchmark's function."""

import time
from functools import cache

import bfcl
from search import Index


@cache
def _index(preset: str) -> Index:
    return Index(bfcl.tools(), preset)


def search(item: dict[str, str], preset: str) -> dict[str, object]:
    """Answer with the names of the first five tools found. Building the index is not timed."""
    index, start = _index(preset), time.perf_counter()
    found = index.search(item["text"], limit=5)
    return {"answer": found, "latency_ms": round((time.perf_counter() - start) * 1000, 4)}
