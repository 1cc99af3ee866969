"""Makes names that are safe for a public ledger, and that stay distinct after scrubbing."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from benchledger.core.scrub import scrub_reason, scrub_value
from benchledger.trials import columns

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


def public_version(text: str | None) -> str | None:
    return scrub_value(text or "") or None


def public_model(name: str | None) -> str | None:
    """Scrub a model's name. Of a local path, keep only the last part."""
    if name and _LOCAL_PATH.search(name) and "://" not in name.replace("file://", ""):
        name = re.split(r"[\\/]", name.rstrip("\\/"))[-1]
    return public_text(name)


def joined(names: Iterable[str | None]) -> str | None:
    return ", ".join(sorted({name for name in names if name})) or None


def numbered(names: Iterable[str]) -> list[str]:
    """Make public ids for benchmarks, and number those that share a name."""
    seen: Counter[str] = Counter()
    ids = []
    for name in names:
        seen[name] += 1
        ids.append(public_id(name if seen[name] == 1 else f"{name} ({seen[name]})"))
    return ids


def column_names(names: Iterable[str], taken: Collection[str] = ()) -> dict[str, str]:
    """Map each name to a column name that is safe in a result's id and is not in `taken`."""
    plain = {name: _column_name(name, taken) for name in names}
    uses = Counter(plain.values())
    return {
        name: column if uses[column] == 1 or column == name else f"{column}_{digest(name, 6)}"
        for name, column in plain.items()
    }


def _column_name(name: str, taken: Collection[str]) -> str:
    column = re.sub(r"[^\w.-]+", "_", public_id(name).replace("/", "_per_")).strip("_.-")
    return f"{column}_value" if not column or column in _RESERVED or column in taken else column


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
    return {
        key: name if uses[name.lower()] == 1 else f"{name}-{digest(key, 6)}"
        for key, name in names.items()
    }


def short_model(name: str | None) -> str:
    """Drop the provider from a model's name, for use in an arm's name."""
    return (public_model(name) or "").rpartition("/")[2]
