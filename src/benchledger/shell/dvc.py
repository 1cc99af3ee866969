"""Calls DVC as a program, which is its stable interface."""

import json
import os
import re
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchledger.shell.process import Finished, run_command

_ATTEMPTS_WHILE_LOCKED = 20


def dvc_root(root: Path) -> Path | None:
    """Return the folder at or above `root` in which DVC is initialised."""
    return next((f for f in (root, *root.parents) if (f / ".dvc" / "config").is_file()), None)


def tracks(root: Path, path: str) -> bool:
    """Whether DVC tracks the path or a folder above it, by a pointer or as a stage's output."""
    holders = [each.as_posix() for each in (Path(path), *Path(path).parents)][:-1]
    stages = lock.read_text(errors="replace") if (lock := root / "dvc.lock").is_file() else ""
    found = ((root / f"{each}.dvc").is_file() or f"path: {each}\n" in stages for each in holders)
    return dvc_root(root) is not None and any(found)


def has_remote(root: Path) -> bool:
    """Whether the project's DVC settings name a default remote."""
    files = (dvc_root(root) or root).glob(".dvc/config*")
    return any(re.search(rb"^\s*remote\s*=", file.read_bytes(), re.M) for file in files)


def tracked_files(folder: Path) -> int:
    """Read from a folder's pointer how many of its files DVC stored."""
    count = re.search(rb"nfiles: (\d+)", folder.with_name(f"{folder.name}.dvc").read_bytes())
    return int(count[1]) if count else 0


def modified_outputs(root: Path, outputs: Sequence[str]) -> list[str]:
    """Pick the outputs that are on disk with other content than their pointers name."""
    if not (outputs and (top := dvc_root(root))):
        return []
    # DVC reads and writes these paths from its own root, wherever it is started.
    names = {Path(os.path.relpath(root / name, top)).as_posix(): name for name in outputs}
    finished = run_dvc(top, "data", "status", "--json", "--", *names)
    if finished.status != 0:
        raise finished.failure("`dvc data status`", "Correct what it reports, and try again.")
    modified = json.loads(finished.stdout.data).get("uncommitted", {}).get("modified", ())
    return [name for path, name in names.items() if {path, f"{path}/"} & set(modified)]


def is_temporary_copy(root: Path) -> bool:
    """Whether this is the copy of a project that `dvc exp run` makes, and afterwards deletes."""
    return "/.dvc/tmp/exps/" in root.resolve().as_posix()


def run_dvc(root: Path, *arguments: str) -> Finished:
    """Run a DVC command, waiting while another one holds the repository's lock."""
    command = shlex.join([sys.executable, "-m", "dvc", *arguments])
    for _ in range(_ATTEMPTS_WHILE_LOCKED):
        finished = run_command(command, root)
        if finished.status == 0 or b"Unable to acquire lock" not in finished.stderr.data:
            break
        time.sleep(0.5)
    return finished
