"""Temporary copies of the project, in which an arm runs another revision's code.

A copy has today's files, less those that git ignores: a build left in the working tree would
otherwise be measured as the revision's. Nothing is written to the working tree or its repository.
"""

import os
import posixpath
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchledger.core.errors import CheckError, InputError, RunError
from benchledger.ledger.stored import ROUNDS
from benchledger.plans.file_sets import INITIALISE, CommittedSets, is_under, working_files
from benchledger.plans.named_files import data_paths, unlisted_files
from benchledger.plans.plan import Revision
from benchledger.runner.preparation import Prepared
from benchledger.shell.dvc import modified_outputs, run_dvc
from benchledger.shell.git import Repository, TreeEntry, hook_variables
from benchledger.shell.process import temporary_folder
from benchledger.spec.config import CONFIG_NAME

_IN_A_COPY = (
    "It ran in a copy of the project, without the files that git ignores. Build those in the "
    "arm's `setup`, or read them from `$BENCH_PROJECT`."
)

_RECORDS = ("ledger", "artifacts", ".dvc")
_DATA = ("data", ".env")
_INSTALLED = (".venv", "venv", "node_modules")


@dataclass(frozen=True)
class Workplace:
    """Where an arm's `setup`, `version` and command run."""

    folder: Path
    variables: dict[str, str] = field(default_factory=dict)
    is_copy: bool = False

    def explaining(self, error: RunError) -> RunError:
        if self.is_copy:
            error.remedy = f"{_IN_A_COPY}\n{error.remedy}".strip()
        return error


@contextmanager
def workplaces(prepared: Prepared, *, in_copies: bool) -> Iterator[dict[str, Workplace]]:
    """Make each arm's workplace before any arm runs, so that a fault in one costs nothing.

    `in_copies` is for a check: every arm runs in a copy, and a `ref` gives the whole tree.
    """
    experiment = prepared.experiment
    with ExitStack() as stack:

        def place_of(arm: str) -> Workplace:
            if not (in_copies or experiment.arms[arm].ref):
                return Workplace(prepared.root)
            # A build may take its name from the folder's.
            name = (prepared.workspace.git.top if prepared.workspace.git else prepared.root).name
            folder = stack.enter_context(temporary_folder())
            try:
                return _copy_for(prepared, arm, folder / (name or "_"), whole_tree=in_copies)
            except OSError as error:
                raise RunError(
                    f"The project cannot be copied into {folder.parent}: {error}. Nothing was run.",
                    "If that disk is full, set TMPDIR to a folder on another.",
                    code="copy-failed",
                ) from error

        if experiment.order == "together":
            yield dict.fromkeys(experiment.arms, place_of(experiment.control))
        else:
            yield {arm: place_of(arm) for arm in experiment.arms}


def _copy_for(prepared: Prepared, arm: str, top: Path, whole_tree: bool) -> Workplace:
    """Fills the new folder `top`, which stands for the top of the repository."""
    repository, ref = _git(prepared), prepared.experiment.arms[arm].ref
    _refuse_paths_into_the_project(prepared, arm, whole_tree)
    revision = prepared.plan.revisions[ref] if ref else None
    root = top / repository.project_folder
    root.mkdir(parents=True)
    # A build that asks git for its version must be told the revision's.
    repository.lend_history(top, revision.commit if revision else repository.head)

    datasets = [dataset.path for dataset in prepared.workspace.config.datasets.values()]
    today, committed, _ = sources(prepared, revision, whole_tree=whole_tree)
    for name in today:
        if not is_under(name, [ROUNDS, *datasets]):
            _copy(prepared.root / name, root / name)
    _export(committed, root)
    tracked_by_dvc = [name.removesuffix(".dvc") for name in today if name.endswith(".dvc")]
    for name in (*datasets, *tracked_by_dvc, *_DATA, *_shared_installations(prepared, arm)):
        if (root / name).resolve().is_relative_to(top):
            _link(prepared.root / name, root / name)
    for name in (name.removesuffix(".dvc") for name in committed if name.endswith(".dvc")):
        if revision and not is_under(name, datasets):
            _get_from_dvc(repository, revision, name, root)
    return Workplace(root, _variables(prepared, root, top, whole_tree), is_copy=True)


