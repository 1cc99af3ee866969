"""Records that rounds are deleted, and keeps a record of the holdout items that they saw."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from benchledger.amending.amendments import Amended, draft, record
from benchledger.core.errors import InputError
from benchledger.core.hashing import hash_bytes
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.history.looks import item_hashes_in
from benchledger.ledger.records import ItemHashes, RemovedLook
from benchledger.ledger.store import match_round
from benchledger.ledger.stored import ITEMS, PLAN, ROUNDS, StoredRound
from benchledger.ledger.tampering import commits_holding, tamperings
from benchledger.ledger.workspace import Workspace


def remove_rounds(workspace: Workspace, names: Sequence[str] | None, reason: str) -> Amended:
    """Record the removal of rounds. None means all, including any deleted without a record."""
    ledger = workspace.ledger
    changed = {change.round for change in tamperings(workspace) if change.round}
    chosen = _chosen(workspace, names, changed)
    looks, item_sets, notes = [], dict[str, ItemHashes](), []
    for name in chosen:
        stored = StoredRound(workspace.root, name)
        in_doubt = name in changed or bool(stored.seal_problems)
        if stored.derived_from and not in_doubt:
            continue  # A derived round shares its source's look.
        if (look := _look(stored, _versions(workspace, stored, PLAN, in_doubt))) is None:
            message = f"No readable plan of {name} is left, so it cannot count as a look."
            notes.append(Note(message, "look-not-counted", {"name": name}))
            continue
        for items in _versions(workspace, stored, ITEMS, in_doubt):
            item_set = look.item_set or hash_bytes(items)
            if hashes := item_sets.get(item_set) or item_hashes_in(items):
                item_sets[item_set], look = hashes, look.replace(item_set=item_set)
                break
        looks.append(look)
    if present := [name for name in chosen if name in ledger.rounds]:
        folders = [ROUNDS] if names is None else [f"{ROUNDS}/{name}" for name in present]
        notes.append(_how_to_delete(workspace, folders))
    amendment = draft("removal", reason, rounds=chosen, looks=looks, item_sets=item_sets)
    return record(workspace, amendment, f"Recorded the removal of {some_of(chosen)}.", notes=notes)


def _chosen(workspace: Workspace, names: Sequence[str] | None, changed: set[str]) -> list[str]:
    ledger = workspace.ledger
    removed = {name: a for a in ledger.amendments_of("removal") for name in a.rounds}
    known = dict.fromkeys([*sorted(changed), *removed, *ledger.rounds])
    if names is None:
        if not (remaining := [name for name in known if name not in removed]):
            raise InputError("The ledger has no round left to remove.", code="no-round")
        return remaining
    chosen = list(dict.fromkeys(match_round(name, known) for name in names))
    for name in filter(removed.__contains__, chosen):
        remedy = _how_to_delete(workspace, [f"{ROUNDS}/{name}"]) if name in ledger.rounds else ""
        message = f"{name} is already removed: {removed[name].reason}"
        raise InputError(message, remedy, code="round-removed", round=name)
    return chosen


def _versions(
    workspace: Workspace, stored: StoredRound, file: str, in_doubt: bool
) -> Iterator[bytes]:
    """Yield a file's versions, most trustworthy first, since an edit may have hidden a look."""
    path = stored.name_of(file)
    if in_doubt and workspace.git and (commits := commits_holding(workspace, path)):
        yield workspace.git.file_at(commits[-1], path) or b""
    if data := stored.read_file(file):
        yield data


def _look(stored: StoredRound, plans: Iterator[bytes]) -> RemovedLook | None:
    """Read what a round looked at from two fields only, so that an invalid plan still counts."""
    for data in plans:
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            plan = json.loads(data)
            dataset, item_set = plan.get("dataset"), plan.get("item_set")
            return RemovedLook(round=stored.id, dataset=dataset, item_set=item_set)
    return None


def _how_to_delete(workspace: Workspace, folders: list[str]) -> Note:
    """Give the command that deletes the files. `git rm` alone would miss an uncommitted round."""
    paths = shlex.join(folders)
    unstage = f"git rm -rf --ignore-unmatch {paths} && " if workspace.git else ""
    message = f"Now delete the files, from the project's root: {unstage}rm -rf {paths}"
    return Note(message, "delete-the-files", {"folders": folders})
