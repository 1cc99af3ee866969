"""Conducts a plan's runs in order: set-up, version, state, executions, state, and then grading."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchledger.core.errors import InputError
from benchledger.ledger.outputs import Output
from benchledger.ledger.records import RunRecord, ShardRecord
from benchledger.ledger.spending import Spending, total
from benchledger.plans.schedule import PlannedRun, shuffled
from benchledger.runner.executions import Batch, Block, Execution, Wanted, blocks_of, runs_in
from benchledger.runner.executors import (
    OUT,
    Command,
    Executor,
    Exit,
    LocalExecutor,
    arm_variables,
    dataset_variable,
    failure,
    unusable,
)
from benchledger.runner.frozen_files import ChangedFilesError
from benchledger.runner.functions.calls import ENOUGH_FAILURES, Call, Calls, answer_columns
from benchledger.runner.grading import Grader
from benchledger.runner.meter import Meter
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.rows_file import Tail
from benchledger.runner.runs import FinishedRun, finish_run, spending_of
from benchledger.runner.scratch import Answered, Mark, Scratch
from benchledger.runner.system import Reading, read_state, read_version, settled_state
from benchledger.runner.workplaces import Workplace, workplaces
from benchledger.shell.process import run_command
from benchledger.spec.functions import Function, function_in
from benchledger.spec.state import movements, undrained
from benchledger.trials.columns import ITEM

Ready = Callable[[Sequence[RunRecord]], None]
"""Told what is known of the runs that are about to execute. It stops them by raising."""

_ONLY_INPUTS = "The command gets only each item's id and `inputs`. List any other field it reads."


class Conductor:
    def __init__(
        self,
        prepared: Prepared,
        executor: Executor,
        scratch: Path,
        jobs: int,
        keeper: ExitStack,
        progress: Progress,
        places: Mapping[str, Workplace],
        meter: Meter | None = None,
    ) -> None:
        """`places` has each arm's. A `meter` is given where several rounds share one budget."""
        self.prepared = prepared
        self.scratch = Scratch(prepared, scratch)
        self.meter = meter or Meter(prepared.experiment, progress)
        self._experiment = prepared.experiment
        self._executor = executor
        self._places = places
        self._frozen = prepared.frozen_files()
        self._keeper = keeper
        self._latest: Reading | None = None
        self.grader = Grader(prepared, scratch, jobs, self._frozen, self.meter)
        self.notes = self.grader.notes

    def blocks(self, wanted: Wanted) -> list[Block]:
        """Lay the wanted answers out as executions, and add them to the progress bar's total."""
        prepared = self.prepared
        datasets = list(prepared.items.by_dataset().values()) if prepared.items else []
        if wanted.items is not None:
            datasets = [[i for i in wanted.items if i in own] for own in map(set, datasets)]
        plan = prepared.plan.model_copy(update={"schedule": wanted.runs})
        blocks = blocks_of(plan, datasets, self._experiment.shards)
        for block in blocks:
            size = sum(execution.size for execution in block.executions)
            self.meter.expect((self.scratch.folder, block.runs), size)
        return blocks

    def buy(self, wanted: Wanted) -> Iterator[FinishedRun]:
        """Execute whichever of the wanted answers are missing."""
        for block in self.blocks(wanted):
            yield from self.conduct(block, is_final=wanted.is_final)

    def recover(self, block: Block) -> list[RunRecord]:
        """Takes in what an interrupted round left of the block. Gives the runs that had begun."""
        for note in dict.fromkeys(self.scratch.recover(block)):
            self.notes.append(note)
            self.meter.say(note)
        self._recount(block.executions)
        return [log.record for run in block.runs if (log := self.scratch.run_log(run))]

    def conduct(
        self, block: Block, ready: Ready = lambda _: None, *, is_final: bool = True
    ) -> list[FinishedRun]:
        for turn in block.turns:
            self._take(turn, ready)
        records, outputs = zip(*(self._answers(block, run) for run in block.runs), strict=True)
        if self._experiment.grade:
            outputs = tuple(self.grader.grade_together(list(zip(records, outputs, strict=True))))
        runs = [finish_run(self._experiment, *run) for run in zip(records, outputs, strict=True)]
        if is_final:
            self.scratch.forget(block)
            self.notes += [note for run in runs for note in run.notes]
        return runs

    def _say(self, runs: Sequence[PlannedRun], doing: str) -> None:
        planned, arms = len(self.prepared.plan.schedule), ", ".join(run.arm for run in runs)
        which = f"run {runs[0].position} of {planned} ({arms})"
        if runs[0].step and runs[0].position > planned:
            which = f"run {runs[0].position} ({arms}), to confirm a result"
        elif len(runs) > 1 and runs[0].batched:
            which = f"{len(runs)} runs in batches"
        self.meter.say(f"{which}: {doing}")

    def _take(self, turn: list[Batch], ready: Ready) -> None:
        runs, probe = runs_in(turn), self._experiment.probe
        logs = {run: log for run in runs if (log := self.scratch.run_log(run))}
        if self.scratch.rest_of([execution for batch in turn for execution in batch]):
            self.meter.require_budget()
        elif len(logs) == len(runs) and not (probe and any(x.in_a_turn for x in logs.values())):
            return
        self._set_up(runs)
        before = self._state_before(runs)
        records = {run: self._record(run, before) for run in runs}
        self._frozen.check()
        ready(list(records.values()))
        records |= {run: log.record for run, log in logs.items()}
        for run, record in records.items():
            self.scratch.save_run(run, record, in_a_turn=True)
        for batch in turn:
            while rest := self.scratch.rest_of(batch):
                self._say(runs, "running")
                self._execute(rest)
        if probe:
            self._latest = read_state(self._probed_folder(runs), probe)
            for run, record in records.items():
                self.scratch.save_run(run, self._with_readings(record, before), in_a_turn=False)

    def _set_up(self, runs: Sequence[PlannedRun]) -> None:
        for run in runs:
            if command := self._experiment.arms[run.arm].setup:
                self._say(runs, "setting up")
                variables = arm_variables(self._experiment, [run.arm], together=False)
                place = self._places[run.arm]
                variables |= place.variables
                finished = run_command(command, place.folder, variables, keeper=self._keeper)
                if finished.status != 0:
                    error = finished.failure(f"The `setup` of {run.arm}", f"Correct it: {command}")
                    raise place.explaining(error)

    def _state_before(self, runs: Sequence[PlannedRun]) -> Reading | None:
        """Without a set-up nothing happens between runs, so one's end is the next one's start."""
        probe = self._experiment.probe
        if probe is None or (self._latest and not self._experiment.has_setup):
            return self._latest
        return settled_state(self._probed_folder(runs), probe, lambda doing: self._say(runs, doing))

    def _probed_folder(self, runs: Sequence[PlannedRun]) -> Path:
        """A `setup` makes a state of its own, where it runs. Otherwise the arms share one."""
        arm = runs[0].arm
        return self._places[arm].folder if self._experiment.arms[arm].setup else self.prepared.root

    def _record(self, run: PlannedRun, before: Reading | None) -> RunRecord:
        plan, git = self.prepared.plan, self.prepared.workspace.git
        command, place = self._experiment.arms[run.arm].version, self._places[run.arm]
        paths = plan.watched_paths
        return RunRecord(
            position=run.position,
            arm=run.arm,
            model=plan.declaration.model_of(run.arm),
            version=command and read_version(place.folder, run.arm, command, place.variables),
            commit=git.head if git else None,
            dirty=git.is_dirty(paths) if git and paths else None,
            state_before=before,
        )

    def _with_readings(self, record: RunRecord, before: Reading | None) -> RunRecord:
        """A run of many turns has room for one later reading: the first that shows unrest."""
        probe, first = self._experiment.probe, record.state_before or {}
        earlier = [record.state_after, before] if record.state_after else []
        unquiet = (r for r in earlier if r and (movements(first, r, probe) or undrained(r, probe)))
        return record.model_copy(update={"state_after": next(unquiet, self._latest)})

    def _execute(self, batch: Batch) -> None:
        """The first failure ends the others."""
        self.meter.require_budget()
        commands = [(self._command(execution), self._begin(execution)) for execution in batch]

        folders, marks = [folder for _, folder in commands], list[Mark]()

        def watch() -> None:
            if self._frozen.is_glance_due:
                mark = self.scratch.mark(folders)
                self._frozen.glance()
                marks.append(mark)
            self.meter.watch()

        try:
            with self._frozen.held(), closing(self._executor.run(commands, watch)) as exits:
                for index, ended in exits:
                    self._end(batch[index], commands[index][1], ended)
        except ChangedFilesError as error:
            if not (error.only_the_instrument and self._experiment.grade):
                self.scratch.roll_back(folders, [m for m in marks if m.time_ns < error.since_ns])
            raise
        self._recount(batch)

    def _command(self, execution: Execution) -> Command:
        experiment, lines = self._experiment, self.prepared.command_lines
        arms = arm_variables(experiment, execution.arms, together=experiment.order == "together")
        place = self._places[execution.arms[0]]
        text = experiment.command_of(execution.arms[0]) or ""
        function = function_in(text)
        return Command(
            text=text,
            variables={
                **place.variables,
                **arms,
                **dataset_variable(self.prepared.naming(execution.items)),
                "BENCH_REPEAT": str(execution.repeat),
            },
            items="".join(f"{lines[item]}\n" for item in execution.items or ()),
            timeout=experiment.timeout,
            workplace=place.folder if place.is_copy else None,
            calls=self._calls(function, execution) if function else None,
        )

    def _calls(self, function: Function, execution: Execution) -> Calls:
        """The items are shuffled, so that the first few say whether the function works at all."""
        experiment, lines = self._experiment, self.prepared.command_lines
        prefix, items = self.prepared.naming(execution.items).prefix, execution.items or ()
        return Calls(
            function,
            [Call({ITEM: item.removeprefix(prefix)}, lines[item]) for item in shuffled(items)],
            answer_columns,
            experiment,
            run=execution.runs[0].position,
            keywords=experiment.arms[execution.arms[0]].params,
            is_timed=True,
            overlaps=not experiment.claims_a_timing,
            first_failures=min(ENOUGH_FAILURES, len(lines)),
            allowance=self.meter.left,
        )

    def _begin(self, execution: Execution) -> Path:
        folder = self.scratch.begin(execution)
        naming = self.prepared.naming(execution.items)
        tail = Tail(folder / OUT, naming, self._experiment.spending_metrics)
        self.meter.follow(folder / OUT, tail, execution.size)
        return folder

    def _end(self, execution: Execution, folder: Path, ended: Exit) -> None:
        label, root = self._label(execution), self.prepared.root
        place = self._places[execution.arms[0]]
        try:
            answered = self.scratch.end(execution, folder, ended)
        except InputError as error:
            raise place.explaining(unusable(label, error, ended, folder, root)) from error
        if answered is None:
            failed = failure(label, ended, self._experiment, folder, root)
            if self.prepared.withheld_from:
                failed.remedy += f"\n{_ONLY_INPUTS}"
            raise place.explaining(failed)
        self.meter.unfollow(answered.out)
        self._count(answered)

    def _label(self, execution: Execution) -> str:
        details = [", ".join(execution.arms)]
        if self._experiment.is_suite:
            details.append(f"dataset {self.prepared.naming(execution.items).dataset}")
        if len(execution.runs[0].repeats) > 1:
            details.append(f"repeat {execution.repeat}")
        if self._experiment.shards > 1:
            details.append(f"shard {execution.shard}")
        return f"Run {execution.runs[0].position} ({', '.join(details)})"

    def _recount(self, executions: Sequence[Execution]) -> None:
        """A command's later rows may show that some items of an interrupted one are not whole."""
        for runs in dict.fromkeys(execution.runs for execution in executions):
            for answered in self.scratch.answered(runs):
                if answered.interrupted:
                    self.meter.count(answered.out, 0, {})
            self.scratch.keep_whole_items(runs)
            for answered in self.scratch.answered(runs):
                if answered.interrupted or not self.meter.has_counted(answered.out):
                    self._count(answered)

    def _count(self, answered: Answered) -> None:
        outputs = [answered.output(arm) for arm in answered.sheets]
        spent: Spending = total(spending_of(self._experiment, output) for output in outputs)
        items = answered.log.items
        self.meter.count(answered.out, 1 if items is None else len(items), spent)

    def _answers(self, block: Block, run: PlannedRun) -> tuple[RunRecord, list[Output]]:
        own = [execution for execution in block.executions if run in execution.runs]
        answered = self.scratch.answered(own[0].runs)
        # A resumed round may hold answers to items that are not due yet.
        if due := {item for execution in own for item in execution.items or ()}:
            answered = [each for each in answered if not due.isdisjoint(each.log.items or ())]
        log = self.scratch.run_log(run)
        assert log is not None  # Each of its turns has saved one.
        record = log.record.model_copy(update={"judge": self.prepared.plan.declaration.judge})
        return _with_executions(record, answered), [each.output(run.arm) for each in answered]


