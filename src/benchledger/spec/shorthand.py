"""Spells out the keys of `bench.yaml` that stand for others: `pairwise` and `matrix`.

This happens once, as the file is read. A plan holds what was spelt out.
"""

from typing import Any

from benchledger.spec.experiment import WINS


def spelt_out(keys: Any) -> Any:
    """Leave whatever has the wrong shape for validation to refuse."""
    if isinstance(keys, dict) and keys.get("pairwise"):
        keys = _with_wins(keys)
    return keys


def _with_wins(keys: dict[str, Any]) -> dict[str, Any]:
    """The judge is the experiment's grader, and `wins` its main metric unless that is declared."""
    metrics = keys.get("metrics") or {}
    if isinstance(metrics, dict) and isinstance(own := metrics.get(WINS) or {}, dict):
        wins = {WINS: {"better": "higher", "range": [0, 1]} | own}
        metrics = metrics | wins if WINS in metrics else wins | metrics
    return keys | {"grade": keys.get("grade") or keys["pairwise"], "metrics": metrics}
