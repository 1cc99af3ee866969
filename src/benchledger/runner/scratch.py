"""Where a round's commands write until the round is sealed. Its lock marks a live round.

What an interrupted round has paid for is found here again, so that only the rest is executed.
"""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from benchledger.core.clock import now
from benchledger.core.errors import InputError
from benchledger.core.files import write_atomically
from benchledger.core.notices import Note
from benchledger.core.record import Record
from benchledger.core.scrub import scrub_reason
from benchledger.datasets.items import Naming
from benchledger.ledger.artifacts import files_under
from benchledger.ledger.outputs import TRIAL_FILES, Output, read_answers, rows_by_item
from benchledger.ledger.records import Environment, OutputRecord, RunRecord
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import PlannedRun
from benchledger.runner.executions import Block, Execution
from benchledger.runner.executors import OUT, Exit
from benchledger.runner.interrupted import EXECUTION_LOG, locked_scratch, scratch_folder
from benchledger.runner.preparation import Prepared
from benchledger.runner.rows_file import drop_torn_row, is_rows_file, narrowed
from benchledger.runner.runs import trials_of
from benchledger.runner.system import environment
from benchledger.trials.sheet import Sheet

SKIP_STATUS = 77
_IGNORE = ".gitignore"

_Record = TypeVar("_Record", bound=Record)


@contextmanager
def scratch_for(root: Path, plan: Plan) -> Iterator[Path]:
    with locked_scratch(scratch_folder(root, plan)) as folder:
        yield folder


def fresh_folder(parent: Path, label: str) -> Path:
    """Never one that was used before, in which something left running could still write."""
    parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{label}-", dir=parent))


class ExecutionLog(Record):
    """What is known of an execution: written beside `BENCH_OUT` as it starts, and as it ends."""

    repeat: int
    shard: int
    items: tuple[str, ...] | None
    started: datetime
    environment: Environment
    finished: datetime | None = None
    status: int | None = None
    reason: str | None = None
    attempts: int = 1
    remote: bool = False


class RunLog(Record):
    """What is known of a run that is not recorded yet."""

    record: RunRecord
    in_a_turn: bool
    """The state has not been read since its last execution began."""


@dataclass(frozen=True)
class Answered:
    """An execution whose answers count."""

    log: ExecutionLog
    """If it was interrupted, `items` are only those that it finished."""
    out: Path
    sheets: dict[str, list[Sheet]]
    """By arm."""
    naming: Naming
    interrupted: bool = False
    skipped: bool = False

    @cached_property
    def rows(self) -> Counter[str]:
        """For each item, as many as the arm that has fewest."""
        first, *others = [rows_by_item(sheets) for sheets in self.sheets.values()] or [Counter()]
        for other in others:
            first &= other
        return first

    def output(self, arm: str) -> Output:
        sheets = self.sheets.get(arm, [])
        record = OutputRecord(
            arm=arm,
            repeat=self.log.repeat,
            shard=self.log.shard,
            dataset=self.naming.dataset,
            id_field=self.naming.field,
            item_prefix=self.naming.prefix,
            items=None if sheets else self.log.items,
            interrupted=self.interrupted,
            skipped=self.skipped,
            reason=self.log.reason if self.skipped else None,
        )
        return Output(record, self.out, sheets)


@dataclass(frozen=True)
class Mark:
    """How far some executions had got at one moment."""

    time_ns: int
    sizes: dict[Path, int]
    """Of the files of rows."""
    ended: frozenset[Path]


