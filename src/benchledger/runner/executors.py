"""Starts commands and functions and waits for them, here or through another `Executor`."""

import json
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from textwrap import indent
from threading import Event
from typing import Any, Protocol

from benchledger.core.clock import now
from benchledger.core.errors import InputError, Problem, RunError
from benchledger.datasets.items import Naming
from benchledger.ledger.outputs import TRIAL_FILES
from benchledger.ledger.records import Environment
from benchledger.runner.functions.caller import Called, Caller, Fault
from benchledger.runner.functions.calls import Calls
from benchledger.runner.meter import BudgetError
from benchledger.runner.system import environment
from benchledger.shell.process import Capture, Finished, StoppedError, Variables, run_command
from benchledger.spec.experiment import Experiment

OUT = "out"
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Command:
    text: str
    variables: Variables
    items: str
    """JSON Lines."""
    timeout: float | None
    workplace: Path | None = None
    """The folder to start it in, where that is not the project's root."""
    calls: Calls | None = None
    """The calls to make instead, where `text` names a function."""


@dataclass(frozen=True)
class Exit:
    """A command that has ended. What it wrote is in its folder's `OUT`."""

    process: Finished
    started: datetime
    finished: datetime
    environment: Environment
    attempts: int = 1
    remote: bool = False


@dataclass(frozen=True)
class _Faulted(Finished):
    """The end of a function's calls that could not go on."""

    fault: Fault


def dataset_variable(naming: Naming) -> dict[str, str]:
    return {"BENCH_DATASET": naming.dataset} if naming.dataset else {}


def arm_variables(experiment: Experiment, arms: list[str], *, together: bool) -> dict[str, str]:
    params = {arm: experiment.arms[arm].params for arm in arms}
    return {
        "BENCH_ARM": ",".join(arms),
        "BENCH_PARAMS": json.dumps(params if together else params[arms[0]]),
    }


def execute(command: Command, root: Path, folder: Path, watch: Callable[[], None]) -> Exit:
    items, out = folder / "items.jsonl", folder / OUT
    items.write_text(command.items, encoding="utf-8")
    out.mkdir()
    variables = {**command.variables, "BENCH_ITEMS": str(items), "BENCH_OUT": str(out)}
    started = now()
    process = run_command(
        command.text, command.workplace or root, variables, timeout=command.timeout, watch=watch
    )
    return Exit(process, started, now(), environment())


def failure(what: str, ended: Exit, experiment: Experiment, folder: Path, root: Path) -> RunError:
    if isinstance(ended.process, _Faulted):
        fault = ended.process.fault
        quoted = indent(fault.output.rstrip(), "  | ", lambda _: True)
        return RunError(f"{what} {fault.cause}.\n{quoted}".rstrip(), fault.remedy, code=fault.code)
    if ended.process.status is None:
        advice = f"Raise `timeout` if {experiment.timeout:g} s is too short."
    else:
        advice = "A status that is no failure belongs in `ok_exit`."
    return ended.process.failure(what, f"{advice}\n{_logged(ended, folder, root)}")


def unusable(what: str, error: InputError, ended: Exit, folder: Path, root: Path) -> RunError:
    found = [replace(p, file=p.file and p.file.removeprefix(f"{root}/")) for p in error.problems]
    remedy = f"{error.remedy}\n{_logged(ended, folder, root)}".strip()
    return RunError(
        [Problem(f"{what} wrote no usable trials."), *found], remedy, code="no-trials-written"
    )


def _logged(ended: Exit, folder: Path, root: Path) -> str:
    if not folder.is_relative_to(root):
        return ""  # A temporary folder, which is about to go.
    (folder / "stdout.log").write_bytes(ended.process.stdout.data)
    (folder / "stderr.log").write_bytes(ended.process.stderr.data)
    return f"What it printed and wrote is in {folder.relative_to(root)}."


Exits = Generator[tuple[int, Exit], None, None]
"""Each command's index and end, as they come. Closing it ends the commands that still run."""


class Executor(Protocol):
    def run(self, commands: Sequence[tuple[Command, Path]], watch: Callable[[], None]) -> Exits:
        """Starts the commands in order, each with its own folder. `watch` ends them by raising."""


@dataclass(frozen=True)
class LocalExecutor:
    root: Path
    width: int

    def run(self, commands: Sequence[tuple[Command, Path]], watch: Callable[[], None]) -> Exits:
        """Each function's process lives until all of these commands have ended."""
        limits = (command.calls.experiment.concurrency for command, _ in commands if command.calls)
        caller, stop, is_finished = Caller(max(limits, default=1)), Event(), False
        with ThreadPoolExecutor(self.width) as pool:

            def unless_stopped() -> None:
                if stop.is_set():
                    raise StoppedError

            def start(command: Command, folder: Path) -> Future[Any]:
                if command.calls is None:
                    return pool.submit(execute, command, self.root, folder, unless_stopped)
                (folder / OUT).mkdir()
                place, file = command.workplace or self.root, folder / OUT / TRIAL_FILES[0]
                return caller.start(command.calls, place, command.variables, file)

            # A command starts only once the one whose place it takes has been accepted. Functions
            # that overlap all start at once, and wait for their turn under the caller's limit.
            overlap = all(command.calls and command.calls.overlaps for command, _ in commands)
            width = len(commands) if overlap else self.width
            waiting = list(enumerate(commands))[::-1]
            running: dict[Future[Exit | Called], int] = {}
            try:
                while waiting or running:
                    while waiting and len(running) < width:
                        index, (command, folder) = waiting.pop()
                        running[start(command, folder)] = index
                    for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                        ended = _as_exit(future.result())
                        if isinstance(ended.process, _Faulted):
                            caller.drain()
                        yield running.pop(future), ended
                    with caller.checking_budget():
                        watch()
                is_finished = True
            except BudgetError:
                stop.set()
                caller.drain()
                raise
            finally:
                stop.set()
                caller.close(is_finished=is_finished)


def _as_exit(ended: Exit | Called) -> Exit:
    if isinstance(ended, Exit):
        return ended
    nothing = Capture(), Capture()
    process = _Faulted(None, *nothing, ended.fault) if ended.fault else Finished(0, *nothing)
    return Exit(process, ended.started, now(), environment())
