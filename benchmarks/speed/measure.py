"""The benchmark command: starts one workload's process, and records its time and peak memory."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from fixtures import ENVIRONMENT
from workloads import WORKLOADS, Process

_BYTES_IN_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def timed(process: Process) -> dict[str, float]:
    """Run the process, and return its time and peak memory."""
    # A child's peak memory includes its parent's, so this script imports nothing large.
    started = time.perf_counter()
    child = subprocess.Popen(
        process.command, cwd=process.folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{process.command} exited with {child.returncode} in {process.folder}")
    return {"seconds": seconds, "memory": usage.ru_maxrss * _BYTES_IN_RSS_UNIT / 1e6}


def main() -> None:
    name, *size = json.loads(os.environ["BENCH_PARAMS"])["workload"].split()
    process = WORKLOADS[name](*map(int, size))
    if process.warm_up:
        timed(process)
    trials = [timed(process) for _ in range(process.trials)]
    lines = (json.dumps(trial) + "\n" for trial in trials)
    Path(os.environ["BENCH_OUT"], "trials.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
