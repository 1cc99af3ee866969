"""Makes temporary copies of the project, in which an arm runs another revision's code.

A copy has today's files, less those that git ignores: a build left in the working tree would
otherwise be measured as the revision's. Nothing is written to the working tree or its repository.
"""

import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchledger.core.errors import CheckError, InputError, RunError
from benchledger.ledger.stored import ROUNDS
from benchledger.plans.file_sets import INITIALISE, CommittedSets, is_under, working_files
from benchledger.plans.named_files import data_paths, unlisted_files
from benchledger.plans.plan import Revision
from benchledger.runner.preparation import Prepared
from benchledger.shell import lfs
from benchledger.shell.dvc import modified_outputs, run_dvc
from benchledger.shell.git import Repository, TreeEntry
from benchledger.shell.git_program import hook_variables
from benchledger.shell.process import temporary_folder
from benchledger.spec.config import CONFIG_NAME

IN_A_COPY = (
    "It ran in a copy of the project, without the files that git ignores. Build those in the "
    "arm's `setup`, or read them from `$BENCH_PROJECT`."
)


class Workplace(NamedTuple):
    """Where an arm's `setup`, `version` and command run."""

    folder: Path
    variables: dict[str, str]


class Sources(NamedTuple):
    """Where each file of a copy comes from."""

    today: list[str]
    committed: dict[str, TreeEntry]
    dropped: list[str]
    """Today's files that the copy does not get."""


def workplaces(prepared: Prepared, stack: ExitStack, *, in_copies: bool) -> dict[str, Workplace]:
    """Make each arm's workplace, before any arm runs so that a fault in one costs nothing.

    `in_copies` is for a check: every arm runs in a copy, and a `ref` gives the whole tree.
    """

    def place_of(arm: str) -> Workplace:
        if not (in_copies or experiment.arms[arm].ref):
            return Workplace(prepared.root, {})
        folder = stack.enter_context(temporary_folder())
        try:
            return _copy_for(prepared, arm, folder, in_copies)
        except OSError as error:
            cause = f"The project cannot be copied into {folder.parent}: {error}. Nothing was run."
            remedy = "If that disk is full, set TMPDIR to a folder on another."
            raise RunError(cause, remedy, code="copy-failed") from error

    experiment = prepared.experiment
    if experiment.order == "together":
        return dict.fromkeys(experiment.arms, place_of(experiment.control))
    return {arm: place_of(arm) for arm in experiment.arms}


def _copy_for(prepared: Prepared, arm: str, folder: Path, whole_tree: bool) -> Workplace:
    workspace, experiment, git = prepared.workspace, prepared.experiment, prepared.workspace.git
    assert git  # A revision has been found in it.
    ref, setup = experiment.arms[arm].ref, experiment.arms[arm].setup
    command = experiment.command_of(arm) or ""
    named = unlisted_files(workspace, experiment, "code") if whole_tree else ()
    for path in (*experiment.code, *named):
        absolute = os.path.normpath(prepared.root / path)
        if path != "." and absolute in f"{command} {setup}":
            cause = f"{arm} names {absolute}, so every revision would run the working tree's code."
            remedy = f"Write it as {path}: commands start in the project's root."
            raise InputError(cause, remedy, code="command-names-working-tree")
    revision = prepared.plan.revisions[ref] if ref else None
    # A build may take its name from the folder, and its version from git.
    top = folder / (git.top.name or "_")
    (root := top / git.project_folder).mkdir(parents=True)
    git.lend_history(top, revision.commit if revision else git.head)

    datasets = [dataset.path for dataset in workspace.config.datasets.values()]
    today, committed, _ = sources(prepared, revision, whole_tree=whole_tree)
    for name in (name for name in today if not is_under(name, [ROUNDS, *datasets])):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(prepared.root / name, root / name, follow_symlinks=False)
    _export(committed, root)
    shared = [*datasets, *_dvc_outputs(today), "data", ".env"]
    if not setup:  # A `setup` might install the revision into the user's own environment.
        shared += ["node_modules", *(n for n in (".venv", "venv") if f"{n}/bin/" in command)]
    for name in (name for name in shared if (root / name).resolve().is_relative_to(top)):
        _link(prepared.root / name, root / name)
    for name in _dvc_outputs(committed):
        if revision and not is_under(name, datasets):
            _get_from_dvc(git, revision, name, root)
    return Workplace(root, _variables(prepared, root, top, whole_tree))


