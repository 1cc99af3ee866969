"""Makes the calls of several executions under one limit, and writes each row as it arrives."""

import json
from collections.abc import Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain, count
from pathlib import Path
from threading import Event, Lock
from typing import TextIO

import tenacity

from benchledger.core.clock import now
from benchledger.ledger.spending import ROUNDING, Spending, total
from benchledger.runner.functions.calls import ENOUGH_FAILURES, Call, Calls, Row, arguments_of
from benchledger.runner.functions.process import FunctionProcess, ProcessEndedError, Reply
from benchledger.runner.rows_file import amounts_in
from benchledger.shell.process import StoppedError, Variables
from benchledger.trials.columns import SKIPPED, STATUS

_BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.5)
_SECONDS_TO_EXIT = 3
_LINES_OF_TRACEBACK = 60


@dataclass(frozen=True)
class Fault:
    """Why a function's calls cannot go on."""

    code: str
    cause: str
    """It completes a sentence that starts with the run's name."""
    output: str
    remedy: str


@dataclass(frozen=True)
class Called:
    started: datetime
    fault: Fault | None = None


class _FaultError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class _Run:
    """One run's process, and its record of failures."""

    def __init__(self, calls: Calls, folder: Path, variables: Variables) -> None:
        self.has_succeeded = False
        self.held: list[tuple[_Execution, Row]] = []
        """Rows of failures that may be the fault of the set-up or the service, not of the item.

        They are written after the next success. If the round stops first, resuming tries again.
        """
        self.numbers = count()
        self._calls = calls
        threads = calls.experiment.concurrency
        self._start = partial(FunctionProcess, calls.function, folder, variables, threads)
        self.processes = [self._start()]
        self._lock = Lock()
        self._first_failures = 0
        self._passing_failures = 0

    def attempt(self, call: Call, stopping: Event) -> Reply:
        calls, reply = self._calls, None
        while reply is None:
            with self._lock:
                if stopping.is_set():
                    raise StoppedError
                if self.processes[-1].is_retired:
                    self.processes.append(self._start())
                process = self.processes[-1]
            try:
                reply = process.call(
                    arguments_of(call), calls.keywords, calls.experiment.call_timeout
                )
            except ProcessEndedError as ended:
                raise _FaultError(_process_ended(calls, ended)) from None
        return reply

    def judge(self, number: int, reply: Reply) -> None:
        """Stop the round if the function fails on everything, or its service has gone away.

        The first calls are counted in the order in which they began, since failures return sooner.
        """
        with self._lock:
            self.has_succeeded |= reply.reason is None
            self._first_failures += bool(reply.reason) and number < self._calls.first_failures
            self._passing_failures = self._passing_failures + 1 if reply.is_passing else 0
            if reply.reason and self._first_failures == self._calls.first_failures:
                raise _FaultError(_always_fails(self._calls, reply))
            if self._passing_failures == ENOUGH_FAILURES:
                raise _FaultError(_service_is_down(self._calls, reply))


class _Execution:
    def __init__(self, calls: Calls, run: _Run, file: Path) -> None:
        self.calls, self.run, self.file = calls, run, file
        self.called: Future[Called] = Future()
        self.started: datetime | None = None
        self.waiting = iter(calls.calls)
        self.unwritten = len(calls.calls)


