"""Holds the code, the instrument and the dataset to what the plan froze, while a round runs."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchledger.core.errors import CheckError
from benchledger.core.hashing import short
from benchledger.core.text import some_of
from benchledger.datasets.hashing import files_in, hash_dataset, is_present
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import changed_files, file_set, working_files
from benchledger.plans.named_files import possible_outputs
from benchledger.plans.plan import Plan, each_dataset

Stamps = dict[Path, tuple[int, ...] | None]

_LEAST_SECONDS_BETWEEN_GLANCES = 0.5
_SHARE_OF_TIME_FOR_GLANCES = 0.005
_REMEDY = (
    "A result must come from the files that its plan names. Restore them, or start a new round. "
    "If the benchmark itself writes there, have git ignore those files."
)


class ChangedFilesError(CheckError):
    """The files are no longer the plan's."""

    only_the_instrument = False
    since_ns = math.inf
    """When the first file that is still there was changed, as `time.time_ns` counts."""


class FrozenFiles:
    def __init__(self, workspace: Workspace, plan: Plan, hashes: Mapping[str, str | None]) -> None:
        """Only the datasets that `hashes` names are watched."""
        self._workspace = workspace
        self._sets = plan.file_sets
        self._datasets = {
            each.path: digest
            for each in each_dataset(plan.dataset)
            if (digest := hashes.get(each.name))
        }
        # A file that a command names, and that is no program, may be that command's output.
        self._writable = {
            kind: possible_outputs(workspace.root, files.named)
            for kind, files in self._sets.items()
            if kind != "instrument"
        }
        self._stamps: Stamps = {}
        self._dataset_stamps: dict[str, Stamps] = {}
        self._next_glance = 0.0

    def begin_grading(self) -> None:
        """From now on, a change to a data file that `grade` names may be the grader's own."""
        named = self._sets["instrument"].named
        self._writable["instrument"] = possible_outputs(self._workspace.root, named)

    def check(self) -> None:
        root = self._workspace.root
        stamps = {p: s for name in self._datasets for p, s in self._check_dataset(name).items()}
        for kind, frozen in self._sets.items():
            names = working_files(self._workspace, frozen.paths)
            own = _stamps([root / name for name in names])
            found = file_set(root, frozen.paths, names, self._writable.get(kind))
            if found.digest != frozen.digest:
                touched = [n for n in names if self._stamps.get(root / n) != own[root / n]]
                files = changed_files(frozen, found) if found.files else []
                where = some_of(files or (touched if self._stamps else []) or frozen.paths)
                error = _changed(f"The {kind} ({where})", frozen.digest, found.digest)
                error.only_the_instrument = kind == "instrument"  # It is checked last.
                edited = (own[root / name] for name in touched)
                error.since_ns = min((stamp[-1] for stamp in edited if stamp), default=math.inf)
                raise error
            stamps = stamps | own
        self._stamps = stamps

    @contextmanager
    def held(self) -> Iterator[None]:
        """Checks after the block, however it ends, since even a part of its output may be kept."""
        try:
            yield
        except ChangedFilesError:
            raise
        except BaseException:
            self.check()
            raise
        self.check()

    @property
    def is_glance_due(self) -> bool:
        return time.monotonic() >= self._next_glance

    def glance(self) -> None:
        """Cheap enough to call all through a run, so that an edit that is undone is seen too."""
        if not self.is_glance_due:
            return
        start = time.monotonic()
        if _stamps(list(self._stamps)) != self._stamps:
            self.check()
        pause = (time.monotonic() - start) / _SHARE_OF_TIME_FOR_GLANCES
        self._next_glance = start + max(pause, _LEAST_SECONDS_BETWEEN_GLANCES)

    def _check_dataset(self, name: str) -> Stamps:
        """Hashed again only when written to: the change time, unlike the others, cannot be set."""
        path = self._workspace.root / name
        stamps = _stamps(list(files_in(path)) if path.is_dir() else [path])
        if stamps != self._dataset_stamps.get(name):
            found = hash_dataset(path) if is_present(path) else None
            if found != self._datasets[name]:
                raise _changed(f"The dataset ({name})", self._datasets[name], found)
        self._dataset_stamps[name] = stamps
        return stamps


def _changed(what: str, frozen: str | None, found: str | None) -> ChangedFilesError:
    now = short(found) if found else "absent"
    return ChangedFilesError(
        f"{what} was {short(frozen or '')} in the plan, and is now {now}.",
        _REMEDY,
        code="files-changed",
    )


def _stamps(paths: list[Path]) -> Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