def _refuse_paths_into_the_project(prepared: Prepared, arm: str, whole_tree: bool) -> None:
    """Both sides would run the same code, and any change would pass for none."""
    experiment = prepared.experiment
    commands = f"{experiment.command_of(arm)} {experiment.arms[arm].setup}"
    named = unlisted_files(prepared.workspace, experiment, "code") if whole_tree else ()
    for path in (*experiment.code, *named):
        absolute = os.path.normpath(prepared.root / path)
        if path != "." and absolute in commands:
            raise InputError(
                f"The command of {arm} names {absolute}, so it would run the working tree's code "
                "for every revision.",
                f"Write it as {path}: commands start in the project's root.",
                code="command-names-working-tree",
            )


class Sources(NamedTuple):
    """Where each file of a copy comes from."""

    today: list[str]
    committed: dict[str, TreeEntry]
    """The files that are taken from the revision."""
    dropped: list[str]
    """Today's files that the copy does not get."""


def sources(prepared: Prepared, revision: Revision | None, *, whole_tree: bool) -> Sources:
    """Take the `code` from the revision, or with `whole_tree` all but instrument and data."""
    workspace, experiment, repository = prepared.workspace, prepared.experiment, _git(prepared)
    named = unlisted_files(workspace, experiment, "code")
    # `code` may lie above the project, and its build files beside it.
    paths = [".", *experiment.code, *experiment.instrument, *named]
    outermost = max(posixpath.normpath(path).split("/").count("..") for path in paths)
    scope = ["/".join([".."] * outermost) or "."]
    today = list(_with_submodules(repository, scope))
    if revision is None:
        return Sources(today, {}, [])
    kept = {*experiment.instrument, *data_paths(workspace)}
    if whole_tree:
        entries = repository.tree(revision.commit, scope, revision.folder)
        # A benchmark that is newer than the revision is run on both sides.
        kept |= {CONFIG_NAME, *_RECORDS, *(name for name in named if name not in entries)}
        entries = {name: entry for name, entry in entries.items() if not is_under(name, kept)}
        kept |= _unchanged(repository, scope, entries)
        dropped = [name for name in today if not is_under(name, kept)]
    else:
        entries = CommittedSets(repository).entries(
            revision.commit, experiment.code, revision.folder
        )
        code = set(working_files(workspace, experiment.code))
        dropped = [name for name in today if is_under(name, code) and not is_under(name, kept)]
    taken = {name: entry for name, entry in entries.items() if not is_under(name, kept)}
    committed = {n: entry for n, entry in _entered(repository, taken) if not is_under(n, kept)}
    return Sources(sorted({*today} - {*dropped}), committed, dropped)


def _unchanged(repository: Repository, scope: list[str], entries: dict[str, TreeEntry]) -> set[str]:
    """Pick the revision's files that are the same today, and so need not be fetched."""
    head = repository.tree(repository.head, scope) if repository.head else {}
    same = {n for n in entries if head.get(n) == entries[n]} - {*repository.uncommitted(scope)}
    outputs = [name.removesuffix(".dvc") for name in same if name.endswith(".dvc")]
    return same - {f"{name}.dvc" for name in modified_outputs(repository.root, outputs)}


def _git(prepared: Prepared) -> Repository:
    assert prepared.workspace.git is not None  # A revision has been found in it.
    return prepared.workspace.git


def _with_submodules(repository: Repository, paths: list[str]) -> Iterator[str]:
    for name in (name.rstrip("/") for name in repository.working_files(paths)):
        path = repository.root / name
        if path.is_symlink() or path.is_file():
            yield name
        elif inner := repository.submodule(name):
            yield from (f"{name}/{file}" for file in _with_submodules(inner, ["."]))


def _entered(
    repository: Repository, entries: Mapping[str, TreeEntry]
) -> Iterator[tuple[str, TreeEntry]]:
    """A commit's files, with each submodule's in its place."""
    for name, entry in entries.items():
        if not entry.is_submodule:
            yield name, entry
            continue
        inner = repository.submodule(name)
        if inner is None or not inner.commit_named(entry.object_id):
            remedy = f"Run `git -C {name} fetch`." if inner else INITIALISE
            raise CheckError(
                f"The submodule {name} lacks commit {entry.object_id[:10]}.",
                remedy,
                code="submodule-absent",
            )
        files = _entered(inner, inner.tree(entry.object_id, ["."]))
        yield from ((f"{name}/{file}", found) for file, found in files)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target, follow_symlinks=False)


