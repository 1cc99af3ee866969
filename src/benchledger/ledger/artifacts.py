"""Stores answers, transcripts and logs. The record has their hashes, and DVC shares them."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from benchledger.core.errors import CheckError, InputError, Problem
from benchledger.core.files import write_atomically
from benchledger.core.hashing import hash_file, short
from benchledger.core.notices import Note, note
from benchledger.core.numbers import counted
from benchledger.core.text import some_of
from benchledger.ledger.records import ArtifactFolder, HashedFile
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.schedule import PlannedRun
from benchledger.shell.dvc import has_remote, run_dvc, tracked_files, uses_dvc

ARTIFACTS = "artifacts"
# With plain `/*/*/`, DVC takes the experiment's folder for ignored too, and pushes nothing.
_IGNORE_RULES = "# A round's files stay out of git. Commit its .dvc pointer.\n/*/[0-9]*/\n"
_STORED_AS = {name: f"{name}~kept" for name in (".git", ".hg", ".dvc", ".dvcignore")}
"""DVC leaves out files and folders with these names, such as those of an agent's checkout."""
_WRITTEN_AS = {stored: name for name, stored in _STORED_AS.items()}


def _renamed(path: str, names: Mapping[str, str]) -> str:
    return "/".join(names.get(part, part) for part in path.split("/"))


def files_under(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yield each regular file or link to one, with the name that the command gave it."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if path.is_file():
                name = os.fsencode(path.relative_to(folder).as_posix())
                yield _renamed(name.decode(errors="backslashreplace"), _WRITTEN_AS), path


def keep_artifacts(
    root: Path, round_id: str, run: PlannedRun, files: Mapping[str, Path]
) -> tuple[HashedFile, ...]:
    """Store a run's files, replacing whatever an interrupted attempt left.

    The originals stay, so that nothing is lost if the run is then not recorded.
    """
    folder = root / ARTIFACTS / round_id / run.folder
    if folder.exists():
        shutil.rmtree(folder)
    if files and not (root / ARTIFACTS / ".gitignore").exists():
        write_atomically(root / ARTIFACTS / ".gitignore", _IGNORE_RULES)
    targets = {name: folder / _renamed(name, _STORED_AS) for name in sorted(files)}
    for name, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        _link_or_copy(files[name], target)
    return tuple(
        HashedFile(name=name, sha256=hash_file(target), bytes=target.stat().st_size)
        for name, target in targets.items()
    )


def _link_or_copy(path: Path, target: Path) -> None:
    """Hard-link a file, or copy it if it has another name through which it could be changed."""
    if not path.is_symlink() and path.stat().st_nlink == 1:
        with suppress(OSError):  # Some file systems have no links.
            return target.hardlink_to(path)
    shutil.copy(path, target)
    return None


class AbsentArtifactsError(InputError):
    """The files that are needed are not on this machine, or were never kept."""


def verified_folder(workspace: Workspace, place: ArtifactFolder) -> Path:
    """Return the folder after checking that it holds exactly the files that were recorded."""
    if (holder := workspace.ledger.rounds.get(place.round)) is None:
        raise AbsentArtifactsError(
            f"{place.round}, which held the answers, has been removed.", code="round-removed"
        )
    run = holder.plan.schedule[place.run - 1]
    top = f"{ARTIFACTS}/{holder.id}"
    name = f"{top}/{run.folder}/{place.path}"
    recorded = {
        file.name.removeprefix(place.path): file
        for file in holder.run_record(run).artifacts
        if file.name.startswith(place.path)
    }
    present = dict(files_under(workspace.root / name))
    copy = f"copy {top} from the machine that ran the round"
    has_pointer = (workspace.root / f"{top}.dvc").is_file()
    if absent := sorted(recorded.keys() - present.keys()):
        # Rounds of release 0.2 recorded files that DVC then left out.
        if not has_pointer or all(_renamed(file, _STORED_AS) != file for file in absent):
            remedy = f"DVC does not have them, so {copy}."
        elif has_remote(workspace.root):
            remedy = f"Get them with `dvc pull {top}.dvc`. If they were never pushed, {copy}."
        else:
            remedy = f"DVC has no remote. Try `dvc checkout {top}.dvc`, or {copy}."
        experiment = workspace.ledger.name_today(holder.experiment)
        raise AbsentArtifactsError(
            f"The artifacts of {holder.id} are not here: {name} lacks {some_of(absent)}.",
            f"{remedy} If they are gone for good, `bench run {experiment}` buys new answers.",
            code="artifacts-absent",
        )
    flaws = {
        file: _flaw(path, recorded[file]) if file in recorded else "is not in the record"
        for file, path in sorted(present.items())
        if file in recorded or not path.name.startswith(".")
    }
    if problems := [Problem(flaw, name + file) for file, flaw in flaws.items() if flaw]:
        restore = f"`dvc pull --force {top}.dvc`" if has_pointer else copy
        raise CheckError(problems, f"To restore the artifacts: {restore}.", code="artifacts-absent")
    return workspace.root / name


def track_artifacts(root: Path, stored: StoredRound) -> list[str]:
    """Add one DVC pointer for the round, and return notes. A failure does not lose the round."""
    folder = f"{ARTIFACTS}/{stored.id}"
    if not any(files_under(root / folder)):
        return []
    if not uses_dvc(root):
        return [
            Note(
                f"Artifacts are in {folder}. To share them: `dvc init`, `dvc add {folder}`.",
                "artifacts-unshared",
                {"folder": folder},
            )
        ]
    finished = run_dvc(root, "add", folder)
    if finished.status != 0:
        remedy = f"The round is sound. To share its artifacts, run `dvc add {folder}` again."
        return [Note(str(finished.failure("`dvc add`", remedy)), "dvc-add-failed")]
    notes: list[str] = [push_artifacts(folder) if has_remote(root) else no_remote(folder)]
    if (left_out := len(list(files_under(root / folder))) - tracked_files(root / folder)) > 0:
        notes.append(left_out_by_dvc(folder, left_out))
    return notes


@note
def push_artifacts(folder: str) -> str:
    return f"Commit {folder}.dvc with the round; `dvc push` then uploads its artifacts."


@note
def no_remote(folder: str) -> str:
    return (
        f"Commit {folder}.dvc with the round. Its answers are only on this machine until you add "
        "a remote: `dvc remote add --default NAME URL`, then `dvc push`."
    )


@note
def left_out_by_dvc(folder: str, files: int) -> str:
    return (
        f"DVC left out {counted(files, 'file')} of {folder}, so no other clone can regrade the "
        f"round. Take the rule out of .dvcignore, and run `dvc add {folder}` again."
    )


def artifact_problems(workspace: Workspace, stored: StoredRound) -> list[Problem]:
    """List the artifacts on disk that differ from the record. Absent ones are no problem."""
    if not (workspace.root / ARTIFACTS / stored.id).is_dir():
        return []
    problems = []
    for run in stored.finished_runs():
        folder = f"{ARTIFACTS}/{stored.id}/{run.folder}"
        present = dict(files_under(workspace.root / folder))
        for artifact in stored.run_record(run).artifacts:
            if artifact.name in present and (cause := _flaw(present[artifact.name], artifact)):
                problems.append(Problem(cause, f"{folder}/{artifact.name}"))
    return problems


def _flaw(path: Path, artifact: HashedFile) -> str | None:
    try:
        found = hash_file(path)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if found == artifact.sha256:
        return None
    return f"was recorded as {short(artifact.sha256)} and is now {short(found)}"
