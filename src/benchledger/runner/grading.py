"""Executes `grade` on a copy of each output, blind to the arm, for a new round or a stored one."""

import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from benchledger.core.errors import InputError, RunError
from benchledger.core.files import write_atomically
from benchledger.core.hashing import hash_file, hash_json, short
from benchledger.core.notices import Note
from benchledger.ledger.artifacts import ARTIFACTS, files_under
from benchledger.ledger.outputs import Output, read_sheets, rows_by_item, stored_outputs
from benchledger.ledger.records import RunRecord
from benchledger.ledger.spending import paid, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.runner.executors import (
    OUT,
    Command,
    Exit,
    LocalExecutor,
    dataset_variable,
    failure,
    unusable,
)
from benchledger.runner.frozen_files import ChangedFilesError, FrozenFiles
from benchledger.runner.functions.calls import (
    ENOUGH_FAILURES,
    Call,
    Calls,
    answers_in,
    score_columns,
)
from benchledger.runner.interrupted import locked_scratch
from benchledger.runner.meter import Meter
from benchledger.runner.pairwise import Answers, HeadToHead, seated_answers, verdict_columns
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress, silent
from benchledger.runner.rows_file import Tail, drop_torn_row, is_rows_file, narrowed
from benchledger.runner.runs import (
    FinishedRun,
    copyable_amounts,
    finish_run,
    spending_of,
    trials_of,
)
from benchledger.runner.scratch import fresh_folder
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import Function, function_in
from benchledger.trials.columns import ITEM, REPEAT, UNGRADED

_IN = "in"
_FINISHED = "finished"
_DISCARDED = "discarded"
# They are inherited where `bench` is itself started by a benchmark, or by one who tried it by hand.
_NO_ARM = dict.fromkeys(("BENCH_ARM", "BENCH_PARAMS", "BENCH_REPEAT"), "")


