"""Fetches and verifies datasets, and writes the pins that are missing."""

import re
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Literal
from urllib.request import Request, urlopen

from benchledger.core.errors import CheckError, InputError, Problem, RunError
from benchledger.core.files import TEMPORARY_SUFFIX, write_atomically
from benchledger.core.hashing import hash_file
from benchledger.core.version import VERSION
from benchledger.datasets.hashing import hash_dataset, is_present, mismatch, refuse_pointers
from benchledger.shell.dvc import run_dvc, uses_dvc
from benchledger.shell.process import run_command
from benchledger.spec.config import Config, Dataset
from benchledger.spec.editing import write_pins


@dataclass(frozen=True)
class Pin:
    dataset: str
    path: str
    sha256: str | None
    outcome: Literal["verified", "pinned", "repinned", "absent"]
    """`absent` means that it is not on disk, and that no stale experiment needs it."""
    fetched: bool = False

    def __str__(self) -> str:
        if self.outcome == "absent":
            return f"{self.dataset}: not on disk, and no stale experiment needs it"
        return f"{self.dataset}: {'fetched and ' * self.fetched}{self.outcome} {self.sha256}"


def pin_datasets(
    root: Path,
    config: Config,
    name: str | None,
    accept: str | None,
    is_needed: Callable[[str], bool],
) -> list[Pin]:
    """Verify and pin datasets, fetching any that `is_needed`. Write no pin unless all pass."""
    if accept is not None:
        accept = accept.lower()
        if name is None or not re.fullmatch("[0-9a-f]{64}", accept):
            raise InputError(
                "`--accept` takes one dataset and its whole new hash.",
                "`bench pin DATASET` shows the hash and the command.",
                code="invalid-option",
            )
    names = [name] if name else list(config.datasets)
    pins = [_pin(root, config, each, accept, is_needed) for each in names]
    for pin in pins:
        if pin.outcome != "absent" and (dataset := config.datasets[pin.dataset]).errata:
            from benchledger.datasets.errata import checked, read_errata  # These load polars.
            from benchledger.datasets.rows import DatasetRows

            if errata := read_errata(root, dataset):
                checked(DatasetRows(root, pin.dataset, dataset), errata)
    changed = [pin for pin in pins if pin.outcome in ("pinned", "repinned")]
    write_pins(root, {pin.dataset: pin.sha256 for pin in changed if pin.sha256})
    return pins


def fetch_if_pinned(root: Path, config: Config, name: str) -> None:
    """Fetch an absent dataset, but only if it has a pin to check the download against."""
    dataset = config.dataset(name)
    if dataset.sha256 and not is_present(root / dataset.path):
        _pin(root, config, name, None, lambda _: True)


def _pin(
    root: Path, config: Config, name: str, accept: str | None, is_needed: Callable[[str], bool]
) -> Pin:

    dataset = config.dataset(name)
    present, marker = is_present(root / dataset.path), unfinished_marker(root, name)
    if not present and not is_needed(name):
        return Pin(name, dataset.path, dataset.sha256, "absent")
    found = hash_dataset(root / dataset.path) if present else fetch(root, name, dataset, accept)
    expected = accept or dataset.sha256
    if marker.exists() and found != expected and present:
        raise CheckError(
            f"The last fetch of {dataset.path} was interrupted, so it may not be whole.",
            f"Delete it and run `bench pin {name}` again. If you know that it is whole:\n"
            f"  bench pin {name} --accept {found}",
            code="fetch-interrupted",
        )
    if expected not in (None, found):
        raise mismatch(name, dataset, found, dataset.path, accept)
    marker.unlink(missing_ok=True)
    if dataset.sha256 == found:
        return Pin(name, dataset.path, found, "verified", not present)
    return Pin(name, dataset.path, found, "repinned" if dataset.sha256 else "pinned", not present)


_SILENCE_SECONDS = 60


def fetch(root: Path, name: str, dataset: Dataset, accept: str | None = None) -> str:
    """Fetch a dataset and return its hash, which must equal `accept` or the pin if there is one."""
    refuse_pointers(root, dataset)
    (root / dataset.path).parent.mkdir(parents=True, exist_ok=True)
    if dataset.url:
        return _download(root, name, dataset, dataset.url, accept)
    if not (dataset.fetch or _is_tracked_by_dvc(root, dataset.path)):
        raise InputError(
            Problem(f"the dataset {name!r} is absent, and has no source", dataset.path),
            "Put it there, give it a `url` or a `fetch` command, or track it with DVC.",
            code="dataset-absent",
        )
    marker = unfinished_marker(root, name)
    write_atomically(marker, "")
    try:
        found = _create(root, name, dataset)
        _require(name, dataset, found, accept, f"What was fetched as {dataset.path}")
    except BaseException:
        _remove(root / dataset.path)
        marker.unlink(missing_ok=True)
        raise
    marker.unlink(missing_ok=True)
    return found


def unfinished_marker(root: Path, name: str) -> Path:
    """Name the file that marks a fetch in progress, so that half a dataset is never pinned."""
    return root / "build" / "fetching" / name


def _require(name: str, dataset: Dataset, found: str, accept: str | None, origin: str) -> None:
    if (accept or dataset.sha256) not in (None, found):
        raise mismatch(name, dataset, found, origin, accept)


def _create(root: Path, name: str, dataset: Dataset) -> str:
    if dataset.fetch:
        what, remedy = f"datasets.{name}.fetch", f"It should create {dataset.path}: {dataset.fetch}"
        finished = run_command(dataset.fetch, root)
    else:
        what, remedy = f"`dvc pull {dataset.path}`", "Check `dvc remote list`, and your access."
        finished = run_dvc(root, "pull", dataset.path)
    if finished.status != 0:
        raise finished.failure(what, remedy)
    if not is_present(root / dataset.path):
        raise RunError(f"{what} did not create {dataset.path}.", remedy, code="fetch-failed")
    return hash_dataset(root / dataset.path)


def _is_tracked_by_dvc(root: Path, path: str) -> bool:
    """Whether DVC tracks the path or a folder above it, by a pointer or as a stage's output."""
    holders = [Path(path), *Path(path).parents][:-1]
    lock = root / "dvc.lock"
    stages = lock.read_text(errors="replace") if lock.is_file() else ""
    return uses_dvc(root) and any(
        (root / f"{holder}.dvc").is_file() or f"path: {holder.as_posix()}\n" in stages
        for holder in holders
    )


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _download(root: Path, name: str, dataset: Dataset, url: str, accept: str | None) -> str:
    path = root / dataset.path
    if not url.lower().startswith(("https://", "http://", "file://")):
        raise InputError(
            f"datasets.{name}.url is not an https, http or file address: {url}",
            "Use `fetch: COMMAND`, or DVC, for any other source.",
            code="invalid-url",
        )
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    try:
        _save(url, partial)
        found = hash_file(partial)
        _require(name, dataset, found, accept, url)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return found


def _save(url: str, path: Path) -> None:
    remedy = "Check the address and the network, or put the file in place yourself."
    try:
        request = Request(url, headers={"User-Agent": f"benchledger/{VERSION}"})
        with urlopen(request, timeout=_SILENCE_SECONDS) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
            promised, size = int(response.headers.get("Content-Length", -1)), file.tell()
    except (OSError, HTTPException, ValueError) as error:
        raise RunError(
            f"{url} could not be downloaded: {error}", remedy, code="fetch-failed"
        ) from error
    if size < promised:
        raise RunError(
            f"{url} broke off after {size:,} of {promised:,} bytes.",
            remedy,
            code="fetch-interrupted",
        )
