"""Names items, columns and arms so that they are safe to publish and stay distinct."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeVar

from benchledger.core.scrub import scrub_reason
from benchledger.trials import columns
from benchledger.trials.conditions import NOT_SET, differences
from benchledger.trials.sheet import Sheet

K = TypeVar("K", bound=Hashable)

MAX_ARM_LENGTH = 40
_RESERVED = {*columns.trial_dtypes((), ()), columns.ITEM_HASH, columns.MODEL, columns.LINE, "arm"}
_RESERVED -= columns.OPTIONAL.keys()
_LOCAL_PATH = re.compile(r"^[~/]|^\.{1,2}/|^[A-Za-z]:/|\\|[:=\s]\s*[~.]*/(?!/)|(?<!:)//|file://")


def digest(value: Any, length: int = 64) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def public_id(text: str) -> str:
    """Scrub an id. If that changes it, add a hash of the original, so that no two ids merge."""
    shown = scrub_reason(text)
    return text if text and shown == text else f"{shown} #{digest(text, 8)}".strip()


def public_text(text: str | None) -> str | None:
    return scrub_reason(text or "") or None


def public_model(name: str | None) -> str | None:
    """Scrub a model's name. Of a local path, keep only the last part."""
    if name and _LOCAL_PATH.search(name) and "://" not in name.replace("file://", ""):
        name = re.split(r"[\\/]", name.rstrip("\\/"))[-1]
    return public_text(name)


def model_list(names: Iterable[str | None]) -> str | None:
    """Scrub the distinct models' names and join them with commas."""
    return ", ".join(sorted(filter(None, set(map(public_model, set(names)))))) or None


def short_model(name: str | None) -> str:
    """Drop the provider from a model's name, for use in an arm's name."""
    return (public_model(name) or "").rpartition("/")[2]


def numbered(names: Iterable[str], form: str = "{} ({})") -> list[str]:
    """Add a number to the second and later uses of each name."""
    seen: Counter[str] = Counter()
    ids = []
    for name in names:
        seen[name] += 1
        ids.append(name if seen[name] == 1 else form.format(name, seen[name]))
    return ids


def qualified(pairs: Sequence[tuple[str, str]], form: str = "{} {}") -> list[str]:
    """Give each pair's name, with its qualifier if that name comes with more than one."""
    uses = Counter(name for name, _ in set(pairs))
    return [form.format(name, detail) if uses[name] > 1 else name for name, detail in pairs]


def column_names(names: Iterable[str], taken: Collection[str] = ()) -> dict[str, str]:
    """Map each name to a column name that is safe in a result's id and is not in `taken`."""
    plain = {}
    for name in dict.fromkeys(names):
        column = re.sub(r"[^\w.-]+", "_", public_id(name).replace("/", "_per_")).strip("_.-")
        is_free = column and column not in _RESERVED and column not in taken
        plain[name] = column if is_free else f"{column}_value"
    uses = Counter(plain.values())
    return {
        name: column if uses[column] == 1 or column == name else f"{column}_{digest(name, 6)}"
        for name, column in plain.items()
    }


def slug(text: str) -> str:
    """Reduce text to letters, digits, `_`, `.` and `-`, which are safe in a folder's name."""
    words = re.sub(r"[^A-Za-z0-9_.]+", "-", scrub_reason(text))
    return words.strip("_.-")[:MAX_ARM_LENGTH].rstrip("_.-")


def arm_names(parts: Mapping[K, Sequence[str]]) -> dict[K, str | None]:
    """Name each configuration by the parts in which it differs. A sole one gets no name."""
    if len(parts) < 2:
        return dict.fromkeys(parts)
    differs = [len(set(values)) > 1 for values in zip(*parts.values(), strict=True)]
    shown = differs if any(differs) else [True] * len(differs)
    names = {
        key: slug("-".join(part for part, show in zip(own, shown, strict=True) if show)) or "arm"
        for key, own in parts.items()
    }
    uses = Counter(name.lower() for name in names.values())
    return {k: n if uses[n.lower()] == 1 else f"{n}-{digest(k, 6)}" for k, n in names.items()}


def with_arms(runs: Sequence[tuple[str | None, Sheet]]) -> list[Sheet]:
    """Name each run's arm after its model and the settings that vary among that model's runs."""
    varied = {m: _varied([sheet for model, sheet in runs if model == m]) for m in dict(runs)}
    keys, parts = [], {}
    for model, sheet in runs:
        values = {path: _setting(sheet, path) for path in varied[model]}
        words = (
            text if text[:1].isalpha() and " " not in text else f"{path.rpartition('.')[2]}-{text}"
            for path, text in values.items()
        )
        keys.append(key := (model, tuple(values.values())) if values else model)
        parts[key] = [short_model(model), "-".join(dict.fromkeys(words))]
    names = arm_names(parts)
    return [replace(sheet, arm=names[key]) for (_, sheet), key in zip(runs, keys, strict=True)]


def _varied(sheets: Sequence[Sheet]) -> list[str]:
    """List the settings that differ between runs of the same items, by path within their group."""
    paths: list[str] = []
    for first, second in combinations(sheets, 2):
        ours, theirs = (each.facts.prompting | each.facts.settings for each in (first, second))
        found = [
            dotted.removeprefix(f"{name}.")
            for name in ours
            if name in theirs and ours[name] != theirs[name]
            for dotted in differences([{name: ours[name]}, {name: theirs[name]}])
        ]
        items, others = first.rows[columns.ITEM], second.rows[columns.ITEM]
        if set(found) - set(paths) and items.is_in(others.implode()).any():
            paths = list(dict.fromkeys([*paths, *found]))
    return paths


def _setting(sheet: Sheet, path: str) -> str:
    system = sheet.facts.prompting | sheet.facts.settings
    groups = (entry if isinstance(entry, dict) else {name: entry} for name, entry in system.items())
    return ", ".join(sorted({group[path] for group in groups if path in group})) or NOT_SET
