"""Finds the rounds that were interrupted, and the paid answers that wait in their scratch folders.

A scratch folder also holds a copy of its round's plan, because `git clean` or `git stash -u`
removes an unsealed round from the ledger, and must not lose the answers with it.
"""

import shutil
from pathlib import Path

from benchledger.core.files import locked
from benchledger.ledger.artifacts import ARTIFACTS
from benchledger.ledger.store import started
from benchledger.ledger.stored import ITEMS, PLAN, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.plan import Plan

LOCK = ".lock"
EXECUTION_LOG = "execution.json"
_PLAN_COPY = "round"


def scratch_folder(root: Path, plan: Plan) -> Path:
    """It is not under `build/`, which a benchmark of a build tool may well delete."""
    return root / ARTIFACTS / f".running-{plan.experiment}-{plan.created:%Y%m%dT%H%M%S.%f}"


def keep_plan(stored: StoredRound, scratch: Path) -> None:
    shutil.rmtree(scratch / _PLAN_COPY, ignore_errors=True)
    copy = scratch / _PLAN_COPY / stored.id
    copy.mkdir(parents=True)
    for name in (ITEMS, PLAN) if stored.has_items else (PLAN,):  # The plan marks a whole copy.
        shutil.copyfile(stored.folder / name, copy / name)


def restored(root: Path, stored: StoredRound) -> StoredRound:
    """Put a round back into the ledger if only its copy is left."""
    in_ledger = StoredRound(root, stored.id)
    if in_ledger.folder != stored.folder:
        shutil.copytree(stored.folder, in_ledger.folder, dirs_exist_ok=True)
    return in_ledger


def interrupted_rounds(workspace: Workspace, name: str) -> list[StoredRound]:
    """List them newest first, less those that are withdrawn or that another round took over."""
    ledger, root = workspace.ledger, workspace.root
    copies = (
        file.parent for file in (root / ARTIFACTS).glob(f".running-*/{_PLAN_COPY}/*/*/{PLAN}")
    )
    lost = [
        StoredRound(root, round_id, copy)
        for copy in copies
        if ledger.name_today(copy.parent.name) == ledger.name_today(name)
        if (round_id := f"{copy.parent.name}/{copy.name}") not in ledger.rounds
    ]
    rounds = sorted([*ledger.rounds_of(name), *lost], key=lambda stored: started(stored.id))
    unsealed = [s for s in rounds if not (s.is_sealed or ledger.withdrawal_of_answers(s))]
    seconds = {started(stored.id) for stored in unsealed}  # One that takes over keeps the time.
    taken_over = {stored.plan.continues for stored in rounds if started(stored.id) in seconds}
    return [s for s in reversed(unsealed) if s.plan.origin == "run" and s.id not in taken_over]


def is_being_written(root: Path, stored: StoredRound) -> bool:
    lock = scratch_folder(root, stored.plan) / LOCK
    try:
        if lock.exists():
            with locked(lock, wait=False):
                pass
    except TimeoutError:
        return True
    return False


def waiting_answers(root: Path, stored: StoredRound) -> dict[int, int]:
    """Count by position the rows that the round's unrecorded runs have written."""
    scratch, recorded = scratch_folder(root, stored.plan), stored.finished_runs()

    def rows(file: Path) -> int:
        with file.open("rb") as lines:
            return max(0, sum(line.endswith(b"\n") for line in lines) - (file.suffix == ".csv"))

    return {
        run.position: sum(
            rows(file)
            for log in scratch.glob(f"{run.folder}-*/{EXECUTION_LOG}")
            for file in log.parent.glob("out/trials.*")
        )
        for run in stored.plan.schedule
        if run not in recorded
    }
