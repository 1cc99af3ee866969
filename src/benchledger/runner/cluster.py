"""Runs commands on a Dask cluster. Items and output travel through its scheduler."""

import multiprocessing
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from benchledger.core.errors import BenchError, InputError, RunError
from benchledger.core.version import VERSION
from benchledger.datasets.hashing import is_present
from benchledger.ledger.artifacts import files_under
from benchledger.ledger.workspace import Workspace
from benchledger.plans.plan import Plan, each_dataset
from benchledger.runner.executors import OUT, POLL_SECONDS, Command, Exit, Exits, LocalExecutor
from benchledger.runner.frozen_files import FrozenFiles
from benchledger.shell.process import StoppedError, Variables
from benchledger.spec.experiment import Experiment
from benchledger.spec.loading import find_root

_CONNECT_SECONDS = 10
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


@dataclass(frozen=True)
class Shipment:
    """A shard that has ended. Its files, which may not fit in memory, wait on the worker."""

    ended: Exit
    worker: str
    folder: Path
    sizes: dict[str, int]


@dataclass(frozen=True)
class ClusterExecutor:
    client: Any
    plan: Plan
    may_restart: bool
    """A shard whose worker is lost may run again on another."""

    def run(self, commands: Sequence[tuple[Command, Path]], watch: Callable[[], None]) -> Exits:
        pending = {
            index: self._submit(command, -index) for index, (command, _) in enumerate(commands)
        }
        staffed = time.monotonic()
        try:
            while pending:
                for index in [index for index, (future, _) in pending.items() if future.done()]:
                    yield index, self._collect(*pending.pop(index), commands[index][1])
                watch()
                time.sleep(POLL_SECONDS if pending else 0)
                staffed = time.monotonic() if self._has_workers() else staffed
                if time.monotonic() - staffed > _SECONDS_WITHOUT_WORKERS:
                    cause = f"The cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} s."
                    raise RunError(cause, _PREPARE_WORKERS, code="worker-failed")
        finally:
            for future, starts in pending.values():
                with suppress(Exception):  # The scheduler may be what failed.
                    future.cancel()
                    starts.close()

    def _submit(self, command: Command, priority: int) -> tuple[Any, Any]:
        """Under a key of its own, so that Dask never answers with an earlier result."""
        from distributed import Queue

        key = f"bench-{self.plan.experiment}-{secrets.token_hex(16)}"
        starts = Queue(key, self.client)
        arguments = (command, self.plan.model_dump_json(), VERSION, key, self.may_restart)
        return self.client.submit(work, *arguments, key=key, priority=priority), starts

    def _has_workers(self) -> bool:
        return bool(self.client.nthreads())

    def _collect(self, future: Any, starts: Any, folder: Path) -> Exit:
        try:
            shipment: Shipment | RunError = future.result()
        except (Exception, CancelledError) as error:
            cause = f"The cluster could not run a shard: {error}"
            raise RunError(cause, _PREPARE_WORKERS, code="shard-failed") from error
        attempts = starts.qsize()
        future.release()
        starts.close()
        if isinstance(shipment, RunError):
            raise shipment
        (folder / OUT).mkdir()
        for name, size in shipment.sizes.items():
            (folder / OUT / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / OUT / name).open("wb") as file:
                for start in range(0, size, _BYTES_AT_A_TIME):
                    file.write(self._fetch(shipment, name, start))
        with suppress(OSError):  # A worker that has gone took its folder with it.
            self.client.run(shutil.rmtree, shipment.folder, workers=[shipment.worker])
        return replace(shipment.ended, attempts=attempts)

    def _fetch(self, shipment: Shipment, name: str, start: int) -> bytes:
        path, worker = shipment.folder / OUT / name, shipment.worker
        try:
            return bytes(self.client.run(read_part, path, start, workers=[worker])[worker])
        except (OSError, KeyError) as error:
            raise RunError(
                f"The worker {worker} was lost while it sent {name}, of "
                f"{shipment.sizes[name]:,} bytes. The shard's files may still be in its folder "
                f"{shipment.folder}.",
                "The worker's log says why it ended.",
                code="worker-lost",
            ) from error


