"""Records lock files and git-ignored files, which can change a result but never cause a rerun.

Both differ between machines for harmless reasons, so a change is only reported.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from benchledger.core.errors import CheckError
from benchledger.core.hashing import hash_bytes, hash_json, short
from benchledger.core.text import some_of
from benchledger.plans.checkout import Checkout
from benchledger.plans.file_sets import file_hash, is_listed, is_under, working_files
from benchledger.plans.identity import Change
from benchledger.plans.named_files import PARTS, data_paths, unlisted_files
from benchledger.plans.plan import Plan
from benchledger.shell.dvc import modified_outputs
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role

LOCK_FILES = "lock files"
IGNORED_FILES = "ignored files"
"""The keys of the two kinds of `Change`."""

_LOCK_NAMES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yml", "*-lock.yaml", "*.lock.json"),
    *("pylock*.toml", "*requirements*.txt", "constraints*.txt", "environment.y*ml"),
    *("go.sum", "npm-shrinkwrap.json", "Manifest.toml", "Package.resolved"),
)
_TOOL_FOLDERS = (".*", "node_modules", "__pycache__", "*.egg-info")
_TOOL_FOLDER_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")
_LITTER = ("*.pyc", "*.sw?", "*~")
_MOST_FILES_OF_A_FOLDER = 40
_BYTES_AT_EACH_END = 4 << 20


def lock_files(checkout: Checkout, paths: Sequence[str]) -> dict[str, str]:
    """Hash the lock files in the folders of `paths`, in the project's root, and above it in git."""
    depth = len(PurePosixPath(checkout.git.project_folder).parts) if checkout.git else 0
    folders = {PurePosixPath(*[".."] * up) for up in range(depth + 1)}
    folders |= {f for path in map(PurePosixPath, paths) for f in (path, *path.parents)}
    return {
        str(folder / path.name): short(file_hash(path))
        for folder in sorted(folders)
        for path in sorted((checkout.root / folder).glob("[!.]*"))
        if path.name != "dvc.lock" and _matches(path.name, _LOCK_NAMES) and path.is_file()
    }


def ignored_files(
    checkout: Checkout, experiment: Experiment, counted: Collection[str] = ()
) -> dict[str, str]:
    """Hash what git ignores in the code and instrument, and named files that are not `counted`.

    A folder of many files gets one hash of their names and sizes, under a name that ends in `/`.
    """
    root, git, listed = checkout.root, checkout.git, experiment.listed_files
    named = (name for part in PARTS for name in unlisted_files(checkout, experiment, part))
    entries = {name: [root / name] for name in named if name not in counted and not _is_tool(name)}
    data, found = data_paths(checkout), {}
    may_hold_any = not checkout.unignored_files.issuperset(listed)
    for name in git.ignored_files(listed, by_folder=True) if git and may_hold_any else ():
        if is_listed(name, listed) and not (_is_tool(name) or is_under(name, data)):
            inside = {Path(os.path.relpath(f, root)).as_posix(): f for f in _files_in(root / name)}
            own = {each: [file] for each, file in inside.items() if not is_under(each, data)}
            is_large = len(own) > _MOST_FILES_OF_A_FOLDER
            entries |= {name: [inside[each] for each in own]} if is_large else own
    for name, files in entries.items():
        with suppress(OSError):  # A file that cannot be read is no input either.
            sizes = [(file.name, file.stat().st_size) for file in files]
            found[name] = short(hash_json(sizes) if name.endswith("/") else _sampled_hash(files[0]))
    return found


def written_since(
    checkout: Checkout, experiment: Experiment, before: Mapping[str, str]
) -> list[str]:
    """List the ignored or named files that differ from an earlier answer of `ignored_files`."""
    return _differing(before, ignored_files(checkout, experiment))


def side_changes(old: Plan, new: Plan, written: Callable[[], Collection[str]]) -> list[Change]:
    """Name the lock files and ignored files that differ, apart from those that runs wrote."""
    locks = _differing(old.lock_files, new.lock_files)
    ignored = _differing(old.ignored_files, new.ignored_files)
    in_both = {*(old.ignored_files or ())} & {*(new.ignored_files or ())}
    outputs = written() if ignored else ()
    # Each run may write a file of a new name, such as a log with the time in it.
    kinds = {_kind(name) for name in outputs}
    folders = {f"{folder}/" for folder, _ in kinds}
    ignored = [
        name
        for name in ignored
        if not (name in folders or name.startswith(tuple(n for n in outputs if n.endswith("/"))))
        if name not in outputs and (name in in_both or _kind(name) not in kinds)
    ]
    return [
        Change(Role.OPERATION, key, f"the {key if own[1:] else key[:-1]} {some_of(own)} changed")
        for key, own in ((LOCK_FILES, locks), (IGNORED_FILES, ignored))
        if own
    ]


def _kind(name: str) -> tuple[PurePosixPath, str]:
    return PurePosixPath(name).parent, PurePosixPath(name).suffix


def require_checked_out(checkout: Checkout, experiment: str, paths: Sequence[str]) -> None:
    """Refuse to run while a DVC output differs from its pointer, since the plan hashes that."""
    pointers = [name for name in working_files(checkout, paths) if name.endswith(".dvc")]
    outputs = [name.removesuffix(".dvc") for name in pointers]
    written = checkout.files_written(experiment) if outputs else ()
    inputs = [name for name in outputs if not any(is_under(each, [name]) for each in written)]
    if modified := modified_outputs(checkout.root, inputs):
        names = " ".join(modified)
        raise CheckError(
            f"{some_of(modified)} is not the version that its .dvc pointer names, so the round "
            "would record files that did not run. Nothing was run.",
            f"To use the pointer's version: `dvc checkout {names}`. To use the one on disk: "
            f"`dvc add {names}`.",
            code="dvc-output-modified",
            outputs=modified,
        )


def _differing(before: Mapping[str, str] | None, after: Mapping[str, str] | None) -> list[str]:
    if before is None or after is None:
        return []
    return sorted({name for name, _ in before.items() ^ after.items()})


def _is_tool(name: str) -> bool:
    """Whether the name is inside a folder of installed packages, caches or editor settings."""
    return any(_matches(part, _TOOL_FOLDERS) for part in name.split("/")[:-1] if part != "..")


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        if not _matches(path.name, _LITTER):
            yield path
    elif path.is_dir() and not any((path / mark).exists() for mark in _TOOL_FOLDER_MARKS):
        with suppress(OSError):
            for entry in sorted(path.iterdir()):
                if entry.is_file() or not (entry.is_symlink() or _is_tool(f"{entry.name}/")):
                    yield from _files_in(entry)


def _sampled_hash(path: Path) -> str:
    """Hash a file's size and both its ends, since it may be a model of many gigabytes."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(_BYTES_AT_EACH_END)
        file.seek(max(len(start), size - _BYTES_AT_EACH_END))
        return hash_bytes(b"%d %b%b" % (size, start, file.read()))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