class Scratch:
    """The executions of the runs that are not recorded yet."""

    def __init__(self, prepared: Prepared, folder: Path) -> None:
        self.folder = folder
        self._experiment = prepared.experiment
        self._naming = prepared.naming
        self._is_fixed_workload = prepared.items is None or self._experiment.unit == "trial"
        self._answered: dict[PlannedRun, list[Answered]] = defaultdict(list)
        """By the first of an execution's runs."""

    def begin(self, execution: Execution) -> Path:
        """The folder for an execution that is about to start."""
        folder = fresh_folder(self.folder, execution.runs[0].folder)
        log = ExecutionLog(
            repeat=execution.repeat,
            shard=execution.shard,
            items=execution.items,
            started=now(),
            environment=environment(),
        )
        _save(folder / EXECUTION_LOG, log)
        return folder

    def end(self, execution: Execution, folder: Path, ended: Exit) -> Answered | None:
        """None if the command failed. InputError if it wrote nothing usable."""
        said = "".join(ended.process.stderr.last_lines()[-1:])
        log = ExecutionLog(
            repeat=execution.repeat,
            shard=execution.shard,
            items=execution.items,
            status=ended.process.status,
            reason=scrub_reason(said) or None,
            **{key: value for key, value in vars(ended).items() if key != "process"},
        )
        _save(folder / EXECUTION_LOG, log)
        if answered := self._finished(execution.arms, folder / OUT, log):
            self._answered[execution.runs[0]].append(answered)
        return answered

    def mark(self, folders: Sequence[Path]) -> Mark:
        files = (folder / OUT / name for folder in folders for name in TRIAL_FILES)
        sizes = {file: file.stat().st_size for file in files if file.is_file()}
        ended = frozenset(each.out.parent for own in self._answered.values() for each in own)
        return Mark(time.time_ns(), sizes, ended)

    def roll_back(self, folders: Sequence[Path], marks: Sequence[Mark]) -> None:
        """Keep only what had been written by the last mark, as if the commands had died there."""
        mark = marks[-1] if marks else Mark(0, {}, frozenset())
        for folder in (folder for folder in folders if folder not in mark.ended):
            sizes = {file: size for file, size in mark.sizes.items() if file.parents[1] == folder}
            log = _load(folder / EXECUTION_LOG, ExecutionLog)
            self.discard(folder)
            if log and any(sizes.values()):
                for file, size in sizes.items():
                    write_atomically(file, file.read_bytes()[:size])
                _save(folder / EXECUTION_LOG, log.model_copy(update={"status": None}))

    def discard(self, folder: Path) -> None:
        """Its files stay for the user to see, and never count."""
        (folder / EXECUTION_LOG).unlink(missing_ok=True)

    def answered(self, runs: Sequence[PlannedRun]) -> list[Answered]:
        return self._answered[runs[0]]

    def forget(self, block: Block) -> None:
        for run in block.runs:
            self._answered.pop(run, None)

    def rest_of(self, executions: Sequence[Execution]) -> list[Execution]:
        """Those that have something left to do, each with only that."""
        covered: dict[tuple[PlannedRun, int], set[str]] = {}
        for run in {execution.runs[0] for execution in executions}:
            for each in self._answered[run]:
                own = covered.setdefault((run, each.log.repeat), set())
                own.update(each.log.items or (), each.rows)
        rest = []
        for execution in executions:
            if (done := covered.get((execution.runs[0], execution.repeat))) is None:
                rest.append(execution)
            elif items := tuple(item for item in execution.items or () if item not in done):
                rest.append(replace(execution, items=items))
        return rest

    def run_log(self, run: PlannedRun) -> RunLog | None:
        return _load(self.folder / f"{run.folder}.json", RunLog)

    def save_run(self, run: PlannedRun, record: RunRecord, *, in_a_turn: bool) -> None:
        _save(self.folder / f"{run.folder}.json", RunLog(record=record, in_a_turn=in_a_turn))

    def recover(self, block: Block) -> list[str]:
        """Takes in what an earlier process left of the block. Returns notes on what is lost."""
        notes: list[str] = []
        for runs in dict.fromkeys(execution.runs for execution in block.executions):
            notes += self._recover(runs)
        is_timed = any(metric.is_timing for metric in self._experiment.metrics.values())
        if self._is_fixed_workload and is_timed and self.rest_of(block.executions):
            for run in block.runs:
                for each in self._answered.pop(run, []):
                    self.discard(each.out.parent)
                    notes.append(_again(run, "joining timings of two sittings would bias them"))
        for run in block.runs:
            if not any(self._answered[each] for each in block.runs):
                (self.folder / f"{run.folder}.json").unlink(missing_ok=True)
        return notes

    def _recover(self, runs: tuple[PlannedRun, ...]) -> Iterator[str]:
        run, arms = runs[0], [each.arm for each in runs]
        folders = self.folder.glob(f"{run.folder}-*/")
        logs = [(f, log) for f in folders if (log := _load(f / EXECUTION_LOG, ExecutionLog))]
        for folder, log in sorted(logs, key=lambda pair: pair[1].started):
            out = folder / OUT
            try:
                if answered := self._finished(arms, out, log) or self._begun(arms, out, log):
                    self._answered[run].append(answered)
                    continue
                why = (
                    "the trials of a fixed workload cannot be split between executions"
                    if self._is_fixed_workload
                    else "only rows in trials.jsonl or trials.csv can be kept in part"
                )
            except InputError:
                why = "what it had written is not usable"
            if any(path.stat().st_size for _, path in files_under(out)):
                yield _again(run, why)
            self.discard(folder)
        self.keep_whole_items(runs)

    def _finished(self, arms: list[str], out: Path, log: ExecutionLog) -> Answered | None:
        if log.status in (0, *self._experiment.ok_exit):
            return self._read(arms, out, log)
        if log.status == SKIP_STATUS:
            return Answered(log, out, {}, self._naming(log.items), skipped=True)
        return None

    def _begun(self, arms: list[str], out: Path, log: ExecutionLog) -> Answered | None:
        if self._is_fixed_workload:
            return None
        written = max((path.stat().st_mtime for _, path in files_under(out)), default=0)
        drop_torn_row(out)
        log = log.model_copy(update={"finished": datetime.fromtimestamp(written, UTC)})
        answered = replace(self._read(arms, out, log), interrupted=True)
        is_plain = all(is_rows_file(out, sheets) for sheets in answered.sheets.values())
        return answered if is_plain else None

    def _read(self, arms: list[str], out: Path, log: ExecutionLog) -> Answered:
        naming = self._naming(log.items)
        answered = Answered(log, out, read_answers(out, self._experiment, arms, naming), naming)
        for arm, sheets in answered.sheets.items():  # A bad cell shows now, before more is paid.
            if self._experiment.grade:
                rows_by_item(sheets)
            else:
                trials_of(self._experiment, answered.output(arm))
        return answered

    def keep_whole_items(self, runs: Sequence[PlannedRun]) -> None:
        """Leaves interrupted executions only the items that they finished and no other reported.

        A command may write several rows for an item, and only other items can tell how many.
        """
        everything = self._answered[runs[0]]
        if not any(each.interrupted for each in everything):
            return
        finished = [n for each in everything if not each.interrupted for n in each.rows.values()]
        most = max((n for each in everything for n in each.rows.values()), default=1)
        whole = min(finished, default=most)
        reported: dict[int, set[str]] = defaultdict(set)
        kept = []
        for each in sorted(everything, key=lambda each: each.interrupted):
            others = reported[each.log.repeat]
            if not each.interrupted:
                kept.append(each)
            elif items := [i for i, n in each.rows.items() if n >= whole and i not in others]:
                kept.append(self._narrowed(each, items))
            else:
                self.discard(each.out.parent)
                continue
            others.update(kept[-1].rows)
        self._answered[runs[0]] = sorted(kept, key=lambda each: each.log.started)

    def _narrowed(self, answered: Answered, items: list[str]) -> Answered:
        sheets = [sheet for own in answered.sheets.values() for sheet in own]
        log = answered.log.model_copy(update={"items": tuple(items)})
        if len(rows_by_item(sheets)) == len(items):
            return replace(answered, log=log)
        write_atomically(sheets[0].files[0], narrowed(sheets, items, answered.naming))
        return replace(self._read(list(answered.sheets), answered.out, log), interrupted=True)


def _again(run: PlannedRun, why: str) -> str:
    return Note(
        f"Run {run.position} ({run.arm}) was cut off, and starts again: {why}.",
        "run-restarted",
        {"arm": run.arm},
    )


def _save(path: Path, record: Record) -> None:
    write_atomically(path, record.model_dump_json(), durable=False)


def _load(path: Path, kind: type[_Record]) -> _Record | None:
    with suppress(FileNotFoundError, ValidationError):
        return kind.model_validate_json(path.read_bytes())
    return None