def _with_executions(record: RunRecord, answered: Sequence[Answered]) -> RunRecord:
    logs = [each.log for each in answered]
    environments = {log.environment for log in logs}
    sharded = len({log.shard for log in logs}) > 1
    shards = {
        (log.repeat, log.shard): ShardRecord(
            repeat=log.repeat, shard=log.shard, attempts=log.attempts, remote=log.remote
        )
        for log in logs
        if sharded or log.remote
    }
    found = {
        "started": min(log.started for log in logs),
        "finished": max(log.finished or log.started for log in logs),
        "environment": environments.pop() if len(environments) == 1 else None,
        "shards": tuple(shards[place] for place in sorted(shards)),
    }
    return record.model_copy(update=found)


@contextmanager
def conducting(
    prepared: Prepared,
    scratch: Path,
    jobs: int,
    scheduler: str | None,
    progress: Progress,
    *,
    meter: Meter | None = None,
    in_copies: bool = False,
) -> Iterator[Conductor]:
    """Whatever a `setup` left running, such as a server, ends with the block.

    With `in_copies`, arms without a `ref` also run in a copy of the project.
    """
    if jobs < 1 or (scheduler and jobs > 1):
        raise InputError(
            f"`--jobs {jobs}` cannot be used{' with `--scheduler`' if scheduler else ''}.",
            "Give 1 or more for this machine. A cluster runs one shard for each worker's thread.",
            code="invalid-option",
        )
    if scheduler and prepared.experiment.refs:
        raise InputError(
            "An arm with a `ref` runs in a copy on this machine, which a cluster's workers lack.",
            "Leave out `--scheduler`.",
            code="ref-on-cluster",
        )
    with ExitStack() as stack:
        places = stack.enter_context(workplaces(prepared, in_copies=in_copies))
        executor: Executor = LocalExecutor(prepared.root, jobs)
        if scheduler:
            from benchledger.runner.cluster import connect

            executor = stack.enter_context(connect(scheduler, prepared.plan))
        yield Conductor(prepared, executor, scratch, jobs, stack, progress, places, meter)