def sources(prepared: Prepared, revision: Revision | None, *, whole_tree: bool) -> Sources:
    """Take the `code` from the revision, or with `whole_tree` all but instrument and data."""
    workspace, experiment, git = prepared.workspace, prepared.experiment, prepared.workspace.git
    assert git  # A revision has been found in it.
    named = unlisted_files(workspace, experiment, "code")
    # `code` may lie above the project, and its build files beside it.
    paths = [".", *experiment.code, *experiment.instrument, *named]
    outermost = max(posixpath.normpath(path).split("/").count("..") for path in paths)
    scope = ["/".join([".."] * outermost) or "."]
    today = list(_working_files(git, scope))
    if revision is None:
        return Sources(today, {}, [])
    kept, replaced = {*experiment.instrument, *data_paths(workspace)}, today
    if whole_tree:
        entries = git.tree(revision.commit, scope, revision.folder)
        # A benchmark that is newer than the revision is run on both sides.
        kept |= {CONFIG_NAME, "ledger", "artifacts", ".dvc", *({*named} - entries.keys())}
        # Files that are the same today need not be fetched, as a partial clone would have to.
        head = git.tree(git.head, scope) if git.head else {}
        same = {n for n in entries if head.get(n) == entries[n] and not is_under(n, kept)}
        same -= {*git.uncommitted(scope)}
        kept |= same - {f"{name}.dvc" for name in modified_outputs(git.root, _dvc_outputs(same))}
    else:
        entries = CommittedSets(git).entries(revision.commit, experiment.code, revision.folder)
        code = set(working_files(workspace, experiment.code))
        replaced = [name for name in today if is_under(name, code)]
    dropped = [name for name in replaced if not is_under(name, kept)]
    taken = {name: entry for name, entry in entries.items() if not is_under(name, kept)}
    committed = {n: entry for n, entry in _committed_files(git, taken) if not is_under(n, kept)}
    return Sources(sorted({*today} - {*dropped}), committed, dropped)


def _dvc_outputs(names: Iterable[str]) -> list[str]:
    return [name.removesuffix(".dvc") for name in names if name.endswith(".dvc")]


def _working_files(git: Repository, paths: list[str]) -> Iterator[str]:
    """List the working tree's files, with each submodule's files in its place."""
    for name in (name.rstrip("/") for name in git.working_files(paths)):
        if (git.root / name).is_symlink() or (git.root / name).is_file():
            yield name
        elif inner := git.submodule(name):
            yield from (f"{name}/{file}" for file in _working_files(inner, ["."]))


def _committed_files(
    git: Repository, entries: Mapping[str, TreeEntry]
) -> Iterator[tuple[str, TreeEntry]]:
    """List a commit's files, with each submodule's files in its place."""
    for name, entry in entries.items():
        if not entry.is_submodule:
            yield name, entry
        elif (inner := git.submodule(name)) and inner.commit_named(entry.object_id):
            files = _committed_files(inner, inner.tree(entry.object_id, ["."]))
            yield from ((f"{name}/{file}", found) for file, found in files)
        else:
            cause = f"The submodule {name} lacks commit {entry.object_id[:10]}."
            remedy = f"Run `git -C {name} fetch`." if inner else INITIALISE
            raise CheckError(cause, remedy, code="submodule-absent")


def _export(entries: Mapping[str, TreeEntry], root: Path) -> None:
    for name, entry in entries.items():
        data, target = entry.read(), root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if entry.is_symlink:
            target.symlink_to(os.fsdecode(data))
            continue
        if large := lfs.fetched(entry.repository, name, data):
            shutil.copyfile(large, target)
        else:
            target.write_bytes(data)
        target.chmod(int(entry.mode, 8) & 0o777)


def _get_from_dvc(git: Repository, revision: Revision, name: str, root: Path) -> None:
    """Fetch the revision's version of a DVC output, such as a model's weights."""
    if (target := root / name).is_symlink():
        target.unlink()
    path = posixpath.normpath(f"{revision.folder or git.project_folder}/{name}")
    options = f"--out={target}", f"--rev={revision.commit}"
    if (finished := run_dvc(root, "get", *options, "--", str(git.top), path)).status != 0:
        remedy = f"Bring it into DVC's cache: `dvc fetch --all-commits {name}`."
        raise finished.failure(f"`dvc get` of {name} at {revision.commit[:10]}", remedy)


def _link(source: Path, target: Path) -> None:
    """Give the copy what it lacks of a file or folder, as symbolic links."""
    if not source.exists() or target.is_symlink():
        return
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source.absolute())
    elif source.is_dir() and target.is_dir():
        for entry in source.iterdir():
            _link(entry, target / entry.name)


def _variables(prepared: Prepared, root: Path, top: Path, whole_tree: bool) -> dict[str, str]:
    """Point the search paths at the copy, wherever they would find the working tree's code."""
    paths = [*prepared.experiment.code, *(["."] if whole_tree else [])]
    code = [(prepared.root / path).resolve() for path in paths]

    def moved(name: str) -> Iterator[str]:
        for entry in filter(None, os.environ.get(name, "").split(os.pathsep)):
            found = Path(entry).resolve()
            is_near = any(path.is_relative_to(found) or found.is_relative_to(path) for path in code)
            twin = (root / os.path.relpath(found, prepared.root.resolve())).resolve()
            yield str(twin) if is_near and twin.is_relative_to(top) and twin.exists() else entry

    # A package that is installed as editable points at the working tree, and these override it.
    packages = dict.fromkeys(str(found) for path in paths for found in _import_roots(root / path))
    search = {"PATH": [*moved("PATH")], "PYTHONPATH": [*packages, *moved("PYTHONPATH")]}
    joined = {name: os.pathsep.join(entries) for name, entries in search.items() if entries}
    return joined | {"BENCH_PROJECT": str(prepared.root)} | hook_variables(top)


def _import_roots(path: Path) -> Iterator[Path]:
    """Yield the folders from which Python imports the packages that `path` is in, or holds."""
    folder = path if path.is_dir() else path.parent
    while (folder / "__init__.py").is_file():
        folder = folder.parent
    for candidate in (folder / "src", folder):
        if any(candidate.glob("**/*.py" if candidate.name == "src" else "*/__init__.py")):
            yield candidate.resolve()
