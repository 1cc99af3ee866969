"""Hashes what a round was measured on, and finds where the system's state changed."""

from collections.abc import Sequence
from itertools import pairwise

from benchledger.core.hashing import hash_json
from benchledger.core.text import grouped
from benchledger.ledger.records import RunRecord
from benchledger.plans.plan import Plan
from benchledger.spec.state import Reading, movements, watched


def fingerprint(plan: Plan, item_set: str, runs: Sequence[RunRecord]) -> str:
    """Hash what a round was measured on. Arms that have a setup each add their own state."""
    probe = plan.declaration.probe
    states = {
        name: watched(found[0][1], probe)
        for name, group in state_groups(plan, runs).items()
        if (found := readings(group))
    }
    return hash_json([plan.dataset and plan.dataset.sha256, item_set, states])


def state_groups(plan: Plan, runs: Sequence[RunRecord]) -> dict[str, list[RunRecord]]:
    """Group the runs whose states must agree: by arm if arms have a setup, or else under ""."""
    if not plan.declaration.has_setup:
        return {"": list(runs)} if runs else {}
    return grouped(runs, lambda run: run.arm)


def readings(runs: Sequence[RunRecord]) -> list[tuple[str, Reading]]:
    """List the snapshots of the system's state in order, each with when it was taken."""
    return [
        (f"{when} run {run.position} ({run.arm})", reading)
        for run in runs
        for when, reading in (("before", run.state_before), ("after", run.state_after))
        if reading is not None
    ]


def state_changes(plan: Plan, runs: Sequence[RunRecord]) -> list[tuple[str, list[str]]]:
    """List what changed among runs whose states should agree, and when it was first seen."""
    return [
        (when, moved)
        for (_, before), (when, after) in pairwise(readings(runs))
        if (moved := movements(before, after, plan.declaration.probe))
    ]
