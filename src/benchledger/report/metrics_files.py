"""Writes each experiment's latest main results to `metrics/EXPERIMENT.json`, for `dvc metrics`."""

import json

from benchledger.core.errors import CheckError
from benchledger.core.files import write_atomically
from benchledger.core.result import Result
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace

METRICS = "metrics"


def refresh_metrics(workspace: Workspace) -> None:
    """Write only the files that changed, so that a clean checkout stays clean."""
    ledger = workspace.ledger
    recorded = (stored.experiment for stored in ledger.rounds.values())
    for experiment in dict.fromkeys([*workspace.config.experiments, *recorded]):
        path = workspace.root / METRICS / f"{experiment}.json"
        if ledger.name_today(experiment) != experiment:
            path.unlink(missing_ok=True)
            continue
        latest = ledger.latest(experiment)
        if latest is None and not path.exists():
            continue
        content = (json.dumps(_headlines(latest), indent=2) + "\n").encode()
        if not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != content:
            write_atomically(path, content, durable=False)


def _headlines(stored: StoredRound | None) -> dict[str, dict[str, object]]:
    """Use the recorded results, since recomputed last digits can differ between machines."""
    try:
        results = stored.recorded.results if stored and not stored.seal_problems else ()
    except CheckError:
        return {}
    return {r.id: _headline(r) for r in results if r.is_leading}


def _headline(result: Result) -> dict[str, object]:
    if result.verdict == "invalid":  # DVC's tables have no room for a caveat, so give no number.
        return {"verdict": result.verdict}
    name = "delta" if result.kind == "difference" else "value"
    numbers = {name: result.value, "low": result.low, "high": result.high}
    rounded = {key: float(f"{n:.6g}") for key, n in numbers.items() if n is not None}
    return {**rounded, **({"verdict": result.verdict} if result.verdict else {})}