class Caller:
    """Holds the functions' processes, and the threads whose number is the limit on calls.

    Calls begin in the order in which their executions were started.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._threads = ThreadPoolExecutor(concurrency)
        self._runs: dict[Hashable, _Run] = {}
        self._lock = Lock()
        self._stopping = Event()
        self._may_spend = Event()
        self._may_spend.set()
        self._spent: Spending = {}
        self._unanswered = 0
        self._files: dict[_Execution, TextIO] = {}
        self._is_disk_broken = False

    def start(self, calls: Calls, folder: Path, variables: Variables, file: Path) -> Future[Called]:
        """Queue the calls, whose rows go into `file`. The function runs in `folder`."""
        key = calls.run, calls.function, *variables.items()
        if key not in self._runs:
            self._runs[key] = _Run(calls, folder, variables)
        execution = _Execution(calls, self._runs[key], file)
        with self._lock:
            self._unanswered += len(calls.calls)
        for _ in calls.calls[: self._concurrency]:
            self._threads.submit(self._work_on, execution)
        return execution.called

    @contextmanager
    def checking_budget(self) -> Iterator[None]:
        """Calls pause when they have spent their allowance, and go on if this block ends well."""
        is_paused = not self._may_spend.is_set()
        yield
        if is_paused:
            self._may_spend.set()

    def drain(self) -> None:
        """Begin no more calls, and wait for the answers in flight, which are being paid for."""
        self._stop()
        self._threads.shutdown()

    def close(self, *, is_finished: bool) -> None:
        """End the processes, after giving them time to exit if all calls were made."""
        self._stop()
        processes = [process for run in self._runs.values() for process in run.processes]
        for process in processes:
            process.close()
        for process in processes:
            process.kill(after=_SECONDS_TO_EXIT if is_finished else 0)
        self._threads.shutdown()
        for file in self._files.values():
            with suppress(OSError):  # On a full disk, the row that was torn fails again.
                file.close()

    def _stop(self) -> None:
        with self._lock:
            self._stopping.set()
            self._may_spend.set()

    def _work_on(self, execution: _Execution) -> None:
        """Make the execution's calls one after another, beside other threads that do the same."""
        try:
            while numbered := self._next(execution):
                self._make(execution, *numbered)
        except StoppedError:
            pass
        except Exception as error:
            self._stop()
            with self._lock:
                if execution.called.done():
                    return
                if isinstance(error, _FaultError):
                    execution.called.set_result(Called(execution.started or now(), error.fault))
                else:
                    execution.called.set_exception(error)

    def _next(self, execution: _Execution) -> tuple[int, Call] | None:
        self._may_spend.wait()
        with self._lock:
            if self._stopping.is_set() or (call := next(execution.waiting, None)) is None:
                return None
            execution.started = execution.started or now()
            return next(execution.run.numbers) if call.item else -1, call

    def _make(self, execution: _Execution, number: int, call: Call) -> None:
        if call.item is None:
            return self._accept(execution, call.row | {STATUS: SKIPPED}, is_doubtful=True)
        calls, run = execution.calls, execution.run
        reply, retries = run.attempt(call, self._stopping), 0
        if reply.is_passing:
            retrying = tenacity.Retrying(
                retry=tenacity.retry_if_result(lambda reply: reply.is_passing),
                stop=tenacity.stop_after_attempt(calls.experiment.retries + 1),
                wait=lambda state: max(_BACK_OFF(state), _last_reply(state).wait),
                sleep=self._sleep,
                retry_error_callback=_last_reply,
            )
            further = (run.attempt(call, self._stopping) for _ in count())
            reply = retrying(next, chain([reply], further))
            retries = retrying.statistics["attempt_number"] - 1
        try:
            row = calls.row_of(call, reply, retries)
        except ValueError as error:
            reply = replace(reply, reason=str(error), traceback=str(error))
            row = calls.row_of(call, reply, retries)
        run.judge(number, reply)
        return self._accept(execution, row, is_doubtful=reply.is_passing or not run.has_succeeded)

    def _sleep(self, seconds: float) -> None:
        self._stopping.wait(seconds)

    def _accept(self, execution: _Execution, row: Row, *, is_doubtful: bool) -> None:
        with self._lock:
            execution.run.held.append((execution, row))
            self._unanswered -= 1
            runs = [] if is_doubtful else [execution.run]
            for run in runs if self._unanswered else self._runs.values():
                rows, run.held = run.held, []
                for each in rows:
                    self._write(*each)

    def _write(self, execution: _Execution, row: Row) -> None:
        if self._is_disk_broken:  # A row after a torn one would spoil the whole file.
            raise StoppedError
        try:
            if (file := self._files.get(execution)) is None:
                file = self._files[execution] = execution.file.open("a", encoding="utf-8")
            print(json.dumps(row), file=file, flush=True)
        except OSError as error:
            self._is_disk_broken = True
            raise OSError(error.errno, error.strerror, str(execution.file)) from error
        allowance = execution.calls.allowance
        if allowance and (amounts := amounts_in(row, allowance)):
            self._spent = total([self._spent, amounts])
            is_spent = any(self._spent[m] >= allowance[m] * (1 - ROUNDING) for m in amounts)
            if is_spent and not self._stopping.is_set():
                self._may_spend.clear()
        execution.unwritten -= 1
        if not (execution.unwritten or execution.called.done()):
            self._files.pop(execution).close()
            execution.called.set_result(Called(execution.started or now()))


def _last_reply(state: tenacity.RetryCallState) -> Reply:
    assert state.outcome is not None
    reply: Reply = state.outcome.result()
    return reply


def _process_ended(calls: Calls, ended: ProcessEndedError) -> Fault:
    output = "\n".join(ended.finished.stderr.last_lines(_LINES_OF_TRACEBACK))
    if not ended.had_imported:
        return Fault(
            "function-not-imported",
            f"could not import {calls.function}",
            output,
            "Correct that. Functions run in benchledger's own Python, so install it beside "
            "the packages that they import.",
        )
    return Fault(
        "function-process-ended",
        f"stopped: the process of {calls.function} {ended.finished.how}",
        output,
        "If it ran out of memory, lower `concurrency`.",
    )


def _always_fails(calls: Calls, reply: Reply) -> Fault:
    return Fault(
        "function-always-fails",
        f"stopped: {calls.function} failed on each of its first {calls.first_failures} calls",
        reply.traceback,
        "Correct that. These failures are not kept as results.",
    )


def _service_is_down(calls: Calls, reply: Reply) -> Fault:
    return Fault(
        "function-service-down",
        f"stopped: {ENOUGH_FAILURES} calls of {calls.function} in a row used up their retries",
        reply.traceback,
        "Wait until the service is back. If it is throttling, lower `concurrency` or raise "
        "`retries`.",
    )
