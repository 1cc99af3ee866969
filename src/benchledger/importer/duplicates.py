"""Keeps the same files from being recorded as two rounds of one experiment."""

from collections.abc import Collection, Iterator, Sequence

from benchledger.core.errors import InputError
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import Change, affecting_results, changes, in_words


def already_recorded(workspace: Workspace, round: Round) -> StoredRound | None:
    """Find the round that holds these files. Refuse another reading until it is withdrawn."""
    for stored in _of_the_same_files(workspace, round):
        is_withdrawn = workspace.ledger.withdrawal(stored) is not None
        if (difference := _difference(stored, round)) is None:
            # A newer reader may find other rows, which can then replace a withdrawn round.
            if not is_withdrawn or _same_rows(stored, round):
                return stored
        elif not is_withdrawn and not _lacks_only_models(stored, round):
            raise InputError(
                f"These files are already recorded as {stored.id}, with {difference}.",
                f"To record them anew, first run `bench withdraw {stored.id} --reason TEXT`.",
                code="already-recorded",
                round=stored.id,
            )
    return None


def lacking_models(workspace: Workspace, round: Round) -> list[str]:
    """List the rounds that `round` replaces, because it only adds a model that was unknown."""
    return [
        stored.id
        for stored in _of_the_same_files(workspace, round)
        if workspace.ledger.withdrawal(stored) is None and _lacks_only_models(stored, round)
    ]


def _of_the_same_files(workspace: Workspace, round: Round) -> Iterator[StoredRound]:
    """Yield the experiment's imported rounds that hold the same files, newest first."""
    files = _source_hashes([run.record for run in round.runs])
    for stored in reversed(workspace.ledger.rounds_of(round.plan.experiment)):
        is_import = stored.is_sealed and stored.plan.origin == "import"
        is_alike = is_import and _source_hashes(stored.run_records()) == files
        if is_alike and (files or _same_rows(stored, round)):
            yield stored


def _lacks_only_models(stored: StoredRound, round: Round) -> bool:
    unknown = {record.arm for record in stored.run_records() if record.model == UNKNOWN_MODEL}
    return bool(unknown) and _difference(stored, round, any_model=unknown) is None


def _source_hashes(records: Sequence[RunRecord]) -> list[str]:
    return sorted(source.sha256 for record in records for source in record.sources)


def _same_rows(stored: StoredRound, round: Round) -> bool:
    """Whether two rounds have equal trials. Tables given in memory have no file to hash."""
    earlier = stored.load().runs
    return len(earlier) == len(round.runs) and all(
        old.trials.equals(new.trials) for old, new in zip(earlier, round.runs, strict=True)
    )


def _difference(stored: StoredRound, round: Round, any_model: Collection[str] = ()) -> str | None:
    """Say how the rounds differ, if they do. The arms in `any_model` may differ in their model."""

    def facts(record: RunRecord) -> dict[str, object]:
        return {
            "other arms or another order": (record.arm, _source_hashes([record])),
            "another model": record.arm in any_model or record.model,
            "another state": (record.state_before, record.state_after),
        }

    if len(stored.plan.schedule) != len(round.runs):
        return "other runs"
    for record, run in zip(stored.run_records(), round.runs, strict=True):
        for what, value in facts(record).items():
            if facts(run.record)[what] != value:
                return what
    found = affecting_results(changes(stored.plan, round.plan))
    if any(change.key.startswith("read") for change in found) and _same_rows(stored, round):
        found = [change for change in found if not change.key.startswith("read")]
    told = [change for change in found if _was_read_differently(change, round, bool(any_model))]
    return f"another plan: {in_words(told)}" if told else None


def _was_read_differently(change: Change, round: Round, any_model: bool) -> bool:
    """Whether a change of plan affects how the files were read. A change of code does not."""
    key, *inner = change.key.split(".")
    is_model = any_model and "model" in (key, *inner[1:])
    if is_model or key in ("code", "instrument", "pin", "state"):
        return False
    # The claims of `--require` belong to one command, so importing without them is no change.
    claims = round.plan.declaration.claims
    return key != "claims" or any(
        not inner or f"{change.key}.".startswith(f"claims.{name}.") for name in claims
    )