class Grader:
    """Grades outputs, and keeps each grade under a hash of all that decides it."""

    def __init__(
        self, prepared: Prepared, scratch: Path, jobs: int, frozen: FrozenFiles, meter: Meter
    ) -> None:
        self.notes: list[str] = []
        self.meter = meter
        self.sittings: dict[int, int] = {}
        """When a stored round is graded again: the sitting of each run, by position."""
        self._prepared = prepared
        self._experiment = prepared.experiment
        self._scratch = scratch
        self._executor = LocalExecutor(prepared.root, jobs)
        self._frozen = frozen

    def grade_together(self, runs: Sequence[Answers]) -> list[list[Output]]:
        """Grade the runs of one sitting, which `pairwise` judges against each other."""
        if not self._experiment.pairwise:
            return [self.grade(*run) for run in runs]
        items = {item for _, outputs in runs for output in outputs for item in self._items(output)}
        return HeadToHead(self._experiment, self._scratch / "seats", self.grade).judge(runs, items)

    def grade(self, run: RunRecord, outputs: Sequence[Output]) -> list[Output]:
        """The same outputs with their grades."""
        graded = list(outputs)
        waiting = []
        for index, output in enumerate(outputs):
            is_graded = output.record.grades and not self._failed(output)
            if not (output.record.skipped or is_graded):
                home = self._home(run, output)
                graded[index], is_finished = self._recovered(output, home)
                if not is_finished:
                    waiting.append((index, home))
        if waiting:
            self.meter.say(f"run {run.position} ({run.arm}): grading")
            self._frozen.check()
            self._frozen.begin_grading()
            self._execute(run, graded, waiting)
        if run.position in self.sittings:
            self.meter.count(run.position, 1, {})  # A regrade's progress is counted in runs.
        return graded

    def _home(self, run: RunRecord, output: Output) -> Path:
        """Its name tells `grade` nothing."""
        plan = self._prepared.plan
        answers = {name: hash_file(path) for name, path in sorted(files_under(output.folder))}
        key = [run.position, output.record.repeat, answers, self._lines(self._items(output))]
        key += [self._experiment.grade, self._experiment.judge, plan.instrument.digest]
        return self._scratch / "grading" / short(hash_json(key))

    def _items(self, output: Output) -> list[str]:
        """The items that were answered, and that have no grade yet or one that failed."""
        answered = rows_by_item(output.sheets) or output.record.items or ()
        graded, known = rows_by_item(output.grade_sheets), self._prepared.lines
        planned = [item for item in answered if not known or item in known]
        failed = self._failed(output)
        if failed and not is_rows_file(output.folder, output.sheets):
            return list(planned or answered or graded)  # `BENCH_IN` cannot be narrowed.
        return [item for item in planned or answered if item not in graded or item in failed]

    def _failed(self, output: Output) -> set[str]:
        if not output.grades:
            return set()
        return set(trials_of(self._experiment, output).filter(UNGRADED)[ITEM])

    def _lines(self, items: Sequence[str]) -> str:
        lines = self._prepared.lines
        return "".join(f"{lines[item]}\n" for item in items if item in lines)

    def _recovered(self, output: Output, home: Path) -> tuple[Output, bool]:
        """With the grades that an earlier process left, and whether they are all there."""
        for folder in sorted(home.glob("*/")):
            with suppress(InputError):
                if (folder / _DISCARDED).exists():
                    continue
                if (folder / _FINISHED).exists():
                    return self._with_grades(output, folder / OUT), True
                if self._keep_whole_items(output, folder / OUT):
                    output = self._with_grades(output, folder / OUT)
                    continue
            (folder / _DISCARDED).touch()
        return output, bool(output.grades) and not self._items(output)

    def _keep_whole_items(self, output: Output, out: Path) -> bool:
        """The rest can be graded alone only if `BENCH_IN` can be narrowed to it."""
        drop_torn_row(out)
        sheets = read_sheets(out, self._experiment, output.naming)
        if not (is_rows_file(output.folder, output.sheets) and is_rows_file(out, sheets)):
            return False
        answers, left = rows_by_item(output.sheets), set(self._items(output))
        whole = [i for i, n in rows_by_item(sheets).items() if i in left and n == answers[i]]
        write_atomically(sheets[0].files[0], narrowed(sheets, whole, output.naming))
        return bool(whole)

    def _with_grades(self, output: Output, out: Path) -> Output:
        sheets = read_sheets(out, self._experiment, output.naming)
        graded = replace(output, grades=(*output.grades, (out, sheets)))
        trials_of(self._experiment, graded)
        before, after = (spending_of(self._experiment, each) for each in (output, graded))
        cost = paid(total([after, {name: -n for name, n in before.items()}]))
        self.meter.count(out, 0, cost)
        self.meter.grading_costs.update(cost)
        return graded

    def _execute(
        self, run: RunRecord, outputs: list[Output], waiting: Sequence[tuple[int, Path]]
    ) -> None:
        self.meter.require_budget(self.meter.grading_costs)
        commands = [self._command(outputs[index], home) for index, home in waiting]

        def watch() -> None:
            self._frozen.glance()
            self.meter.watch()

        try:
            with self._frozen.held(), closing(self._executor.run(commands, watch)) as exits:
                for number, ended in exits:
                    index, folder = waiting[number][0], commands[number][1]
                    self.meter.unfollow(folder / OUT)
                    outputs[index] = self._accepted(run, outputs[index], folder, ended)
        except ChangedFilesError:
            for _, folder in commands:
                (folder / _DISCARDED).touch()
            raise

    def _command(self, output: Output, home: Path) -> tuple[Command, Path]:
        folder = fresh_folder(home, f"{len(list(home.glob('*/'))):04}")
        items = self._items(output)
        function = function_in(self._experiment.grade)
        if function is None:
            self._copy(output, items, folder / _IN)
        copied = copyable_amounts(self._experiment, output)
        tail = Tail(folder / OUT, output.naming, self._experiment.spending_metrics, copied)
        self.meter.follow(folder / OUT, tail, len(items), grading=True)
        variables = dataset_variable(output.naming)
        if function:
            calls = self._calls(function, output, items)
            return Command(str(function), variables | _NO_ARM, "", None, calls=calls), folder
        command = Command(
            text=f"unset {' '.join(_NO_ARM)}\n{self._experiment.grade}",
            variables={"BENCH_IN": str(folder / _IN), **variables},
            items=self._lines(items),
            timeout=self._experiment.timeout,
        )
        return command, folder

    def _calls(self, function: Function, output: Output, items: Sequence[str]) -> Calls:
        """Plan a call for each answer to these items. A trial that failed has none to grade."""
        experiment, lines, wanted = self._experiment, self._prepared.lines, set(items)
        name, main = next(iter(experiment.metrics.items()))
        arguments, columns = (
            (seated_answers, verdict_columns)
            if experiment.pairwise
            else (list, partial(score_columns, main.columns(name)[0]))
        )
        calls = [
            Call(
                {ITEM: item.removeprefix(output.naming.prefix), REPEAT: repeat},
                lines.get(item) if answer else None,
                arguments(answer),
            )
            for (item, repeat), answer in answers_in(experiment, output).items()
            if item in wanted
        ]
        return Calls(
            function,
            calls,
            columns,
            experiment,
            first_failures=min(ENOUGH_FAILURES, len(lines)),
            allowance=self.meter.left,
        )

    def _copy(self, output: Output, items: Sequence[str], target: Path) -> None:
        """So that `grade` can spoil no answer, and sees neither the arm's name nor other arms."""
        files = dict(files_under(output.folder))
        target.mkdir()
        for name, path in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / name)
            (target / name).chmod(path.stat().st_mode | stat.S_IWUSR)  # DVC's are read-only.
        if is_rows_file(output.folder, output.sheets):
            rows = narrowed(
                output.sheets,
                items,
                output.naming,
                blind=True,
                is_part=bool(output.record.left_out),
            )
            (target / output.sheets[0].files[0].name).write_bytes(rows)
        elif self._experiment.order == "together" and len(self._experiment.arms) > 1:
            raise RunError(
                "`grade` would see all arms at once, in the harness's own output.",
                "With `order: together`, have the command write trials.jsonl, with an `arm` in "
                "each row.",
                code="grade-not-blind",
            )
        arm = re.compile(rf"(?<![^\W_]){re.escape(output.record.arm)}(?![^\W_])")
        if telling := next((name for name in sorted(files) if arm.search(name)), None):
            self.notes.append(
                Note(
                    f"`grade` is not blind: the command named a file {telling}.", "grade-not-blind"
                )
            )

    def _accepted(self, run: RunRecord, output: Output, folder: Path, ended: Exit) -> Output:
        what = f"The grading of run {run.position} ({run.arm})"
        try:
            if ended.process.status not in (0, *self._experiment.ok_exit):
                raise failure(what, ended, self._experiment, folder, self._prepared.root)
            try:
                graded = self._with_grades(output, folder / OUT)
            except InputError as error:
                (folder / _DISCARDED).touch()
                raise unusable(what, error, ended, folder, self._prepared.root) from error
        except RunError as error:
            error.remedy += "\nNo answer is lost: only the grading is left to do."
            raise
        (folder / _FINISHED).touch()
        shutil.rmtree(folder / _IN, ignore_errors=True)
        return graded


