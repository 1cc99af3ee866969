"""Works out what the system under test sees of each row of a dataset."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.datasets.rows import DatasetRows
from benchledger.spec.config import CONFIG_NAME, Dataset
from benchledger.trials.cells import fold

_MOSTLY_DISTINCT = 0.9


def without_key(dataset: Dataset, row: dict[str, Any]) -> dict[str, Any]:
    """Keep only a row's id and its `inputs`."""
    return _picked(row, [dataset.item, *dataset.inputs])


def require_inputs(data: DatasetRows) -> None:
    """Refuse a misspelt name in `inputs`, since the command would get no such field."""
    for field in data.dataset.inputs:
        if not any(_picked(row, [field]) for row in data.rows):
            cause = f"`inputs` names {field!r}, which no row of {data.dataset.path} has"
            remedy = f"{suggest(field, data.rows[0])} List the fields that the command reads."
            raise InputError(Problem(cause, CONFIG_NAME), remedy.strip(), code="no-such-input")


def holdout_twins(data: DatasetRows, held_out: Collection[str]) -> list[str]:
    """Find the held-out items whose inputs, apart from case and spacing, a tuning row has too.

    Without `inputs`, whole rows are compared, less their ids and the fields that choose splits.
    """
    dataset = data.dataset
    apart = {dataset.item, *(field for split in dataset.splits.values() for field in split.where)}
    ignored = {fold(field.partition(".")[0]) for field in apart}

    def content(row: dict[str, Any]) -> str:
        seen = _picked(row, dataset.inputs or (key for key in row if fold(key) not in ignored))
        return json.dumps(_normalised(seen), sort_keys=True, default=str) if seen else ""

    contents = dict(zip(data.ids, map(content, data.rows), strict=True))
    tuning = [text for item, text in contents.items() if item not in held_out]
    known = set(tuning) - {""}
    if not dataset.inputs and len(known) < _MOSTLY_DISTINCT * len(tuning):
        return []  # The rows hold only labels, and the command finds each input by its id.
    return [item for item in held_out if contents[item] in known]


def _picked(row: dict[str, Any], fields: Iterable[str]) -> dict[str, Any]:
    """Copy the named fields. A dotted name such as `task.prompt` picks part of an object."""
    names, picked = [fold(field) for field in fields], {}
    for key, value in row.items():
        start = f"{fold(key)}."
        inner = [name.removeprefix(start) for name in names if name.startswith(start)]
        if fold(key) in names or any(start.startswith(f"{name}.") for name in names):
            picked[key] = value
        elif inner and isinstance(value, dict) and (part := _picked(value, inner)):
            picked[key] = part
    return picked


def _normalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normalised(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_normalised(inner) for inner in value]
    return " ".join(value.casefold().split()) if isinstance(value, str) else value
