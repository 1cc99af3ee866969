"""Appends one round: the plan first, then each run, and the seal last."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import polars as pl

from benchledger.core.clock import now, stamp
from benchledger.core.errors import CheckError
from benchledger.core.files import TEMPORARY_SUFFIX, write_atomically
from benchledger.ledger.format import encode
from benchledger.ledger.records import Analysis, Seal
from benchledger.ledger.round import Round, Run, trial_columns
from benchledger.ledger.schema_check import results_problems, run_problems
from benchledger.ledger.stored import ITEMS, PLAN, RESULTS, RUN, SEAL, TRIALS, StoredRound
from benchledger.ledger.tables import encode_table, in_ledger_order
from benchledger.plans.plan import Plan
from benchledger.trials.columns import item_dtypes


class RoundWriter:
    """Writes a round in atomic steps, and refuses anything that fails its schema."""

    def __init__(self, stored: StoredRound) -> None:
        """Continue writing an interrupted round."""
        if stored.is_sealed:
            message = f"{stored.id} is sealed, and the ledger only grows."
            raise CheckError(message, code="round-sealed", round=stored.id)
        self.stored = stored

    @classmethod
    def begin(cls, root: Path, plan: Plan, items: pl.DataFrame | None) -> Self:
        """Start a new round. `items` is None if only the runs will reveal them."""
        stored = StoredRound(root, new_round_id(plan))
        with _appearing_whole(stored.folder) as folder:
            write_atomically(folder / PLAN, encode(plan))
            if items is not None:
                cls(StoredRound(root, stored.id, folder)).add_items(items)
        return cls(stored)

    def add_items(self, items: pl.DataFrame) -> None:
        table = in_ledger_order(items, item_dtypes(self.stored.plan.declaration.kept_tags))
        write_atomically(self.stored.folder / ITEMS, encode_table(table))

    def add_run(self, run: Run) -> None:
        plan = self.stored.plan
        if run.record.position > len(plan.schedule):
            plan = plan.with_confirming_run(run.record.arm, run.record.step)
        planned = plan.schedule[run.record.position - 1]
        trials = in_ledger_order(run.trials, trial_columns(plan.declaration))
        if problems := run_problems(plan, [Run(run.record, trials)], self.stored.name_of):
            raise CheckError(problems, "The run was not recorded.", code="fails-schema")
        with _appearing_whole(self.stored.folder / planned.folder) as folder:
            write_atomically(folder / TRIALS, encode_table(trials))
            write_atomically(folder / RUN, encode(run.record))
        self.stored.plan = plan

    def seal(self, analysis: Analysis) -> StoredRound:
        stored = self.stored
        if problems := results_problems(stored.plan, analysis.results, stored.name_of):
            raise CheckError(problems, "The round was not sealed.", code="fails-schema")
        for leftover in list(stored.folder.glob(f".*{TEMPORARY_SUFFIX}")):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        write_atomically(stored.folder / RESULTS, encode(analysis))
        seal = Seal(round=stored.id, sealed=now(), files=stored.hash_files())
        write_atomically(stored.folder / SEAL, encode(seal))
        _flush_folder(stored.folder)
        return stored


def new_round_id(plan: Plan) -> str:
    return f"{plan.experiment}/{stamp(plan.created)}-{secrets.token_hex(4)}"


def write_whole_round(root: Path, round_id: str, round_: Round, analysis: Analysis) -> StoredRound:
    """Write and seal a round that is complete in memory, in one atomic step."""
    stored = StoredRound(root, round_id)
    with _appearing_whole(stored.folder) as folder:
        write_atomically(folder / PLAN, encode(round_.plan))
        writer = RoundWriter(StoredRound(root, round_id, folder))
        writer.add_items(round_.items)
        for run in round_.runs:
            writer.add_run(run)
        writer.seal(analysis)
    return stored


@contextmanager
def _appearing_whole(target: Path) -> Iterator[Path]:
    """Yield a temporary folder, and rename it to `target` once it is filled."""
    staging = target.with_name(f".{target.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    staging.mkdir(parents=True)
    try:
        yield staging
        staging.rename(target)
        _flush_folder(target.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _flush_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
