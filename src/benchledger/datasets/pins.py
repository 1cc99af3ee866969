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
from benchledger.datasets.hashing import hash_dataset, is_present, refuse_pointers, require_pin
from benchledger.shell.dvc import run_dvc, tracks
from benchledger.shell.process import run_command
from benchledger.spec.config import Config, Dataset
from benchledger.spec.editing import write_pins

_SILENCE_SECONDS = 60
_FETCHING = "build/fetching"
"""Holds a marker for each fetch in progress, so that half a dataset is never pinned."""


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
        outcome = f"fetched and {self.outcome}" if self.fetched else self.outcome
        return f"{self.dataset}: {outcome} {self.sha256}"


def pin_datasets(
    root: Path,
    config: Config,
    name: str | None,
    accept: str | None,
    is_needed: Callable[[str], bool],
) -> list[Pin]:
    """Verify and pin datasets, fetching any that `is_needed`. Write no pin if any fails."""
    if accept is not None and not (name and re.fullmatch("[0-9a-f]{64}", accept := accept.lower())):
        cause = "`--accept` takes one dataset and its whole new hash."
        raise InputError(cause, "`bench pin DATASET` shows the command.", code="invalid-option")
    pins = []
    for each in [name] if name else config.datasets:
        dataset = config.dataset(each)
        if is_present(root / dataset.path) or is_needed(each):
            pins.append(_pin(root, each, dataset, accept))
        else:
            pins.append(Pin(each, dataset.path, dataset.sha256, "absent"))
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
        _pin(root, name, dataset, None)


def _pin(root: Path, name: str, dataset: Dataset, accept: str | None) -> Pin:
    path, marker = root / dataset.path, root / _FETCHING / name
    if fetched := not is_present(path):
        refuse_pointers(root, dataset)
        path.parent.mkdir(parents=True, exist_ok=True)
        fetch = _download if dataset.url else _create
        found = fetch(root, name, dataset, accept)
    elif (found := hash_dataset(path)) != (accept or dataset.sha256) and marker.exists():
        raise CheckError(
            f"The last fetch of {dataset.path} was interrupted, so it may be incomplete.",
            f"Delete it and run `bench pin {name}` again. If you know it is complete:\n"
            f"  bench pin {name} --accept {found}",
            code="fetch-interrupted",
        )
    require_pin(name, dataset, found, dataset.path, accept)
    marker.unlink(missing_ok=True)
    if dataset.sha256 == found:
        return Pin(name, dataset.path, found, "verified", fetched)
    return Pin(name, dataset.path, found, "repinned" if dataset.sha256 else "pinned", fetched)


def _create(root: Path, name: str, dataset: Dataset, accept: str | None) -> str:
    """Run the `fetch` command or `dvc pull`, and return the hash. Remove what a failure leaves."""
    path, marker = root / dataset.path, root / _FETCHING / name
    if not (dataset.fetch or tracks(root, dataset.path)):
        problem = Problem(f"the dataset {name!r} is absent, and has no source", dataset.path)
        remedy = "Put it there, give it a `url` or a `fetch` command, or track it with DVC."
        raise InputError(problem, remedy, code="dataset-absent")
    write_atomically(marker, "")
    try:
        if command := dataset.fetch:
            what, remedy = f"datasets.{name}.fetch", f"It should create {dataset.path}: {command}"
            finished = run_command(command, root)
        else:
            what, remedy = f"`dvc pull {dataset.path}`", "Check `dvc remote list`, and your access."
            finished = run_dvc(root, "pull", dataset.path)
        if finished.status != 0:
            raise finished.failure(what, remedy)
        if not is_present(path):
            raise RunError(f"{what} did not create {dataset.path}.", remedy, code="fetch-failed")
        origin = f"What was fetched as {dataset.path}"
        return require_pin(name, dataset, hash_dataset(path), origin, accept)
    except BaseException:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        marker.unlink(missing_ok=True)
        raise


def _download(root: Path, name: str, dataset: Dataset, accept: str | None) -> str:
    """Download the dataset and return its hash. Only a whole, matching file is put in place."""
    path, url = root / dataset.path, dataset.url or ""
    if not url.lower().startswith(("https://", "http://", "file://")):
        cause = f"datasets.{name}.url is not an https, http or file address: {url}"
        raise InputError(cause, "Use `fetch: COMMAND` or DVC instead.", code="invalid-url")
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    remedy = "Check the address and the network, or put the file in place yourself."
    try:
        request = Request(url, headers={"User-Agent": f"benchledger/{VERSION}"})
        with urlopen(request, timeout=_SILENCE_SECONDS) as response, partial.open("wb") as file:
            shutil.copyfileobj(response, file)
            if (size := file.tell()) < (promised := int(response.headers.get("Content-Length", 0))):
                cause = f"{url} broke off after {size:,} of {promised:,} bytes."
                raise RunError(cause, remedy, code="fetch-interrupted")
        found = require_pin(name, dataset, hash_file(partial), url, accept)
        partial.replace(path)
        return found
    except (OSError, HTTPException, ValueError) as error:
        cause = f"{url} could not be downloaded: {error}"
        raise RunError(cause, remedy, code="fetch-failed") from error
    finally:
        partial.unlink(missing_ok=True)
