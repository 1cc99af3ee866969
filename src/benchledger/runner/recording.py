"""Records a round as it is conducted: the plan first, each run as it ends, the seal last."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from benchledger.analysis.analyse import analyse
from benchledger.core.errors import BenchError, RunError
from benchledger.core.files import project_lock, write_atomically
from benchledger.core.notices import Note, note
from benchledger.core.text import some_of
from benchledger.ledger.artifacts import track_artifacts
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import first_hashes, revealed_items, to_run
from benchledger.ledger.side_files import written_by
from benchledger.ledger.spending import is_over, round_spending, run_spending, spending_text, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.writer import RoundWriter
from benchledger.plans.schedule import PlannedRun
from benchledger.plans.side_files import ignored_files, written_since
from benchledger.runner.conductor import Conductor
from benchledger.runner.course import WHOLE_ROUND, Course
from benchledger.runner.executions import Block, Wanted
from benchledger.runner.interrupted import keep_plan
from benchledger.runner.kept_answers import KeptAnswers
from benchledger.runner.resumption import require_same_system, require_whole_block
from benchledger.runner.runs import FinishedRun, as_finished, keep_outputs
from benchledger.runner.top_up import KeptRun
from benchledger.trials.columns import ITEM, ITEM_HASH

_HASHES = "item-hashes.csv"


class Recorder:
    def __init__(
        self,
        conductor: Conductor,
        admit: Callable[[], None],
        resumed: StoredRound | None,
        kept: Sequence[KeptRun],
    ) -> None:
        """`admit` may refuse a new round. No other round begins between that and this one."""
        self._conductor = conductor
        self._admit = admit
        self._prepared = conductor.prepared
        self._writer = RoundWriter(resumed) if resumed else None
        self._earlier = resumed.run_records() if resumed else []
        self._recorded = {record.position for record in self._earlier}
        self._recovered: set[PlannedRun] = set()
        self._just_resumed = resumed is not None
        self._has_gone_on = False
        self._hash_file = conductor.scratch.folder / _HASHES
        self._hashes = first_hashes(
            [
                *(
                    run.parts[0].source.stored.items()
                    for run in kept[:1]
                    if not self._prepared.items
                ),
                _read_hashes(self._hash_file),
            ]
        )
        self._files_before = ignored_files(self._prepared.workspace, self._prepared.experiment)
        self._kept = KeptAnswers(self._prepared, kept, conductor.grader)
        self._unwritten: list[FinishedRun] = []
        self._course = Course(self._prepared, self._buy, self._add)

    def record(self) -> tuple[StoredRound, list[str]]:
        """The sealed round, and notes for the user."""
        course = self._course
        course.stop = next((record.stop for record in (*self._earlier, *self._kept.records)), None)
        try:
            # All of it comes first, since the budget counts whatever has been paid for.
            for block in self._blocks(Wanted(course.plan.schedule)):
                self._recover(block)
            course.follow(*WHOLE_ROUND)
            for run in self._unwritten:
                self._write(run)
            return self._seal()
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise RunError(
                f"{place}{error.strerror or error}", self._standing(), code="system-error"
            ) from error
        except BenchError as error:
            error.remedy = f"{error.remedy}\n{self._standing()}".strip()
            raise

    def _buy(self, wanted: Wanted) -> Iterator[FinishedRun]:
        """Take the answers that are kept or were recorded already, and execute the others."""
        for block in self._blocks(wanted):
            self._recover(block)
            if self._is_recorded(block):
                experiment, stored = self._prepared.experiment, self._begun().stored
                yield from (as_finished(experiment, stored.run(run)) for run in block.runs)
            else:
                for run in self._conductor.conduct(block, self._ready, is_final=wanted.is_final):
                    yield self._kept.run(run.record.position, run)
                # What it must match is settled only once something was executed again.
                self._just_resumed &= not (self._has_gone_on and wanted.is_final)
        yield from (
            self._kept.run(r.position) for r in wanted.runs if self._kept.is_whole(r.position)
        )

    def _blocks(self, wanted: Wanted) -> list[Block]:
        return [b for part in self._kept.missing(wanted) for b in self._conductor.blocks(part)]

    def _is_recorded(self, block: Block) -> bool:
        return all(run.position in self._recorded for run in block.runs)

    def _recover(self, block: Block) -> None:
        """Count what an earlier process paid for the block, and take in its answers."""
        if self._recovered.issuperset(block.runs):
            return
        self._recovered.update(block.runs)
        if self._is_recorded(block):
            spent = total(run_spending(self._begun().stored, run) for run in block.runs)
            self._conductor.meter.count(block.runs, sum(e.size for e in block.executions), spent)
        else:
            self._conductor.scratch.forget(block)  # It may be an earlier block with a run added.
            begun = self._conductor.recover(block)
            require_whole_block(block, self._recorded, [record.position for record in begun])
            self._earlier += begun

    def _ready(self, records: Sequence[RunRecord]) -> None:
        require_same_system(self._prepared.experiment, self._kept.records, records)
        if self._just_resumed:
            require_same_system(self._prepared.experiment, self._earlier, records)
            self._has_gone_on = True
        self._begun()

    def _begun(self) -> RoundWriter:
        """Only when a run is about to execute, so that a failed set-up costs no look."""
        if self._writer is None:
            prepared = self._prepared
            items = prepared.items.table if prepared.items else None
            with project_lock(prepared.root):
                self._admit()
                self._writer = RoundWriter.begin(prepared.root, prepared.plan, items)
            keep_plan(self._writer.stored, self._conductor.scratch.folder)
        return self._writer

    def _add(self, run: FinishedRun) -> None:
        if run.record.position in self._recorded:
            return
        if self._kept.is_whole(run.record.position):
            # Until something was bought, a top-up can still be refused without leaving a round.
            self._unwritten.append(run)
        else:
            self._write(run)

    def _write(self, run: FinishedRun) -> None:
        prepared, writer = self._prepared, self._begun()
        self._hashes = first_hashes([self._hashes, run.trials])
        if len(self._hashes):  # A resumed round compares its later runs with these too.
            write_atomically(self._hash_file, self._hashes.write_csv())
        record = keep_outputs(prepared.root, writer.stored.id, self._course.plan, run)
        wrote = written_since(prepared.workspace, prepared.experiment, self._files_before)
        is_resumed = record.resumed or (self._just_resumed and self._has_gone_on)
        record = record.model_copy(
            update={"resumed": is_resumed, "wrote": tuple(sorted({*record.wrote, *wrote}))}
        )
        items = prepared.items.table if prepared.items else None
        writer.add_run(to_run(prepared.experiment, items, record, run.trials, self._hashes))

    def _seal(self) -> tuple[StoredRound, list[str]]:
        """From the files as they were written, which is all that anyone will ever have."""
        prepared, writer = self._prepared, self._begun()
        stored = writer.stored
        if not stored.has_items:
            tables = [stored.run(planned).trials for planned in stored.plan.schedule]
            writer.add_items(revealed_items(prepared.experiment, [self._hashes, *tables]))
        analysis = analyse(stored.load())
        notes = [
            *self._closing_notes(),
            *self._conductor.notes,
            *track_artifacts(prepared.root, stored),
        ]
        return writer.seal(analysis), list(dict.fromkeys(notes))

    def _closing_notes(self) -> Iterator[str]:
        experiment, spent = self._prepared.experiment, round_spending(self._begun().stored)
        if earlier := self._prepared.plan.continues:
            yield Note(
                f"The grading has changed since {earlier}, so this round took over its answers.",
                "answers-taken-over",
            )
        plan, stored = self._prepared.plan, self._begun().stored
        named = {name for files in plan.file_sets.values() for name in files.named or ()}
        if outputs := sorted(named & written_by(stored)):
            yield taken_for_outputs(outputs)
        for metric, limit in experiment.budget.items():
            if is_over(spent, metric, limit):
                budget = spending_text(experiment, {metric: limit})
                yield Note(
                    f"The last answers took the round past its budget of {budget}.", "over-budget"
                )

    def _standing(self) -> str:
        if self._writer is None:
            return "Nothing was recorded."
        stored, planned = self._writer.stored, len(self._course.plan.schedule)
        return (
            f"{stored.id} stays unsealed, with {len(stored.finished_runs())} of {planned} runs. "
            f"`bench run {stored.experiment} --resume` goes on, and keeps what was paid for."
        )


@note
def taken_for_outputs(files: list[str]) -> str:
    return (
        f"{some_of(files)} changed while the round ran, so it is treated as an output and not as "
        "code. If you edited it, list it under `code` or `instrument`, and run again."
    )


def _read_hashes(path: Path) -> pl.DataFrame:
    schema = {ITEM: pl.String, ITEM_HASH: pl.String}
    with suppress(FileNotFoundError):
        return pl.read_csv(path.read_bytes(), schema=schema)
    return pl.DataFrame(schema=schema)
