"""Many real `bench` processes for the price of one start-up, each stoppable at an exact step."""

import errno
import json
import os
import signal
import subprocess
import sys
from importlib import import_module
from itertools import count

# Importing starts no thread of polars, so the copies are as good as new processes.
_IMPORTED_ONCE = (
    "pandera.polars",
    "benchledger.api.project",
    "benchledger.report.outcome",
    "benchledger.history.looks",
    "benchledger.report.summary",
    "benchledger.importer.recording",
    "benchledger.api.running",
)


class Forks:
    def __init__(self, process):
        self._process = process

    @staticmethod
    def server():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, __file__], text=True, **pipes)

    def bench(self, folder, *commands, die_at=None, full_at=None):
        """Runs the commands at the same time, and gives their exit statuses."""
        order = [str(folder), commands, die_at or full_at, bool(full_at)]
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def _fail_at(step, is_full):
    """A step is a change to the ledger, the artifacts or the metrics, or the start of a program."""
    steps = count(1)

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changes = writes or event in ("os.rename", "os.mkdir")
        is_ours = changes and any(
            p in str(arguments[0]) for p in ("/ledger/", "/artifacts", "/metrics")
        )
        is_harness = event == "subprocess.Popen" and "harness.py" in str(arguments[1])
        if is_full and is_ours and next(steps) >= step:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(arguments[0]))
        if not is_full and (is_ours or is_harness) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def _fork(main, folder, arguments, step, is_full):
    if pid := os.fork():
        return pid
    status = 70
    try:
        os.dup2(2, 1)
        os.chdir(folder)
        if step:
            _fail_at(step, is_full)
        main(arguments)
    except SystemExit as ending:
        status = ending.code
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(status)


def _serve():
    for name in _IMPORTED_ONCE:
        import_module(name)
    main = import_module("benchledger.cli.main").main
    for line in sys.stdin:
        folder, commands, *fault = json.loads(line)
        pids = [_fork(main, folder, arguments, *fault) for arguments in commands]
        print([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids], flush=True)


if __name__ == "__main__":
    _serve()
