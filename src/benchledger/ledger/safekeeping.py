"""Detects set-ups in which records would be lost, or would wrongly look damaged."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from benchledger.core.errors import CheckError, Problem
from benchledger.core.files import TEMPORARY_SUFFIX
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.ledger.store import AMENDMENTS
from benchledger.ledger.stored import ROUNDS, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.shell import lfs
from benchledger.shell.dvc import is_temporary_copy
from benchledger.shell.git import GitError

_KEPT = (ROUNDS, AMENDMENTS, "ledger/findings", "ledger/decisions")
_KEPT_SUFFIXES = (".json", ".csv", ".md")


def require_readable_clone(workspace: Workspace) -> None:
    """Raise an error if this machine cannot read the whole ledger."""
    repository, root = workspace.git, workspace.root
    if repository and (absent := repository.left_out_of_checkout(_KEPT)):
        raise CheckError(
            f"This sparse checkout leaves out {some_of(absent, 3)}.",
            "Add the ledger: `git sparse-checkout add ledger`.",
            code="sparse-checkout",
        )
    doubtful = workspace.ledger.unsound_rounds
    require_fetched(root, doubtful)
    for file in _files(root, doubtful):
        try:
            file.open("rb").close()
        except PermissionError:
            problem = Problem("may not be read by this user", file.relative_to(root).as_posix())
            raise CheckError(
                problem, "Correct its owner or its permissions.", code="unreadable-file"
            ) from None
        except OSError:
            continue  # The rule `sealed` reports it.


def require_fetched(root: Path, rounds: Sequence[StoredRound]) -> None:
    pointers = (file for file in _files(root, rounds) if lfs.is_pointer(file))
    if names := sorted(file.relative_to(root).as_posix() for file in pointers):
        raise CheckError(
            f"Git LFS has not fetched {some_of(names, 3)}.", lfs.FETCH, code="lfs-not-fetched"
        )


def _files(root: Path, rounds: Sequence[StoredRound]) -> Iterator[Path]:
    """Yield the files of these rounds, and every amendment."""
    yield from (root / AMENDMENTS).glob("*.json")
    for stored in rounds:
        yield from (path for path in stored.folder.rglob("*") if path.is_file())


def require_lasting_folder(root: Path) -> None:
    if is_temporary_copy(root):
        raise CheckError(
            "`dvc exp run --temp` and `--queue` work in a copy of the project and then delete it, "
            "so this round would be paid for and lost. Nothing was run.",
            "Use `dvc exp run` without them, or `bench run`.",
            code="temporary-copy",
        )


def ignored_records(workspace: Workspace, folder: str | None = None) -> CheckError | None:
    """Return an error if git ignores records, in one folder of the ledger or in all of it."""
    repository = workspace.git
    if repository is None:
        return None
    ignored = [
        name
        for name in repository.ignored_files([folder] if folder else _KEPT)
        if name.endswith(_KEPT_SUFFIXES) and "/." not in name and TEMPORARY_SUFFIX not in name
    ]
    if not ignored:
        return None
    places = list(dict.fromkeys("/".join(name.split("/")[:4]) for name in ignored))
    return CheckError(
        f"Git ignores {some_of(places, 3)}, by the rule {repository.ignoring_rule(ignored[0])}: "
        "no commit or clone will have it.",
        f"Narrow that rule, or commit it all the same with `git add --force {folder or 'ledger'}`.",
        code="ledger-ignored",
    )


def all_ignored_records(workspace: Workspace) -> CheckError | None:
    return workspace.once("ignored records", lambda: ignored_records(workspace))


def notes_on_keeping(workspace: Workspace, stored: StoredRound) -> list[str]:
    """Warn if git ignores the round. If git cannot be asked, say nothing."""
    with suppress(GitError):
        if ignored := ignored_records(workspace, f"{ROUNDS}/{stored.id}"):
            return [Note(f"{ignored.problems[0]} {ignored.remedy}", "ledger-ignored")]
    return []
