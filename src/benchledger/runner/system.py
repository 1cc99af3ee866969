"""What a run records of the system under test: its state, its version and its machine.

Nothing that is recorded names a person or a host.
"""

import json
import os
import platform
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchledger.core.errors import RunError
from benchledger.core.scrub import public_json, scrub_reason, still_distinct
from benchledger.core.text import some_of
from benchledger.ledger.records import Environment
from benchledger.shell.process import run_command
from benchledger.spec.experiment import StateProbe
from benchledger.spec.state import movements, undrained

Reading = dict[str, Any]

_MOST_BYTES = 64 * 1024
_LEAST_TIME_LIMIT = 60
_SHORTEST_PAUSE = 0.2
_LONGEST_PAUSE = 5
_ONE_OBJECT = 'It should print one small JSON object, such as {"documents": 1200, "pending": 0}.'


def read_state(root: Path, probe: StateProbe) -> Reading:
    finished = run_command(probe.command or "", root, timeout=max(probe.wait, _LEAST_TIME_LIMIT))
    if finished.status != 0:
        raise finished.failure("The `state` command", _ONE_OBJECT)
    printed = finished.stdout.data
    if len(printed) > _MOST_BYTES:
        raise RunError(
            f"The `state` command printed over {_MOST_BYTES:,} bytes.",
            _ONE_OBJECT,
            code="too-large",
        )
    try:
        reading = json.loads(printed)
        json.dumps(reading, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        reading = None
    if not isinstance(reading, dict) or not reading:
        shown = printed.decode(errors="replace").strip()[:200]
        raise RunError(f"The `state` command printed {shown!r}.", _ONE_OBJECT, code="invalid-state")
    return {key: public_json(value, key) for key, value in reading.items()}


def settled_state(root: Path, probe: StateProbe, say: Callable[[str], None]) -> Reading:
    """The second of two drained readings that agree, `settle` seconds apart."""
    deadline = time.monotonic() + probe.wait
    reading = read_state(root, probe)
    while True:
        if unrest := undrained(reading, probe):
            pause = min(max(probe.settle, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            _give_up_after(deadline, probe, unrest)
            say(f"waiting for the system to drain: {some_of(unrest)}")
            time.sleep(pause)
            reading = read_state(root, probe)
            continue
        say(f"checking that the state holds still for {probe.settle:g} s")
        time.sleep(probe.settle)
        earlier, reading = reading, read_state(root, probe)
        unrest = [*movements(earlier, reading, probe), *undrained(reading, probe)]
        if not unrest:
            return reading
        _give_up_after(deadline, probe, unrest)
        say(f"waiting for the system to settle: {some_of(unrest)}")


def _give_up_after(deadline: float, probe: StateProbe, unrest: list[str]) -> None:
    if time.monotonic() >= deadline:
        raise RunError(
            f"The system did not settle within {probe.wait:g} s: {some_of(unrest, 10)}.",
            "Let its background work finish, raise `state.wait`, or list under `state.ignore` "
            "the keys that do not bear on the results.",
            code="state-unsettled",
        )


_VERSION_TIME_LIMIT = 600


def environment() -> Environment:
    return Environment(
        system=platform.system(),
        machine=f"{platform.machine()} {_processor()}".strip(),
        python=platform.python_version(),
        cpus=os.cpu_count(),
    )


def read_version(root: Path, arm: str, command: str, variables: Mapping[str, str]) -> str:
    finished = run_command(command, root, variables, timeout=_VERSION_TIME_LIMIT)
    what, remedy = f"The `version` command of {arm}", f"It should print a version: {command}"
    if finished.status != 0:
        raise finished.failure(what, remedy)
    # Some programs, java among them, print their version on stderr.
    printed = finished.stdout.data.strip() or finished.stderr.data.strip()
    if not printed:
        raise RunError(f"{what} printed nothing.", remedy, code="no-version")
    text = " ".join(printed.decode(errors="replace").split())
    return still_distinct(text, scrub_reason(text))


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return " ".join(found[1].split())
    return ""
