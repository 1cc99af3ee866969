"""Detects set-ups in which records would be lost, or would wrongly look damaged."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from benchledger.core.errors import CheckError
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.ledger.store import AMENDMENTS
from benchledger.ledger.stored import ROUNDS, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.shell import lfs
from benchledger.shell.dvc import is_temporary_copy
from benchledger.shell.git_program import GitError

_KEPT = (ROUNDS, AMENDMENTS, "ledger/findings", "ledger/decisions")
_SUFFIXES = (".json", ".csv", ".md")


def require_readable_clone(workspace: Workspace) -> None:
    """Raise an error if this clone lacks records. Otherwise every rule would blame the records."""
    root = workspace.root

    def check() -> None:
        if workspace.git and (absent := workspace.git.left_out_of_checkout(_KEPT)):
            message = f"This sparse checkout leaves out {some_of(absent, 3)}."
            remedy = "Run `git sparse-checkout add ledger`."
            raise CheckError(message, remedy, code="sparse-checkout")
        folders = [root / AMENDMENTS, *(each.folder for each in workspace.ledger.unsound_rounds)]
        files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
        if names := sorted(f.relative_to(root).as_posix() for f in files if lfs.is_pointer(f)):
            message = f"Git LFS has not fetched {some_of(names, 3)}."
            raise CheckError(message, lfs.FETCH, code="lfs-not-fetched")

    workspace.once("readable clone", check)


def require_lasting_folder(root: Path) -> None:
    if is_temporary_copy(root):
        raise CheckError(
            "`dvc exp run --temp` and `--queue` work in a copy of the project and then delete it, "
            "so this round would be paid for and lost. Nothing was run.",
            "Use `dvc exp run` without them, or `bench run`.",
            code="temporary-copy",
        )


def ignored_records(workspace: Workspace, folder: str | None = None) -> Note | None:
    """Return a note if git ignores records, in one folder of the ledger or in all of it."""
    if (repository := workspace.git) is None:
        return None
    folder = folder or "ledger"
    every = workspace.once("ignored records", partial(repository.ignored_files, _KEPT))
    records = (name for name in every if name.endswith(_SUFFIXES) and "/." not in name)
    if not (ignored := [name for name in records if name.startswith(folder)]):
        return None
    places = some_of(dict.fromkeys("/".join(name.split("/")[:4]) for name in ignored), 3)
    return Note(
        f"Git ignores {places}, by the rule {repository.ignoring_rule(ignored[0])}, so no commit "
        f"will have it. Narrow that rule, or run `git add --force {folder}`.",
        "ledger-ignored",
    )


def notes_on_keeping(workspace: Workspace, stored: StoredRound) -> list[str]:
    """Warn if git ignores the round. If git cannot be asked, say nothing."""
    with suppress(GitError):
        if ignored := ignored_records(workspace, f"{ROUNDS}/{stored.id}"):
            return [ignored]
    return []
