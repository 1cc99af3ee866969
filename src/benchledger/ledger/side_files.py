"""Compares a recorded round's lock files and ignored files with today's, or another round's."""

from functools import partial

from benchledger.ledger.stored import StoredRound
from benchledger.plans.checkout import Checkout
from benchledger.plans.freeze import side_files
from benchledger.plans.identity import Change
from benchledger.plans.side_files import side_changes


def written_by(stored: StoredRound) -> frozenset[str]:
    """List the project's ignored or named files that the round's runs wrote."""
    return frozenset(name for record in stored.run_records() for name in record.wrote)


def side_changes_between(old: StoredRound, new: StoredRound) -> list[Change]:
    return side_changes(old.plan, new.plan, lambda: written_by(old) | written_by(new))


def side_changes_since(
    checkout: Checkout, stored: StoredRound, name: str | None, *, only_edits: bool = False
) -> list[Change]:
    """Name the files that differ today. `name` is the experiment's, if it is still declared.

    An ignored file that is absent, as in a fresh clone, has not changed. With `only_edits`, a new
    one does not count either.
    """
    then, recorded = stored.plan, stored.plan.ignored_files
    if recorded is None or name is None or (only_edits and not recorded):
        return []
    today = side_files(checkout, then, checkout.config.experiments[name])
    ignored = recorded | today["ignored_files"]
    today["ignored_files"] = {file: ignored[file] for file in recorded} if only_edits else ignored
    return side_changes(then, then.replace(**today), partial(written_by, stored))
