"""Expands the shorthand keys `pairwise` and `matrix`, once, as `bench.yaml` is read."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from benchledger.core.scrub import scrub
from benchledger.core.text import grouped
from benchledger.spec.experiment import WINS
from benchledger.spec.fields import as_list, as_text

_LONGEST_NAME = 64
_SHORT_VALUE = 8
_MOST_ARMS = 1000

Matrix = Mapping[str, Sequence[Any]]


def spelt_out(keys: Any) -> Any:
    """Expand an experiment's shorthand. Leave a value of the wrong shape for validation."""
    if isinstance(keys, dict) and keys.get("pairwise"):
        keys = _with_wins(keys)
    if isinstance(keys, dict) and keys.get("matrix") and isinstance(keys["matrix"], dict):
        keys = _with_grid(keys, {str(k): as_list(values) for k, values in keys["matrix"].items()})
    return keys


def _with_wins(keys: dict[str, Any]) -> dict[str, Any]:
    """Make the pairwise judge the grader, and add `wins` as the main metric if it is absent."""
    metrics = keys.get("metrics") or {}
    if isinstance(metrics, dict) and isinstance(own := metrics.get(WINS) or {}, dict):
        wins = {WINS: {"better": "higher", "range": [0, 1]} | own}
        metrics = metrics | wins if WINS in metrics else wins | metrics
    return keys | {"grade": keys.get("grade") or keys["pairwise"], "metrics": metrics}


def _with_grid(keys: dict[str, Any], matrix: Matrix) -> dict[str, Any]:
    """Give each combination an arm. `arms` can add keys to one of them, or add other arms."""
    if (size := math.prod(map(len, matrix.values()))) > _MOST_ARMS:
        raise ValueError(f"`matrix` would give {size:,} arms, and the most is {_MOST_ARMS:,}")
    given = keys.get("arms") or {}
    if not (size and isinstance(given, dict)):
        return keys
    names, arms = value_names(matrix), {}
    for words, values in zip(product(*names.values()), product(*matrix.values()), strict=True):
        name = ".".join(f"{_as_name(key)}-{word}" for key, word in zip(matrix, words, strict=True))
        params = dict(zip(matrix, values, strict=True))
        arm = {"params": params} | ({"model": params["model"]} if "model" in params else {})
        arms[name] = _merged(arm, given.get(name) or {})
    first = next(iter(arms))
    defaults = {"baseline": first} | ({"model": matrix["model"][0]} if "model" in matrix else {})
    found = {key: keys.get(key) or value for key, value in defaults.items()}
    return keys | found | {"arms": arms | {n: arm for n, arm in given.items() if n not in arms}}


def _merged(generated: dict[str, Any], own: Any) -> Any:
    if not isinstance(own, dict):
        return own
    params = own.get("params", {})
    params = generated["params"] | params if isinstance(params, dict) else params
    return generated | own | {"params": params}


def value_names(matrix: Matrix) -> dict[str, list[str]]:
    """Return each factor's values as they appear in the arms' names. Raise ValueError on a clash.

    Long values are cut to share the length of a name equally. Adding a short value renames no arm.
    """
    words = {factor: [_as_name(value) for value in values] for factor, values in matrix.items()}
    longest = [max(map(len, own), default=0) for own in words.values()]
    long_ones = sum(length > _SHORT_VALUE for length in longest)
    taken = sum(len(factor) + 2 for factor in matrix) + _SHORT_VALUE * (len(matrix) - long_ones)
    room = max((_LONGEST_NAME + 1 - taken) // max(long_ones, 1), _SHORT_VALUE)
    names = {factor: [word[:room].rstrip("-.") for word in own] for factor, own in words.items()}
    for factor, own in names.items():
        for name, value in zip(own, matrix[factor], strict=True):
            if not name:
                raise ValueError(f"in `matrix`, {value!r} has no letter or digit to name an arm by")
        for alike in (group for group in grouped(own, str.lower).values() if len(group) > 1):
            clash = f"in `matrix`, two values would both be named {factor}-{alike[0]}"
            raise ValueError(f"{clash}. List short names, and look the values up in your code")
    return names


def _as_name(value: Any) -> str:
    """Keep only what a folder's name may hold, and the sign of a number."""
    if isinstance(value, int | float):
        return str(as_text(value if isinstance(value, bool) else value + 0)).replace("+", "")
    text = scrub(value if isinstance(value, str) else json.dumps(value, default=str))
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-.")
