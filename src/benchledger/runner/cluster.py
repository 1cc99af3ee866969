"""Runs commands on a Dask cluster. Items and output travel through its scheduler."""

import multiprocessing
import secrets
import shutil
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchledger.core.errors import BenchError, InputError, RunError
from benchledger.core.version import VERSION
from benchledger.datasets.hashing import is_present
from benchledger.ledger.artifacts import files_under
from benchledger.plans.checkout import Checkout
from benchledger.plans.plan import Plan, each_dataset
from benchledger.runner.executors import (
    POLL_SECONDS,
    Command,
    Executor,
    Exit,
    Exits,
    Watch,
    run_here,
)
from benchledger.runner.system import FrozenFiles
from benchledger.shell.process import StoppedError
from benchledger.spec.loading import find_root

_SECONDS_WITHOUT_WORKERS = 300
_BYTES_AT_A_TIME = 4 << 20
_SET_BY_THE_NANNY = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"),
)
_PREPARE_WORKERS = (
    "Start each `dask worker` in a checkout of the project that has the same code and "
    "instrument, with the same release of benchledger."
)
_SEE_LOG = "The worker's log says why it ended. If it ran out of memory, raise `--memory-limit`."


class Shipment(NamedTuple):
    """A shard that has ended. Its files, which may not fit in memory, wait on the worker."""

    ended: Exit
    worker: str
    out: Path
    sizes: dict[str, int]


def connect(address: str, plan: Plan, stack: ExitStack) -> Executor:
    """Return an executor for the cluster. It stays connected until `stack` closes."""
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False, direct_to_workers=False)
    except ImportError:
        remedy = "Install it: pip install 'benchledger[cluster]'"
        raise InputError("`--scheduler` needs Dask.", remedy, code="dask-absent") from None
    except (OSError, ValueError) as error:
        cause = f"The scheduler at {address} cannot be reached: {error}"
        remedy = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        raise RunError(cause, remedy, code="scheduler-unreachable") from error
    stack.callback(client.close)
    return partial(_run_on_cluster, client, plan)


def _run_on_cluster(client: Any, plan: Plan, commands: Sequence[Command], watch: Watch) -> Exits:
    from distributed import Queue

    pending, last_staffed = {}, time.monotonic()
    try:
        for index, command in enumerate(commands):
            # A new key keeps Dask from answering with an earlier result. The queue counts starts.
            key = f"bench-{plan.experiment}-{secrets.token_hex(16)}"
            starts, arguments = Queue(key, client), (command, plan.model_dump_json(), VERSION, key)
            task = client.submit(partial(work, *arguments), key=key, priority=-index)
            pending[index] = task, starts
        while pending:
            for index in [index for index, (task, _) in pending.items() if task.done()]:
                yield index, _collect(client, *pending.pop(index), commands[index].out)
            watch()
            time.sleep(POLL_SECONDS if pending else 0)
            last_staffed = time.monotonic() if client.nthreads() else last_staffed
            if time.monotonic() - last_staffed > _SECONDS_WITHOUT_WORKERS:
                cause = f"The cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} s."
                raise RunError(cause, _PREPARE_WORKERS, code="worker-failed")
    finally:
        for task, starts in pending.values():
            with suppress(Exception):  # The scheduler may be what failed.
                task.cancel()
                starts.close()


def _collect(client: Any, task: Any, starts: Any, out: Path) -> Exit:
    """Fetch a finished shard's files into `out`, a few megabytes at a time."""
    try:
        shipment: Shipment | RunError = task.result()
    except (Exception, CancelledError) as error:
        cause = f"The cluster could not run a shard: {error}"
        raise RunError(cause, _PREPARE_WORKERS, code="shard-failed") from error
    attempts = starts.qsize()
    task.release()
    starts.close()
    if isinstance(shipment, RunError):
        raise shipment
    ended, worker, remote, sizes = shipment
    out.mkdir()
    for name, size in sizes.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        with (out / name).open("wb") as file:
            for start in range(0, size, _BYTES_AT_A_TIME):
                try:
                    part = client.run(read_part, remote / name, start, workers=[worker])[worker]
                except (OSError, KeyError) as error:
                    cause = f"The worker {worker} was lost while it sent {remote / name}."
                    raise RunError(cause, _SEE_LOG, code="worker-lost") from error
                file.write(part)
    with suppress(OSError):  # A worker that has gone took its folder with it.
        client.run(shutil.rmtree, remote.parent, workers=[worker])
    return ended._replace(attempts=attempts, remote=True)


def read_part(path: Path, start: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(_BYTES_AT_A_TIME)


def work(command: Command, plan_json: str, release: str, key: str) -> Shipment | RunError:
    """Run one shard on a worker. `key` names the task, and the queue that counts its starts."""
    from distributed import Queue, get_worker

    def watch() -> None:
        if (task := worker.state.tasks.get(key)) is None or task.state == "cancelled":
            raise StoppedError
        frozen.glance()

    worker = get_worker()
    if release != VERSION:
        cause = f"The worker {worker.name} has benchledger {VERSION}, and the round {release}."
        return RunError(cause, _PREPARE_WORKERS, code="worker-differs")
    plan = Plan.model_validate_json(plan_json)
    if Queue(key).qsize() and plan.may_cost_money:
        cause = "A worker was lost during a shard. It was not started again, as it may cost money."
        return RunError(cause, _SEE_LOG, code="worker-lost")
    variables = dict(command.variables)
    if worker.nanny and (nanny := multiprocessing.parent_process()):
        # Undo what Dask sets for its own workers, which would change a benchmark's speed or hashes.
        started_with = psutil.Process(nanny.pid).environ()
        variables |= {name: started_with.get(name) for name in _SET_BY_THE_NANNY}
    try:
        with ExitStack() as on_failure:
            root, folder = find_root(Path.cwd()), Path(tempfile.mkdtemp(dir=worker.local_directory))
            on_failure.callback(shutil.rmtree, folder, ignore_errors=True)
            # A worker needs no copy of the dataset, but the benchmark may read one that is there.
            copies = (each for each in each_dataset(plan.dataset) if is_present(root / each.path))
            frozen = FrozenFiles(Checkout(root), plan, {d.name: d.sha256 for d in copies})
            frozen.check()
            Queue(key).put(1)
            command = command._replace(workplace=root, folder=folder, variables=variables)
            ((_, ended),) = run_here([command], watch)
            frozen.check()
            on_failure.pop_all()
    except BenchError as error:
        cause = f"On the worker {worker.name}: {' '.join(map(str, error.problems))}"
        return RunError(cause, _PREPARE_WORKERS, code="worker-differs")
    except StoppedError:
        return RunError("The round no longer wanted this shard.", code="shard-failed")
    sizes = {name: path.stat().st_size for name, path in files_under(command.out)}
    return Shipment(ended, worker.address, command.out, sizes)
