"""The process in which one run's function is called, seen from benchledger's side."""

import json
import shlex
import socket
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from benchledger.shell.process import Finished, StoppedError, Variables, run_command
from benchledger.spec.functions import Function

_WORKER = Path(__file__).with_name("worker.py")
_IMPORT = 0
_SLACK_SECONDS = 1


@dataclass(frozen=True)
class Reply:
    """The outcome of one attempt at a call. It has a `reason` if it failed."""

    value: Any = None
    seconds: float | None = None
    reason: str | None = None
    traceback: str = ""
    is_passing: bool = False
    """The fault may pass, so the call is worth trying again."""
    wait: float = 0
    """The seconds that the server asked us to wait first."""


_Pending = Future[Reply | None]
"""None means that the process ended before it replied."""


class ProcessEndedError(Exception):
    """The process ended while it was importing the function or calling it."""

    def __init__(self, finished: Finished, *, had_imported: bool) -> None:
        self.finished = finished
        self.had_imported = had_imported


class FunctionProcess:
    """Starts at once, and takes calls from many threads.

    Python cannot end a thread, so a call that passes its time limit retires the whole process: it
    takes no more calls, and is killed once the others in flight have returned.
    """

    def __init__(
        self, function: Function, folder: Path, variables: Variables, threads: int
    ) -> None:
        self.is_retired = False
        self._socket, theirs = socket.socketpair()
        self._sending, self._admitting = Lock(), Lock()
        self._numbers = count(_IMPORT + 1)
        self._imported = _Pending()
        self._pending = {_IMPORT: self._imported}
        self._has_ended = False
        self._is_unwanted = False
        self._finished: Future[Finished] = Future()
        arguments = [sys.executable, "-P", _WORKER, theirs.fileno(), *function, threads]
        command = f"exec {shlex.join(map(str, arguments))}"
        Thread(target=self._run, args=(command, folder, variables, theirs), daemon=True).start()
        Thread(target=self._read, daemon=True).start()

    def call(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any], timeout: float
    ) -> Reply | None:
        """Return None, without calling, if the process is retired. The import is not timed."""
        if self._imported.result() is None:
            raise ProcessEndedError(self._finished.result(), had_imported=False)
        number, pending = next(self._numbers), _Pending()
        with self._admitting:
            if self.is_retired:
                return None
            self._pending[number] = pending
        with self._sending, suppress(OSError):  # If the process has ended, `_read` says so.
            self._socket.sendall(f"{json.dumps([number, arguments, keywords])}\n".encode())
        if self._has_ended:
            self._settle(number, None)
        try:
            reply = pending.result(timeout)
        except TimeoutError:
            reason = f"TimeoutError: the call was ended at `call_timeout`, {timeout:g} s"
            self._settle(number, Reply(reason=reason, traceback=reason, is_passing=True))
            self._retire(timeout)
            reply = pending.result()
        if reply is None:
            raise ProcessEndedError(self._finished.result(), had_imported=True)
        return reply

    def close(self) -> None:
        """Tell the process that no more calls will come, so that it exits in the usual way."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def kill(self, *, after: float = 0) -> None:
        wait([self._finished], after)
        self._is_unwanted = True
        wait([self._finished])

    def _retire(self, timeout: float) -> None:
        with self._admitting:
            self.is_retired = True
        wait(list(self._pending.values()), timeout + _SLACK_SECONDS)
        self.kill()

    def _settle(self, number: int, reply: Reply | None) -> None:
        if pending := self._pending.pop(number, None):
            pending.set_result(reply)

    def _run(self, command: str, folder: Path, variables: Variables, theirs: socket.socket) -> None:
        def unless_unwanted() -> None:
            if self._is_unwanted:
                raise StoppedError

        with theirs:
            try:
                finished = run_command(
                    command, folder, variables, watch=unless_unwanted, inherit=[theirs.fileno()]
                )
            except Exception as error:
                self._finished.set_exception(error)
            else:
                self._finished.set_result(finished)

    def _read(self) -> None:
        with self._socket, self._socket.makefile("rb") as lines, suppress(OSError, ValueError):
            for number, fields in map(json.loads, lines):
                self._settle(number, Reply(**fields))
        self._has_ended = True
        for number in list(self._pending):
            self._settle(number, None)
