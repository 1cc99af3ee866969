"""Sorts the runs in one folder into arms, so that another system is not taken for a rerun."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from benchledger.reading.harnesses._names import arm_names, short_model
from benchledger.trials.columns import ITEM
from benchledger.trials.conditions import NOT_SET, Recorded, differences
from benchledger.trials.sheet import Sheet


def with_arms(sheets: Sequence[Sheet], models: Sequence[str | None]) -> list[Sheet]:
    """Give each sheet an arm, named for its model and for the settings that set it apart."""
    by_model = defaultdict(list)
    for sheet, model in zip(sheets, models, strict=True):
        by_model[model].append(sheet)
    varied = {model: _varied(own) for model, own in by_model.items()}
    keys, parts = [], {}
    for sheet, model in zip(sheets, models, strict=True):
        values = tuple(_value(_system(sheet), path) for path in varied[model])
        keys.append(key := (model, values) if values else model)
        parts[key] = [short_model(model), _variant_name(varied[model], values)]
    names = arm_names(parts)
    return [replace(sheet, arm=names[key]) for sheet, key in zip(sheets, keys, strict=True)]


def _system(sheet: Sheet) -> Recorded:
    return sheet.facts.prompting | sheet.facts.settings


def _varied(sheets: Sequence[Sheet]) -> list[str]:
    """List the settings that differ between runs of the same items.

    Runs of other tasks may well have other settings. Each setting is given by its path inside its
    group, since a group may be named for its task.
    """
    paths: list[str] = []
    for first, second in combinations(sheets, 2):
        ours, theirs = _system(first), _system(second)
        found = [
            dotted.removeprefix(f"{name}.")
            for name in ours
            if name in theirs and ours[name] != theirs[name]
            for dotted in differences([{name: ours[name]}, {name: theirs[name]}])
        ]
        if set(found) - set(paths) and first.rows[ITEM].is_in(second.rows[ITEM].implode()).any():
            paths = list(dict.fromkeys([*paths, *found]))
    return paths


def _value(system: Recorded, path: str) -> str:
    groups = (entry if isinstance(entry, dict) else {name: entry} for name, entry in system.items())
    return ", ".join(sorted({group[path] for group in groups if path in group})) or NOT_SET


def _variant_name(names: Sequence[str], values: Sequence[str]) -> str:
    """Join the values into a name. A number is preceded by the name of its setting."""
    words = (
        value if value[:1].isalpha() and " " not in value else f"{name.rpartition('.')[2]}-{value}"
        for name, value in zip(names, values, strict=True)
    )
    return "-".join(dict.fromkeys(words))
