"""Records an amendment and reports what it affects. Also makes withdrawals and equivalences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchledger.core.clock import now
from benchledger.core.errors import CheckError, InputError
from benchledger.core.hashing import short
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.core.scrub import scrub
from benchledger.core.text import printable, some_of
from benchledger.documents.library import Library, cites
from benchledger.history.catalogue import catalogue
from benchledger.history.privacy import PrivateItems
from benchledger.ledger.records import Amendment
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import changed_files, working_files

_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Amended:
    path: str
    """The new file, from the project's root."""
    amendment: Amendment
    summary: str
    rounds: tuple[str, ...]
    findings: dict[str, str]
    """The status of each finding that cites one of `rounds`, by slug."""
    decisions: dict[str, str]
    """The status of each decision that rests on those findings, by slug."""
    notes: tuple[str, ...]
    """What to know or do next."""


def draft(kind: str, reason: str, **fields: Any) -> Amendment:
    line = printable(" ".join(reason.split()))
    if not line:
        raise InputError(
            "The reason is empty.", "Give `--reason TEXT`: it is published.", code="empty-reason"
        )
    if len(line) > _LONGEST_REASON:
        raise InputError(
            f"The reason has {len(line):,} characters, and the limit is {_LONGEST_REASON:,}.",
            "Shorten it, and tell the whole story in a finding.",
            code="reason-too-long",
        )
    return Amendment.model_validate(
        {"kind": kind, "created": now(), "reason": scrub(line)} | fields
    )


