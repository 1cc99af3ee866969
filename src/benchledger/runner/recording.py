"""Records a round as it is conducted: the plan first, each run as it ends, and the seal last."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import polars as pl

from benchledger.analysis.analyse import analyse
from benchledger.core.errors import BenchError, RunError
from benchledger.core.files import project_lock, write_atomically
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.datasets.items import load_items
from benchledger.ledger.artifacts import track_artifacts
from benchledger.ledger.round import first_hashes, revealed_items, to_run
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import written_by
from benchledger.ledger.writer import RoundWriter
from benchledger.plans.derived import continuing_plan
from benchledger.plans.side_files import ignored_files, require_checked_out, written_since
from benchledger.runner.conductor import Conductor
from benchledger.runner.course import WHOLE_ROUND, Course
from benchledger.runner.executions import Wanted
from benchledger.runner.interrupted import claim_interrupted, keep_plan, scratch_folder
from benchledger.runner.meter import Meter
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun, keep_outputs
from benchledger.runner.top_up import kept_runs
from benchledger.spec.roles import Role
from benchledger.trials.columns import ITEM, ITEM_HASH


def record_round(
    prepared: Prepared,
    admit: Callable[[], None] | None,
    jobs: int,
    scheduler: str | None,
    progress: Progress,
) -> tuple[StoredRound, list[str]]:
    """Record a round, and return it with notes for the user.

    `admit` may refuse a new round by raising. Without it, the interrupted round is resumed.
    """
    require_checked_out(prepared.workspace, prepared.plan.experiment, prepared.plan.watched_paths)
    with ExitStack() as stack:
        resumed = folder = None
        if admit:
            admit()  # It is asked again later. Asking now spares a wait for the system to settle.
        else:
            resumed, prepared = _resuming(prepared, stack)
            folder = scratch_folder(prepared.root, resumed.plan)
        kept = kept_runs(prepared.workspace, prepared.plan, prepared.table)
        meter = Meter(prepared.experiment, progress)
        conductor = Conductor(
            stack, prepared, meter, jobs, scheduler, folder=folder, kept=kept, resumed=resumed
        )
        # Without a dataset, the first round's runs have said which hash each item has.
        known = [run.parts[0].source.stored.items() for run in kept[:1] if not prepared.items]
        return _Recorder(prepared, conductor, admit, resumed, known).record()


def _resuming(today: Prepared, stack: ExitStack) -> tuple[StoredRound, Prepared]:
    """Claim the interrupted round, and prepare to go on under the analysis that it froze."""
    workspace, root, items = today.workspace, today.root, today.items
    stored = claim_interrupted(workspace, today.plan, stack)
    if not workspace.has_todays_grading(stored):
        # A plan is never edited, so a new round takes over the answers, and grades them all again.
        plan = continuing_plan(stored.plan, today.plan).replace(continues=stored.id)
        with project_lock(root):
            table = stored.items() if stored.has_items and items else None
            stored = RoundWriter.begin(root, plan, table).stored
        keep_plan(stored, scratch_folder(root, plan))
    plan, frozen = stored.plan.before_confirming(), stored.plan.declaration
    experiment = today.experiment.with_arms_named_as(frozen).taking([Role.ANALYSIS], frozen)
    if experiment.kept_tags != today.experiment.kept_tags:
        items = load_items(root, workspace.config, experiment, execute=True)
    return stored, replace(today, plan=plan, items=items, experiment=experiment)


class _Recorder:
    def __init__(
        self,
        prepared: Prepared,
        conductor: Conductor,
        admit: Callable[[], None] | None,
        resumed: StoredRound | None,
        known_hashes: list[pl.DataFrame],
    ) -> None:
        self._prepared, self._conductor, self._admit = prepared, conductor, admit
        self._writer = RoundWriter(resumed) if resumed else None
        self._course = Course(prepared, conductor.buy)
        self._files_before = ignored_files(prepared.workspace, prepared.experiment)
        self._hash_file = conductor.scratch.folder / "item-hashes.csv"
        saved = self._hash_file.read_bytes() if self._hash_file.exists() else b"item,item_hash\n"
        schema = {ITEM: pl.String, ITEM_HASH: pl.String}
        self._hashes = first_hashes([*known_hashes, pl.read_csv(saved, schema=schema)])
        conductor.before_executing = self._begun

    def record(self) -> tuple[StoredRound, list[str]]:
        course, conductor, unwritten = self._course, self._conductor, list[FinishedRun]()
        earlier = (*conductor.recorded.values(), *conductor.kept.records)
        course.stop = next((record.stop for record in earlier), None)

        def keep(run: FinishedRun) -> None:
            if (position := run.record.position) not in conductor.recorded:
                # Until something is bought, a top-up can still be refused without leaving a round.
                (unwritten.append if conductor.kept.is_whole(position) else self._write)(run)

        try:
            conductor.plan_for(Wanted(course.plan.schedule))  # The budget counts all that is paid.
            course.follow(*WHOLE_ROUND, keep=keep)
            for run in unwritten:
                self._write(run)
            return self._seal()
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise RunError(cause, self._standing(), code="system-error") from error
        except BenchError as error:
            error.remedy = f"{error.remedy}\n{self._standing()}".strip()
            raise

    def _begun(self) -> RoundWriter:
        """Write the plan if that is not done. It is put off, so a failed set-up costs no look."""
        if self._writer is None:
            prepared = self._prepared
            with project_lock(prepared.root):  # No other round may begin after `admit` has agreed.
                if self._admit:
                    self._admit()
                self._writer = RoundWriter.begin(prepared.root, prepared.plan, prepared.table)
            keep_plan(self._writer.stored, self._conductor.scratch.folder)
        return self._writer

    def _write(self, run: FinishedRun) -> None:
        prepared, experiment, writer = self._prepared, self._prepared.experiment, self._begun()
        self._hashes = first_hashes([self._hashes, run.trials])
        if len(self._hashes):  # A resumed round compares its later runs with these too.
            write_atomically(self._hash_file, self._hashes.write_csv())
        record = keep_outputs(prepared.root, writer.stored.id, self._course.plan, run).record
        wrote = written_since(prepared.workspace, experiment, self._files_before)
        record = record.replace(wrote=tuple(sorted({*record.wrote, *wrote})))
        writer.add_run(to_run(experiment, prepared.table, record, run.trials, self._hashes))

    def _seal(self) -> tuple[StoredRound, list[str]]:
        """Analyse the files as they were written, which is all that anyone else will have."""
        prepared, writer = self._prepared, self._begun()
        stored = writer.stored
        if not stored.has_items:
            tables = [stored.run(planned).trials for planned in stored.plan.schedule]
            writer.add_items(revealed_items(prepared.experiment, [self._hashes, *tables]))
        analysis = analyse(stored.load())
        notes = [*self._conductor.notes, *track_artifacts(prepared.root, stored)]
        if files := sorted(prepared.plan.named_files & written_by(stored)):
            text = (
                f"{some_of(files)} changed while the round ran, so it counts as an output and not "
                "as code. If you edited it, list it under `code` or `instrument`, and run again."
            )
            notes.insert(0, Note(text, "taken-for-outputs", {"files": files}))
        return writer.seal(analysis), list(dict.fromkeys(notes))

    def _standing(self) -> str:
        if self._writer is None:
            return "Nothing was recorded."
        stored, planned = self._writer.stored, len(self._course.plan.schedule)
        return (
            f"{stored.id} stays unsealed, with {len(stored.finished_runs())} of {planned} runs. "
            f"`bench run {stored.experiment} --resume` goes on, and keeps what was paid for."
        )