@contextmanager
def connect(address: str, plan: Plan) -> Iterator[ClusterExecutor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`--scheduler` needs Dask.",
            "Install it: pip install 'benchledger[cluster]'",
            code="dask-absent",
        ) from None
    try:
        client = Client(
            address, timeout=_CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
        )
    except (OSError, ValueError) as error:
        raise RunError(
            f"The scheduler at {address} cannot be reached: {error}",
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786.",
            code="scheduler-unreachable",
        ) from error
    try:
        yield ClusterExecutor(client, plan, may_restart=_is_free(plan.declaration))
    finally:
        client.close()


def _is_free(experiment: Experiment) -> bool:
    """Say whether nothing in the declaration suggests that running costs money."""
    has_costs = experiment.budget or experiment.metrics.keys() & experiment.spending_metrics
    return not has_costs and all(experiment.model_of(arm) == "none" for arm in experiment.arms)


def work(
    command: Command, plan_json: str, release: str, key: str, may_restart: bool
) -> Shipment | RunError:
    """Run one shard on a worker. `key` names the task, and the queue that counts its starts."""
    from distributed import Queue, get_worker

    worker = get_worker()
    if release != VERSION:
        cause = f"The worker {worker.name} has benchledger {VERSION}, and the round {release}."
        return RunError(cause, _PREPARE_WORKERS, code="worker-differs")
    if Queue(key).qsize() and not may_restart:
        return RunError(
            "A worker was lost during a shard. The shard was not started again, since that may "
            "cost money.",
            "The worker's log says why it ended. If it ran out of memory, raise `--memory-limit`.",
            code="worker-lost",
        )
    try:
        root = find_root(Path.cwd())
        frozen = _frozen_files(root, Plan.model_validate_json(plan_json))
        frozen.check()
        Queue(key).put(1)

        def watch() -> None:
            task = worker.state.tasks.get(key)
            if task is None or task.state == "cancelled":
                raise StoppedError
            frozen.glance()

        own = _before_the_nanny() if worker.nanny else {}
        command = replace(command, variables={**own, **command.variables})
        with ExitStack() as on_failure:
            folder = Path(tempfile.mkdtemp(dir=worker.local_directory))
            on_failure.callback(shutil.rmtree, folder, ignore_errors=True)
            ((_, ended),) = LocalExecutor(root, 1).run([(command, folder)], watch)
            frozen.check()
            on_failure.pop_all()
    except BenchError as error:
        cause = f"On the worker {worker.name}: {' '.join(map(str, error.problems))}"
        return RunError(cause, _PREPARE_WORKERS, code="worker-differs")
    except StoppedError:
        return RunError("The round no longer wanted this shard.", code="shard-failed")
    sizes = {name: path.stat().st_size for name, path in files_under(folder / OUT)}
    return Shipment(replace(ended, remote=True), worker.address, folder, sizes)


def read_part(path: Path, start: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(_BYTES_AT_A_TIME)


def _before_the_nanny() -> Variables:
    """Undo what Dask sets for its own workers, which would change a benchmark's speed or hashes."""
    nanny = multiprocessing.parent_process()
    started_with = psutil.Process(nanny.pid if nanny else None).environ()
    return {name: started_with.get(name) for name in _SET_BY_THE_NANNY}


def _frozen_files(root: Path, plan: Plan) -> FrozenFiles:
    """A worker needs no copy of the dataset. One that it has, the benchmark may read."""
    copies = (each for each in each_dataset(plan.dataset) if is_present(root / each.path))
    return FrozenFiles(Workspace(root), plan, {each.name: each.sha256 for each in copies})
