"""Records the settings and conditions that a file states, in a form that can be compared.

Whatever is recorded counts, unless its reader knows it to be harmless. An entry is one value, or
a group of values such as a scorer's options. An entry that a run lacks is unknown. A value that a
group lacks was not set, which differs from any value.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from benchledger.core.hashing import hash_bytes
from benchledger.core.scrub import is_credential, is_secret_name, scrub_reason, scrub_value

Recorded = dict[str, str | dict[str, str]]
"""By name: a value, or a group's values by their dotted paths."""

NOT_SET = "not set"

_PATH = "[path]"
_LONGEST_VALUE = 80
_DEEPEST = 8
_MOST_LISTED = 4
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")
# A variable of the environment can hold anything, under any name.
_PRIVATE_NAME = re.compile(r"\b(?:env|\w*headers)\.(?!\w*model$)|(?:key|pass|pwd|auth|host)$", re.I)
_PROSE = re.compile(r"\S\s+\S+\s+\S")


def recorded(entries: Mapping[str, Any], harmless: Collection[str] = ()) -> Recorded:
    """Make JSON values safe for a public ledger, while values that differ stay different.

    None is unknown. `harmless` names keys to leave out, at any depth. Secrets are left out too,
    and prose inside a group, such as a prompt, is recorded by its hash.
    """
    found: Recorded = {}
    for name, value in _kept(entries, harmless):
        if isinstance(value, Mapping):
            leaves = _leaves(value, harmless)
            found[public(name)] = {public(at): _in_group(f"{name}.{at}", v) for at, v in leaves}
        else:
            found[public(name)] = public(_spelt(value))
    return found


def without(group: Mapping[str, Any] | None, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in (group or {}).items() if key not in keys}


def only(group: Mapping[str, Any] | None, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in (group or {}).items() if key in keys}


def public(text: str) -> str:
    """Return a value as it may be recorded. Shortened or scrubbed text gains a hash."""
    if len(text) > _LONGEST_VALUE:
        return hashed(text)
    shown = scrub_value(text)
    return text if shown == text else f"{shown} #{_hash(text)}".strip()


def hashed(value: Any) -> str:
    """Hash a value that must be compared but must not be published."""
    text = _spelt(value)
    return f"{_PATH if _PATH in scrub_reason(text) else 'text'} #{_hash(text)}"


def without_paths(entries: Recorded) -> Recorded:
    """Leave out every value that holds an absolute path."""
    kept: Recorded = {}
    for name, entry in entries.items():
        if isinstance(entry, dict):
            kept[name] = {path: value for path, value in entry.items() if _PATH not in value}
        elif _PATH not in entry:
            kept[name] = entry
    return kept


def merged(parts: Iterable[Recorded]) -> Recorded:
    """Merge the conditions of one run's parts. Where they differ, keep every value."""
    found: Recorded = {}
    for name, by_path in _side_by_side(list(parts)):
        values = {path: _listed(each) for path, each in by_path.items()}
        found[name] = values[""] if values.keys() == {""} else values
    return found


def differences(runs: Sequence[Recorded]) -> dict[str, list[str | None]]:
    """Find the entries in which two runs disagree. Give each run's value, by dotted name."""
    return {
        f"{name}.{path}" if path else name: values
        for name, by_path in _side_by_side(runs)
        for path, values in by_path.items()
        if len(set(values) - {None}) > 1
    }


def _side_by_side(runs: Sequence[Recorded]) -> Iterator[tuple[str, dict[str, list[str | None]]]]:
    """Yield each entry's name, and every run's value by path: None if the run lacks the entry."""
    for name in dict.fromkeys(name for run in runs for name in run):
        entries = (run.get(name) for run in runs)
        groups = [{"": entry} if isinstance(entry, str) else entry for entry in entries]
        paths = dict.fromkeys(path for group in groups for path in group or ())
        yield name, {p: [None if g is None else g.get(p, NOT_SET) for g in groups] for p in paths}


def _kept(entries: Mapping[Any, Any], harmless: Collection[str]) -> Iterator[tuple[str, Any]]:
    for key, value in entries.items():
        is_secret = isinstance(value, str) and (
            is_secret_name(str(key)) or is_credential(str(key), value)
        )
        if value is not None and key not in harmless and not is_secret:
            yield str(key), value


def _leaves(
    group: Mapping[Any, Any], harmless: Collection[str], above: tuple[str, ...] = ()
) -> Iterator[tuple[str, Any]]:
    for key, value in _kept(group, harmless):
        if isinstance(value, list) and any(isinstance(each, Mapping | list) for each in value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping) and len(above) < _DEEPEST:
            yield from _leaves(value, harmless, (*above, key))
        elif value not in ("", []):
            yield ".".join((*above, key)), value


def _in_group(dotted: str, value: Any) -> str:
    members = value if isinstance(value, list) else [value]
    is_prose = isinstance(value, Mapping) or any(_PROSE.search(str(each)) for each in members)
    return hashed(value) if is_prose or _PRIVATE_NAME.search(dotted) else public(_spelt(value))


def _listed(values: Iterable[str | None]) -> str:
    distinct = sorted({value for value in values if value is not None})
    return " | ".join(distinct) if len(distinct) <= _MOST_LISTED else hashed(distinct)


def _spelt(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return _MEMORY_ADDRESS.sub("", text)


def _hash(text: str) -> str:
    return hash_bytes(text.encode(errors="backslashreplace"))[:8]