def record(
    workspace: Workspace,
    amendment: Amendment,
    summary: str,
    *,
    rounds: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Amended:
    """Write the amendment. `rounds` are those that it reaches without naming them."""
    if PrivateItems(workspace).are_quoted_in(amendment.reason):
        raise InputError(
            "The reason names or quotes an item of a private dataset or a holdout.",
            "Nothing was recorded. A reason is published and cannot be taken back, so say what "
            "happened without the item's id or text.",
            code="reason-quotes-private-item",
        )
    ledger, named = workspace.ledger, set(amendment.rounds)
    derived = (name for name, stored in ledger.rounds.items() if named & {*ledger.ancestry(stored)})
    reached = tuple(dict.fromkeys([*amendment.rounds, *rounds, *derived]))
    library = Library(workspace)
    findings = [finding for finding in library.findings.values() if cites(finding, reached)]
    decisions = [decision for finding in findings for decision in library.decisions_on(finding)]
    return Amended(
        workspace.ledger.amend(amendment),
        amendment,
        summary,
        reached,
        {finding.slug: library.status_of(finding) for finding in findings},
        {decision.slug: library.status_of(decision) for decision in decisions},
        tuple(notes),
    )


_SHORTEST_PREFIX = 4


def withdraw_rounds(workspace: Workspace, names: Sequence[str], reason: str) -> Amended:
    ledger = workspace.ledger
    rounds = list(dict.fromkeys(map(ledger.find_round, names)))
    for stored in rounds:
        # Answers that can be regraded outlive their instrument, so they can still be withdrawn.
        can_regrade = not stored.seal_problems and stored.plan.declaration.grade
        withdrawal = (
            ledger.withdrawal_of_answers
            if can_regrade or ledger.derivations(stored)
            else ledger.withdrawal
        )
        if earlier := withdrawal(stored):
            raise InputError(
                f"{stored.id} is already withdrawn: {earlier.reason}",
                code="round-withdrawn",
                round=stored.id,
            )
    amendment = draft("withdrawal", reason, rounds=[stored.id for stored in rounds])
    return record(workspace, amendment, f"Withdrew {some_of(amendment.rounds)}.")


def withdraw_replaced(workspace: Workspace, names: Sequence[str], successor: str) -> list[Note]:
    """Withdraw rounds whose files were imported again with their model, and return notes on it."""
    reason = "Its model was unknown. The same files were imported again, with the model."
    amended = withdraw_rounds(workspace, names, reason)
    notes = [
        Note(
            f"Withdrew {some_of(amended.rounds)}, which held these files without their model.",
            "replaced-rounds-withdrawn",
        )
    ]
    if amended.findings:
        notes.append(
            Note(
                f"Change `round` to {successor} in the finding {some_of(amended.findings)}.",
                "finding-cites-replaced-round",
                {"successor": successor},
            )
        )
    return notes


def withdraw_instrument(workspace: Workspace, prefix: str, reason: str) -> Amended:
    ledger, digest = workspace.ledger, _instrument(workspace, prefix)
    for earlier in ledger.amendments_of("withdrawal"):
        if ledger.same_instrument(digest, earlier.instrument):
            raise InputError(
                f"Instrument {short(digest)} is already withdrawn: {earlier.reason}",
                code="instrument-withdrawn",
            )
    entries = catalogue(workspace).values()
    rounds = [entry.round for entry in entries if ledger.same_instrument(digest, entry.instrument)]
    return record(
        workspace,
        draft("withdrawal", reason, instrument=digest),
        f"Withdrew instrument {short(digest)} and its {counted(len(rounds), 'round')}: "
        f"{some_of(rounds)}.",
        rounds=rounds,
        notes=[
            Note(
                "Later rounds are withdrawn too, until the instrument is corrected.",
                "later-rounds-withdrawn",
            )
        ],
    )


def _instrument(workspace: Workspace, prefix: str) -> str:
    latest = {e.instrument: e.round for e in catalogue(workspace).values() if e.instrument}
    matches = [digest for digest in latest if digest.startswith(prefix.strip().lower())]
    if len(prefix.strip()) < _SHORTEST_PREFIX:
        cause = f"{prefix!r} is too short: give at least {_SHORTEST_PREFIX} digits of the hash."
    elif not matches:
        cause = f"No round was measured with an instrument {prefix!r}."
    elif matches[1:]:
        cause = f"{prefix!r} is the start of {len(matches)} instruments' hashes."
    else:
        return matches[0]
    known = some_of((f"{short(digest)} ({latest[digest]})" for digest in reversed(latest)), 10)
    raise InputError(
        cause,
        f"Known: {known}." if known else "No round declares an instrument.",
        code="no-such-instrument",
    )


def declare_equivalent(workspace: Workspace, name: str, reason: str) -> Amended:
    """Record that today's instrument or pin changes nothing for the named round."""
    ledger, stored = workspace.ledger, workspace.round_named(name)
    if withdrawn := ledger.withdrawal(stored):
        raise InputError(
            f"{stored.id} is withdrawn: {withdrawn.reason}", code="round-withdrawn", round=stored.id
        )
    if stored.seal_problems:
        raise CheckError(
            stored.seal_problems, "Name a complete, unedited round.", code="round-not-whole"
        )
    then, today = workspace.then_and_today(stored)
    before, after = then.instrument, today.instrument
    is_repinned = then.dataset and today.dataset and then.dataset.sha256 != today.dataset.sha256
    if is_repinned and ledger.same_instrument(before.digest, after.digest):
        return _declare_items_unchanged(workspace, stored, reason)
    if before.digest is None:
        raise InputError(
            f"{stored.id} declared no instrument, so none can be equivalent to it.",
            code="no-instrument",
            round=stored.id,
        )
    if not all(working_files(workspace, [path]) for path in after.paths):
        raise InputError(
            f"A file of the instrument is absent: {some_of(after.paths)}.",
            "Check `instrument` in bench.yaml.",
            code="file-absent",
        )
    if ledger.same_instrument(before.digest, after.digest):
        state = "unchanged" if before.digest == after.digest else "already declared equivalent"
        raise InputError(
            f"The instrument of {stored.id} is {state}.",
            code="instrument-unchanged",
            round=stored.id,
        )
    for withdrawal in ledger.amendments_of("withdrawal"):
        if ledger.same_instrument(after.digest, withdrawal.instrument):
            cause = (
                f"Today's instrument {short(after.digest or '')} is withdrawn: {withdrawal.reason}"
            )
            raise InputError(
                cause,
                f"An equivalence would withdraw {stored.id} with it.",
                code="instrument-withdrawn",
            )
    amendment = draft(
        "equivalence",
        reason,
        rounds=[stored.id],
        instrument=before.digest,
        equivalent_to=after.digest,
    )
    changed = some_of(changed_files(before, after))
    summary = f"Instrument {short(after.digest or '')} now counts as {short(before.digest)}"
    entries = catalogue(workspace).values()
    return record(
        workspace,
        amendment,
        f"{summary} (changed: {changed})." if changed else f"{summary}.",
        rounds=[e.round for e in entries if ledger.same_instrument(before.digest, e.instrument)],
    )


def _declare_items_unchanged(workspace: Workspace, stored: StoredRound, reason: str) -> Amended:
    """Record what the data shows here, for clones that do not have the data."""
    dataset, added = workspace.then_and_today(stored)[1].dataset, workspace.added_items(stored)
    if dataset is None or added is None:
        raise InputError(
            f"Today's data is not known to hold the items of {stored.id} unchanged.",
            "If the data is absent, fetch it with `bench pin`. Otherwise record a new round.",
            code="items-changed",
            round=stored.id,
        )
    pin = dataset.sha256 or ""
    amendment = draft("equivalence", reason, rounds=[stored.id], pin=pin, added_items=added)
    summary = f"{dataset.name} at {short(pin)} holds every item of {stored.id} unchanged."
    return record(workspace, amendment, summary)
