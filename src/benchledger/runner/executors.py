"""Starts commands and functions on this machine, and supervises them here or on a cluster."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from benchledger.core.clock import now
from benchledger.core.errors import InputError, Problem, RunError
from benchledger.ledger.outputs import TRIAL_FILES
from benchledger.ledger.records import Environment
from benchledger.runner.functions import Caller, Calls
from benchledger.runner.meter import BudgetError, Meter
from benchledger.runner.system import ChangedFilesError, FrozenFiles, environment
from benchledger.shell.process import Capture, Finished, StoppedError, Variables, run_command

OUT = "out"
POLL_SECONDS = 0.1


class Exit(NamedTuple):
    """How a command ended."""

    process: Finished
    started: datetime
    finished: datetime
    environment: Environment
    fault: RunError | None = None
    """What stopped a function's calls."""
    attempts: int = 1
    remote: bool = False


class Command(NamedTuple):
    name: str
    """What messages call it, such as "Run 2 (new)"."""
    action: str | Calls
    """A shell command, or the calls to make of a function."""
    workplace: Path
    """The folder in which it starts."""
    folder: Path
    """An empty folder for its input and output."""
    variables: Variables
    items: Sequence[str]
    """The lines of `BENCH_ITEMS`."""
    timeout: float | None

    @property
    def out(self) -> Path:
        return self.folder / OUT

    def failure(self, ended: Exit, root: Path, unusable: InputError | None = None) -> RunError:
        """Make the error for a command that failed, or whose output is `unusable`."""
        if fault := ended.fault:
            problems = [Problem(f"{self.name} stopped."), *fault.problems]
            return RunError(problems, fault.remedy, code=fault.code)
        logs = ""
        if self.folder.is_relative_to(root):  # Otherwise it is temporary, and about to be removed.
            (self.folder / "stdout.log").write_bytes(ended.process.stdout.data)
            (self.folder / "stderr.log").write_bytes(ended.process.stderr.data)
            logs = f"\nWhat it printed and wrote is in {self.folder.relative_to(root)}."
        if unusable:
            problems = [Problem(f"{self.name} wrote no usable trials.")]
            for each in unusable.problems:
                problems.append(
                    replace(each, file=each.file and each.file.removeprefix(f"{root}/"))
                )
            return RunError(problems, (unusable.remedy + logs).strip(), code="no-trials-written")
        advice = "If that exit status is no failure, list it in `ok_exit`."
        if ended.process.status is None:
            advice = f"Raise `timeout` if {self.timeout:g} s is too short."
        return ended.process.failure(self.name, advice + logs)


Watch = Callable[[], None]
"""Called many times a second while commands run. It ends them by raising."""
Exits = Generator[tuple[int, Exit], None, None]
"""Each command's index and exit, as they come. Closing it ends the commands that still run."""
Executor = Callable[[Sequence[Command], Watch], Exits]


def supervise(
    executor: Executor,
    commands: Sequence[Command],
    frozen: FrozenFiles,
    meter: Meter,
    accept: Callable[[int, Exit], None],
    before_glance: Callable[[], None] = lambda: None,
) -> None:
    """Run commands and `accept` each exit, stopping if the budget runs out or a file changes."""

    def watch() -> None:
        frozen.glance(before_glance)
        meter.watch()

    try:
        with closing(executor(commands, watch)) as exits:
            for index, ended in exits:
                del meter.tails[commands[index].out]
                accept(index, ended)
    except BaseException as error:
        if not isinstance(error, ChangedFilesError):
            frozen.check()  # Part of the output may be kept even after a failure.
        raise
    frozen.check()


def run_here(commands: Sequence[Command], watch: Watch, jobs: int = 1) -> Exits:
    """Run commands in order, `jobs` at a time. A function's process lives until all have ended."""
    functions = [command.action for command in commands if isinstance(command.action, Calls)]
    caller, stop = Caller(functions[0].experiment.concurrency if functions else 1), Event()
    # Functions all start at once and share the caller's limit, unless their timings are claimed.
    may_overlap = sum(not (each.run and each.experiment.claims_a_timing) for each in functions)
    width = len(commands) if may_overlap == len(commands) else jobs
    waiting, running = list(enumerate(commands))[::-1], dict[Future[Any], int]()

    def start(command: Command) -> Future[Any]:
        command.out.mkdir()
        if isinstance(command.action, str):
            return pool.submit(_run_shell, command, stop)
        file = command.out / TRIAL_FILES[0]
        return caller.start(command.action, command.workplace, command.variables, file)

    with ThreadPoolExecutor(jobs) as pool, closing(caller):
        try:
            while waiting or running:
                while waiting and len(running) < width:
                    index, command = waiting.pop()
                    running[start(command)] = index
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    if not isinstance(ended := future.result(), Exit):
                        started, fault = ended
                        process = Finished(None if fault else 0, Capture(), Capture())
                        ended = Exit(process, started, now(), environment(), fault)
                    if ended.fault:
                        caller.drain()
                    yield running.pop(future), ended
                is_paused = not caller.may_spend.is_set()
                watch()
                if is_paused:  # The meter has now seen every row, and found budget left.
                    caller.may_spend.set()
        except BudgetError:
            stop.set()
            caller.drain()
            raise
        finally:
            stop.set()


def _run_shell(command: Command, stop: Event) -> Exit:
    def watch() -> None:
        if stop.is_set():
            raise StoppedError

    items = command.folder / "items.jsonl"
    items.write_text("".join(f"{line}\n" for line in command.items), encoding="utf-8")
    variables = {**command.variables, "BENCH_ITEMS": str(items), "BENCH_OUT": str(command.out)}
    started, text = now(), str(command.action)
    process = run_command(text, command.workplace, variables, timeout=command.timeout, watch=watch)
    return Exit(process, started, now(), environment())
