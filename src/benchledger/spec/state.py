"""Compares snapshots of the system's state, as the `state` command prints them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from benchledger.spec.experiment import StateProbe

Reading = Mapping[str, Any]


def watched(reading: Reading, probe: StateProbe | None) -> dict[str, Any]:
    """Flatten a snapshot to dotted keys, and drop the keys that the probe ignores."""
    flat, ignored = dict(_flattened(reading)), probe.ignore if probe else ()
    return {key: flat[key] for key in sorted(flat) if not any(_matches(n, key) for n in ignored)}


def movements(before: Reading, after: Reading, probe: StateProbe | None) -> list[str]:
    """List what changed, as `processed 150 -> 290`."""
    old, new = watched(before, probe), watched(after, probe)
    return [
        f"{key} {_written(old, key)} -> {_written(new, key)}"
        for key in sorted(old.keys() | new.keys())
        if key not in old or key not in new or old[key] != new[key]
    ]


def undrained(reading: Reading, probe: StateProbe | None) -> list[str]:
    """List the `zero` keys that are not 0, as `pending is 269`. An absent key is not 0."""
    flat, names = dict(_flattened(reading)), probe.zero if probe else ()
    keys = (key for name in names for key in [k for k in flat if _matches(name, k)] or [name])
    return [f"{key} is {_written(flat, key)}" for key in keys if flat.get(key) != 0]


def _matches(name: str, key: str) -> bool:
    """Whether a name matches a dotted key. Both `jobs` and `pending` match `jobs.pending`."""
    return f".{name}." in f".{key}."


def _flattened(reading: Reading, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in reading.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _written(flat: Reading, key: str) -> str:
    return json.dumps(flat[key], ensure_ascii=False) if key in flat else "absent"