def _export(entries: Mapping[str, TreeEntry], root: Path) -> None:
    for repository in dict.fromkeys(entry.repository for entry in entries.values()):
        own = {name: entry for name, entry in entries.items() if entry.repository is repository}
        contents = repository.blobs([entry.object_id for entry in own.values()])
        for (name, entry), data in zip(own.items(), contents, strict=True):
            target = root / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if entry.is_symlink:
                target.symlink_to(os.fsdecode(data))
                continue
            if large := repository.lfs_file(name, data):
                shutil.copyfile(large, target)
            else:
                target.write_bytes(data)
            target.chmod(int(entry.mode, 8) & 0o777)


def _get_from_dvc(repository: Repository, revision: Revision, name: str, root: Path) -> None:
    """Such as a model's weights, which as a link would be today's on both sides."""
    target = root / name
    if target.is_symlink():
        target.unlink()
    path = posixpath.normpath(f"{revision.folder or repository.project_folder}/{name}")
    source = (f"--rev={revision.commit}", "--", str(repository.top), path)
    finished = run_dvc(root, "get", f"--out={target}", *source)
    if finished.status != 0:
        remedy = f"Bring it into DVC's cache: `dvc fetch --all-commits {name}`."
        raise finished.failure(f"`dvc get` of {name} at {revision.commit[:10]}", remedy)


def _shared_installations(prepared: Prepared, arm: str) -> list[str]:
    """Unless a `setup` or a tool such as uv might install the revision into the user's own."""
    if prepared.experiment.arms[arm].setup:
        return []
    command = prepared.experiment.command_of(arm) or ""
    return [name for name in _INSTALLED if name == "node_modules" or f"{name}/bin/" in command]


def _link(source: Path, target: Path) -> None:
    """Gives the copy what it lacks of a file or folder, without copying it."""
    if not source.exists() or target.is_symlink():
        return
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source.absolute())
    elif source.is_dir() and target.is_dir():
        for entry in source.iterdir():
            _link(entry, target / entry.name)


def _variables(prepared: Prepared, root: Path, top: Path, whole_tree: bool) -> dict[str, str]:
    """Leads searches for code into the copy, where they would have found the working tree's."""
    paths = [*prepared.experiment.code, *(["."] if whole_tree else [])]
    code = [(prepared.root / path).resolve() for path in paths]

    def moved(entry: str) -> str:
        found = Path(entry).resolve()
        is_near = any(path.is_relative_to(found) or found.is_relative_to(path) for path in code)
        twin = (root / os.path.relpath(found, prepared.root.resolve())).resolve()
        is_copied = entry and is_near and twin.is_relative_to(top) and twin.exists()
        return str(twin) if is_copied else entry

    def search_path(name: str) -> list[str]:
        return [moved(entry) for entry in os.environ.get(name, "").split(os.pathsep) if entry]

    # A package that is installed as editable points at the working tree, and this outranks it.
    packages = (found for path in paths for found in _import_roots(root / path))
    variables = {
        "PATH": search_path("PATH"),
        "PYTHONPATH": [*dict.fromkeys(map(str, packages)), *search_path("PYTHONPATH")],
        "BENCH_PROJECT": [str(prepared.root)],
    }
    joined = {name: os.pathsep.join(entries) for name, entries in variables.items() if entries}
    return joined | hook_variables(top)


def _import_roots(path: Path) -> Iterator[Path]:
    """The folders from which Python imports the packages that a path of `code` is in, or holds."""
    folder = path if path.is_dir() else path.parent
    while (folder / "__init__.py").is_file():
        folder = folder.parent
    for candidate in (folder / "src", folder):
        if any(candidate.glob("*/__init__.py")) or (
            candidate.name == "src" and any(candidate.rglob("*.py"))
        ):
            yield candidate.resolve()
