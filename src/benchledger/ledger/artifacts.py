"""Stores answers, transcripts and logs. The record has their hashes, and DVC shares them."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchledger.core.errors import CheckError, InputError, Problem
from benchledger.core.files import write_atomically
from benchledger.core.hashing import hash_file, short
from benchledger.core.notices import Note
from benchledger.core.text import counted, some_of
from benchledger.ledger.records import ArtifactFolder, HashedFile
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.schedule import PlannedRun
from benchledger.shell.dvc import dvc_root, has_remote, run_dvc, tracked_files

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
        # A file that has another name could be changed through it, so it is copied, not linked.
        if not files[name].is_symlink() and files[name].stat().st_nlink == 1:
            with suppress(OSError):  # Some file systems have no links.
                target.hardlink_to(files[name])
                continue
        shutil.copy(files[name], target)
    return tuple(
        HashedFile(name=name, sha256=hash_file(target), bytes=target.stat().st_size)
        for name, target in targets.items()
    )


class AbsentArtifactsError(InputError):
    """The files that are needed are not on this machine, or were never kept."""


def verified_folder(workspace: Workspace, place: ArtifactFolder) -> Path:
    """Return the folder after checking that it holds exactly the files that were recorded."""
    if (holder := workspace.ledger.rounds.get(place.round)) is None:
        message = f"{place.round}, which held the answers, has been removed."
        raise AbsentArtifactsError(message, code="round-removed", round=place.round)
    run, top = holder.plan.schedule[place.run - 1], f"{ARTIFACTS}/{holder.id}"
    name = f"{top}/{run.folder}/{place.path}"
    kept = (file for file in holder.run_record(run).artifacts if file.name.startswith(place.path))
    recorded = {file.name.removeprefix(place.path): file for file in kept}
    present = dict(files_under(workspace.root / name))
    absent = sorted(recorded.keys() - present.keys())
    remedy = f"Copy {top} from the machine that ran the round."
    if (workspace.root / f"{top}.dvc").is_file():
        pointer = f"{top}.dvc" if absent else f"--force {top}.dvc"
        if has_remote(workspace.root):
            remedy = f"Get them with `dvc pull {pointer}`. If that fails: {remedy}"
        else:
            remedy = f"DVC has no remote, so try `dvc checkout {pointer}`. If that fails: {remedy}"
    if absent:
        experiment = workspace.ledger.name_today(holder.experiment)
        raise AbsentArtifactsError(
            f"The artifacts of {holder.id} are not here: {name} lacks {some_of(absent)}.",
            f"{remedy} If they are gone for good, `bench run {experiment}` buys new answers.",
            code="artifacts-absent",
        )
    added = (f for f, path in present.items() if f not in recorded and path.name[0] != ".")
    problems = [Problem("is not in the record", name + file) for file in sorted(added)]
    if problems := problems + list(_edited(name, present, recorded)):
        raise CheckError(problems, remedy, code="artifacts-changed", round=holder.id)
    return workspace.root / name


def track_artifacts(root: Path, stored: StoredRound) -> list[str]:
    """Add one DVC pointer for the round, and return notes. A failure does not lose the round."""
    folder = f"{ARTIFACTS}/{stored.id}"
    note = partial(Note, fields={"folder": folder})
    if not (files := len(list(files_under(root / folder)))):
        return []
    if dvc_root(root) is None:
        message = f"Artifacts are in {folder}. To share them: `dvc init`, `dvc add {folder}`."
        return [note(message, "artifacts-unshared")]
    if (finished := run_dvc(root, "add", folder)).status != 0:
        remedy = f"The round is sound. To share its artifacts, run `dvc add {folder}` again."
        return [note(str(finished.failure("`dvc add`", remedy)), "dvc-add-failed")]
    commit = f"Commit {folder}.dvc with the round"
    notes: list[str] = [note(f"{commit}; `dvc push` then uploads its artifacts.", "push-artifacts")]
    if not has_remote(root):
        remedy = "add a remote: `dvc remote add --default NAME URL`, then `dvc push`."
        message = f"{commit}. Its answers are only on this machine until you {remedy}"
        notes = [note(message, "no-remote")]
    if (left_out := files - tracked_files(root / folder)) > 0:
        message = (
            f"DVC left out {counted(left_out, 'file')} of {folder}, so no other clone can regrade "
            f"the round. Take the rule out of .dvcignore, and run `dvc add {folder}` again."
        )
        notes.append(note(message, "left-out-by-dvc"))
    return notes


def artifact_problems(workspace: Workspace, stored: StoredRound) -> list[Problem]:
    """List the artifacts on disk that differ from the record. Absent ones are no problem."""
    problems: list[Problem] = []
    for run in stored.finished_runs() if (workspace.root / ARTIFACTS / stored.id).is_dir() else ():
        folder = f"{ARTIFACTS}/{stored.id}/{run.folder}/"
        recorded = {file.name: file for file in stored.run_record(run).artifacts}
        problems += _edited(folder, dict(files_under(workspace.root / folder)), recorded)
    return problems


def _edited(
    folder: str, present: Mapping[str, Path], recorded: Mapping[str, HashedFile]
) -> Iterator[Problem]:
    for name in sorted(present.keys() & recorded.keys()):
        try:
            if (found := hash_file(present[name])) != recorded[name].sha256:
                cause = f"was recorded as {short(recorded[name].sha256)} and is now {short(found)}"
                yield Problem(cause, folder + name)
        except OSError as error:
            yield Problem(f"cannot be read: {error.strerror}", folder + name)
