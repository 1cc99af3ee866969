"""Reads the setting that a decision locks, from a YAML, JSON or TOML file."""

import json
import tomllib
from pathlib import Path
from typing import Any

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.files import read_text
from benchledger.core.scrub import scrub_json
from benchledger.documents.records import Lock
from benchledger.spec.yaml_file import parse_yaml

_LONGEST_SHOWN = 120


def setting(root: Path, lock: Lock) -> Any:
    """Read a locked setting as JSON data. Raise InputError if the file or the key is missing."""
    data = json.loads(json.dumps(_parse(root / lock.file, lock.file), default=str))
    rest = lock.key.split(".")
    while rest:
        inner = {str(i): v for i, v in enumerate(data)} if isinstance(data, list) else data
        keys = inner if isinstance(inner, dict) else {}
        # A key can contain dots, as in `gpt-4.1`, so take the longest one that exists.
        taken = next((n for n in range(len(rest), 0, -1) if ".".join(rest[:n]) in keys), None)
        if taken is None:
            cause = f"has no key {lock.key!r}. {suggest(rest[0], keys)}"
            raise InputError(Problem(cause, lock.file), code="no-such-setting")
        data, rest = keys[".".join(rest[:taken])], rest[taken:]
    return data


def same_value(first: Any, second: Any) -> bool:
    """Return whether two settings are equal. `true` does not equal 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_value(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same_value, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and first == second


def shown(value: Any, key: str) -> str:
    """Format a setting without its secrets, since the gate's messages are published."""
    text = json.dumps(scrub_json(value, key), ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def _parse(path: Path, name: str) -> Any:
    suffix = path.suffix.lower()
    if suffix not in (".yaml", ".yml", ".json", ".toml"):
        problem = Problem("is not a YAML, JSON or TOML file, which a lock needs", name)
        raise InputError(problem, code="unknown-format")
    text = read_text(path, name).removeprefix("\ufeff")
    if suffix in (".yaml", ".yml"):
        return parse_yaml(text, name).data
    try:
        return json.loads(text) if suffix == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        problem = Problem(f"is not valid {suffix[1:].upper()}: {error}", name)
        raise InputError(problem, code="invalid-syntax") from None