@contextmanager
def regrading(
    prepared: Prepared, source: StoredRound, *, jobs: int = 1, progress: Progress = silent
) -> Iterator[Grader]:
    """Seal the derived round inside the block. If that fails, the next try finds its grades."""
    folder = prepared.root / ARTIFACTS / f".regrading-{source.id.replace('/', '-')}"
    meter = Meter(prepared.experiment, progress)
    meter.expect(source.id, len(source.plan.schedule))
    with locked_scratch(folder) as scratch:
        grader = Grader(prepared, scratch, jobs, prepared.frozen_files(code=False), meter)
        grader.sittings = {run.position: run.source for run in source.plan.schedule}
        yield grader


def runs_from_artifacts(
    workspace: Workspace,
    records: Sequence[RunRecord],
    experiment: Experiment,
    grader: Grader | None = None,
    *,
    keep_grades: bool = False,
) -> list[FinishedRun]:
    """Recorded runs again, with the columns that `experiment` declares.

    Every hash is checked first. With a `grader` the answers are graded anew, and `keep_outputs`
    then gives the record to write. With `keep_grades` too, only the grades that failed are given
    again. Without a grader the stored grades count, and nothing is executed.
    """
    keep_grades = keep_grades or grader is None
    stored = [
        stored_outputs(workspace, record, experiment.read, grades=keep_grades) for record in records
    ]
    found: dict[str, object] = {"artifacts": ()}
    if grader:
        found["judge"], sittings = experiment.judge, grader.sittings
        answers, stored = zip(records, stored, strict=True), []
        for _, together in groupby(answers, lambda run: sittings.get(run[0].position)):
            stored += grader.grade_together(list(together))
    return [
        finish_run(experiment, record.model_copy(update=found), outputs)
        for record, outputs in zip(records, stored, strict=True)
    ]
